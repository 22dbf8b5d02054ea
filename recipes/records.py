"""Generated records, shown as prose, JSON or a table, with right and wrong answers about them.

The public sets have no JSON answers, tables or bare yes and no, so these teach those forms.
"""

import datetime
import json
from typing import NamedTuple

SYLLABLES = [
    "bar",
    "ken",
    "lo",
    "mir",
    "tas",
    "ve",
    "dor",
    "nel",
    "qui",
    "ros",
    "hal",
    "wick",
    "ton",
]
TOWNS = ["Lyon", "Porto", "Leipzig", "Osaka", "Denver", "Perth", "Turin", "Malmo", "Quito", "Cork"]
KINDS = ["clinic", "depot", "course", "studio", "ferry", "campus", "kiosk", "gallery", "scheme"]
GOODS = ["towels", "lockers", "maps", "helmets", "snacks", "chargers", "blankets", "manuals", "tea"]


class Fact(NamedTuple):
    """`{e}` is the entity and `{v}` the value. The wordings all mean the same."""

    kind: str
    keys: str
    question: str
    wordings: str


FACTS = [
    Fact("money", "fee price cost amount", "How much does {e} charge?",
         "{e} charges {v}|The fee for {e} is {v}|{e} costs {v}|You pay {v} for {e}"
         "|{e} is priced at {v}"),
    Fact("count", "employees headcount workers", "How many people work at {e}?",
         "{e} employs {v} people|{v} people work at {e}|{e} has {v} employees"
         "|{e} has a workforce of {v}"),
    Fact("count", "seats capacity", "How many seats does {e} have?",
         "{e} has {v} seats|{e} seats {v}|There are {v} seats at {e}"
         "|The capacity of {e} is {v} seats"),
    Fact("date", "founded startDate since", "When was {e} founded?",
         "{e} was founded on {v}|{e} was established on {v}|{e} started on {v}"
         "|On {v}, {e} was set up"),
    Fact("date", "expires expiry_date deadline", "When does the licence of {e} expire?",
         "The licence of {e} expires on {v}|{e} is licensed until {v}"
         "|{e}'s licence runs out on {v}"),
    Fact("town", "city location place", "Where is {e}?",
         "{e} is in {v}|{e} is located in {v}|{e} is based in {v}|You will find {e} in {v}"),
    Fact("name", "owner operator company supplier", "Who owns {e}?",
         "{e} is owned by {v}|{v} owns {e}|{e} belongs to {v}|The owner of {e} is {v}"),
    Fact("code", "reference id code ref_no", "What is the reference of {e}?",
         "The reference of {e} is {v}|{e} has the reference {v}|{e} is filed under {v}"),
    Fact("time", "opens opening_time start", "When does {e} open?",
         "{e} opens at {v}|The doors of {e} open at {v}|{e} is open from {v}"),
    Fact("span", "notice notice_period", "How much notice does {e} need?",
         "{e} needs {v} of notice|{e} requires {v} of notice|You must give {e} {v} of notice"),
    Fact("mass", "maxLoad weight_limit", "What is the weight limit at {e}?",
         "The weight limit at {e} is {v}|{e} takes loads of {v} at most|{e} limits weight to {v}"),
    Fact("share", "growth growth_rate", "How much did {e} grow?",
         "{e} grew by {v}|{e} expanded {v}|Growth at {e} was {v}|{e} saw growth of {v}"),
    Fact("goods", "supplies provided extras", "What does {e} provide?",
         "{e} provides {v}|{e} supplies {v}|{e} hands out {v}|At {e} you get {v}"),
]  # fmt: skip
# Each wording has an affirmed and a denied form.
TRUTHS = [
    Fact("truth", "parking hasParking", "Does {e} have parking?",
         "{e} has parking/{e} has no parking|{e} offers parking/{e} does not offer parking"
         "|Parking is available at {e}/Parking is not available at {e}"),
    Fact("truth", "acceptsCards cards_accepted", "Does {e} accept cards?",
         "{e} accepts cards/{e} does not accept cards"
         "|Cards are accepted at {e}/Cards are not accepted at {e}"
         "|You can pay by card at {e}/You cannot pay by card at {e}"),
    Fact("truth", "insured is_insured", "Is {e} insured?",
         "{e} is insured/{e} is not insured|{e} has insurance/{e} lacks insurance"),
    Fact("truth", "canCancel cancellation", "Can I cancel a booking at {e}?",
         "You can cancel a booking at {e}/You cannot cancel a booking at {e}"
         "|Bookings at {e} can be cancelled/Bookings at {e} cannot be cancelled"),
    Fact("truth", "stepFreeAccess step_free_access", "Does {e} have step-free access?",
         "{e} has step-free access/{e} has no step-free access"
         "|{e} comes with step-free access/{e} comes without step-free access"),
]  # fmt: skip


def invented_name(random):
    return "".join(random.sample(SYLLABLES, 2)).title()


def spellings(kind, random):
    """One value, spelled in several ways. The first is how JSON would hold it."""
    n = random.randint(3, 95)
    day = datetime.date(2015, 1, 1) + datetime.timedelta(random.randrange(5000))
    hour, minute = random.randint(6, 20), random.choice([0, 15, 30])
    return {
        "money": [n * 35, f"${n * 35:,}", f"{n * 35} dollars", f"USD {n * 35:,}.00"],
        "count": [n, str(n)] if n % 2 else [n * 130, f"{n * 130:,}"],
        "date": [str(day), f"{day.day} {day:%B %Y}", f"{day:%B} {day.day}, {day.year}", str(day)],
        "town": [random.choice(TOWNS)] * 2,
        "name": [f"{invented_name(random)} {random.choice(['Group', 'Trust', 'Holdings'])}"] * 2,
        "code": [random.choice([f"KX-{n * 97}", f"B{n}", str(n * 1013)])] * 2,
        "time": [f"{hour:02}:{minute:02}"] * 2
        + [f"{hour % 12 or 12}:{minute:02} {'pm' if hour > 11 else 'am'}"],
        "span": [f"{n % 9 * 7 + 14} days"] * 2 + [f"{n % 9 + 2} weeks"],
        "mass": [f"{n * 500} g", f"{n * 500:,} grams", f"{n / 2:g} kg"],
        "share": [f"{n}.2%", f"{n}.2%", f"{n}.2 percent"],
        "goods": [random.choice(GOODS)] * 2,
        "truth": [random.choice([True, True, False, False, None])],
    }[kind]


def say(fact, entity, value, random):
    """A sentence, and the place of its value."""
    wording = random.choice(fact.wordings.split("|"))
    if fact.kind == "truth":
        text = wording.split("/")[not value[0]].format(e=entity)
        return text[0].upper() + text[1:] + ".", (0, len(text))
    spelled = random.choice(value[1:])
    before, after = (part.format(e=entity) for part in wording.split("{v}"))
    text = before + spelled + after + "."
    return text[0].upper() + text[1:], (len(before), len(before) + len(spelled))


def source_of(records, facts, random):
    keys = {fact: random.choice(fact.keys.split()) for fact in facts}
    rows = [{"name": e} | {keys[f]: values[f][0] for f in facts} for e, values in records.items()]
    form = random.choice(["prose", "prose", "json", "table"])
    if form == "json":
        return [json.dumps(rows[0] if len(rows) == 1 else rows)]
    if form == "table":
        shown = {True: "yes", False: "no", None: ""}
        lines = [list(rows[0]), ["---"] * len(rows[0])]
        lines += [
            [shown[v] if v is None or type(v) is bool else str(v) for v in r.values()] for r in rows
        ]
        return ["\n".join(f"| {' | '.join(line)} |" for line in lines)]
    paragraphs = [
        " ".join(say(f, e, values[f], random)[0] for f in facts if values[f][0] is not None)
        for e, values in records.items()
    ]
    return paragraphs if random.random() < 0.5 else [" ".join(paragraphs)]


def answer_of(fact, entity, value, alone, random):
    """The question, the answer, and the place of its value."""
    question = fact.question.format(e=entity)
    form = random.choice(["sentence", "sentence", "short", "json" if alone else "short"])
    if form == "sentence":
        return random.choice([question, None]), *say(fact, entity, value, random)
    if form == "json":
        answer = json.dumps({"name": entity, random.choice(fact.keys.split()): value[0]})
        return None, answer, (len(answer) - 1 - len(json.dumps(value[0])), len(answer) - 1)
    short = ("Yes" if value[0] else "No") if fact.kind == "truth" else random.choice(value[1:])
    return question, short + random.choice(["", "."]), (0, len(short))


def record_rows(count, random):
    rows = []
    while len(rows) < count:
        kind = random.choice(KINDS)
        shape = random.choice(["{} " + kind.title(), "the {} " + kind, "{}"])
        entities = dict.fromkeys(
            shape.format(invented_name(random)) for _ in range(random.choice([1, 1, 2, 3]))
        )
        facts = random.sample(FACTS, random.randint(2, 4)) + random.sample(
            TRUTHS, random.randint(1, 2)
        )
        records = {e: {f: spellings(f.kind, random) for f in facts} for e in entities}
        entity, fact = random.choice(list(records)), random.choice(facts)
        true = value = records[entity][fact]
        if fact.kind == "truth":
            value = [
                true[0] if true[0] is not None and random.random() < 0.7 else random.random() < 0.6
            ]
        elif (draw := random.random()) < 0.25:
            value = records[random.choice(list(records))][fact]
        elif draw < 0.55:
            value = spellings(fact.kind, random)
        question, answer, (start, end) = answer_of(fact, entity, value, len(records) == 1, random)
        wrong = value[0] != true[0]
        rows.append(
            {
                "question": question,
                "sources": source_of(records, facts, random),
                "answer": answer,
                "hallucinated": wrong,
                "spans": [{"start": start, "end": end}] if wrong else [],
            }
        )
    return rows
