"""Plants errors in faithful sentences, and rewords others without changing what they say.

An edit takes a sentence and gives (start, end, replacement), or None where it does not apply.
"""

import re

from troth.text.sentences import split_sentences

NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
NUMBER = re.compile(r"(?<![\w.,-])\d+(?![\w-]|[.,]\d)")
SPELLED = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"]


def both_ways(text):
    pairs = [pair.strip().split("/") for pair in text.split(",")]
    return dict(pairs) | {second: first for first, second in pairs}


OPPOSITES = both_ways(
    """increased/decreased, rose/fell, before/after, more/less, won/lost, first/last, north/south,
    largest/smallest, began/ended, higher/lower, early/late, eastern/western, most/least,
    opened/closed, accepted/rejected, above/below, common/rare, supported/opposed, older/younger,
    always/never, public/private, major/minor, increase/decrease, included/excluded, high/low"""
)
SYNONYMS = both_ways(
    """began/started, large/big, about/approximately, built/constructed, used/employed, main/chief,
    many/numerous, often/frequently, called/named, became/turned into, area/region, shows/displays,
    died/passed away, founded/established, received/got, important/significant, helped/assisted,
    country/nation, bought/purchased, increased/went up, decreased/went down, largest/biggest,
    located/situated, usually/typically, known/famous, created/made, ended/finished, film/movie,
    almost/nearly, later/afterwards, needs/requires, wrote/authored, entire/whole, chosen/selected,
    contains/holds, remained/stayed, allowed/permitted, returned/came back, mostly/largely,
    several/a number of, because of/due to, led to/resulted in, during/in the course of"""
)


def pick(pattern, sentence, random):
    found = list(re.finditer(pattern, sentence))
    return random.choice(found) if found else None


def from_table(table):
    def edit(sentence, others, random):
        word = pick(rf"\b(?:{'|'.join(table)})\b", sentence, random)
        return word and (*word.span(), table[word[0]])

    return edit


def change_number(sentence, others, random):
    if word := pick(rf"\b(?:{'|'.join(SPELLED)})\b(?!-)", sentence, random):
        return *word.span(), random.choice([other for other in SPELLED if other != word[0]])
    if not (number := pick(NUMBER, sentence, random)):
        return None
    value = int(number[0])
    near = [n for n in NUMBER.findall(others) if len(n) == len(number[0]) and n not in sentence]
    reach = 12 if value > 999 else max(3, value // 2)
    changed = str(value + random.randint(max(1, reach // 3), reach))
    return *number.span(), random.choice(near) if near and random.random() < 0.5 else changed


def change_name(sentence, others, random):
    name = pick(NAME, sentence, random)
    rivals = [n for n in NAME.findall(others) if not any(part in sentence for part in n.split())]
    return (*name.span(), random.choice(rivals)) if name and rivals else None


def negate(sentence, others, random):
    if word := pick(r"\b(\w+) (?:not|never) (?!only)(\w+)", sentence, random):
        return *word.span(), f"{word[1]} {word[2]}"
    word = re.search(r"\b(?:is|was|are|were|can|will) (\w+)", sentence)
    return word and (*word.span(1), f"not {word[1]}")


def drop_hedge(sentence, others, random):
    hedge = r"\b(?:(?:may|might|could) have|(?:is|are) (?:thought|believed|said) to have) (\w+)"
    if word := pick(hedge, sentence, random):
        return *word.span(), f"definitely has {word[1]}"
    word = pick(r"\b(?:possibly|perhaps|probably|allegedly)\b", sentence, random)
    return word and (*word.span(), "certainly")


def add_detail(sentence, others, random):
    tail = r" (?:by|with|after|because|for|and|to|during|despite) [\w ]{14,50}(?=[.,])"
    detail = pick(tail, others, random)
    return (len(sentence) - 1, len(sentence) - 1, detail[0]) if detail else None


def change_word(sentence, others, random):
    """Puts in an unrelated word with the same ending, which tends to keep the grammar."""
    word = pick(r"(?<= )[a-z]{5,}\b", sentence, random)
    rival = word and pick(rf"(?<= )[a-z]{{3,}}{word[0][-2:]}\b", others, random)
    return (*word.span(), rival[0]) if rival and rival[0][:4] not in sentence else None


def reworded(sentence, random):
    sentence = re.sub(r" \([^()]*\)", "", sentence)
    if random.random() < 0.6:
        sentence = re.sub(r"(?:, (?:which|where|and|but|while|although)|;) .*", ".", sentence)
    if opening := re.match(r"((?:In|On|By|During|After) [^,]{3,30}), (.*)\.$", sentence):
        sentence = (
            f"{opening[2][0].upper()}{opening[2][1:]} {opening[1][0].lower()}{opening[1][1:]}."
        )
    for _ in range(3):
        if change := from_table(SYNONYMS)(sentence, "", random):
            sentence = sentence[: change[0]] + change[2] + sentence[change[1] :]
    if random.random() < 0.5:
        sentence = re.sub(
            rf"\b(?:{'|'.join(SPELLED)})\b(?!-)", lambda w: str(SPELLED.index(w[0]) + 2), sentence
        )
    return sentence


ERRORS = [
    change_number,
    change_name,
    change_name,
    negate,
    drop_hedge,
    add_detail,
    from_table(OPPOSITES),
]


def with_error(row, far, errors, random):
    """`far` is unrelated text to borrow from."""
    for edit in random.sample(errors, len(errors)):
        borrow_far = edit in (add_detail, change_word) or random.random() < 0.5
        if change := edit(row["answer"], far if borrow_far else " ".join(row["sources"]), random):
            start, end, text = change
            answer = row["answer"][:start] + text + row["answer"][end:]
            spans = [{"start": start, "end": start + len(text)}]
            return row | {"answer": answer, "hallucinated": True, "spans": spans}
    return row


def edited_rows(articles, paraphrases, count, random, errors=ERRORS):
    """Rows from Wikipedia paragraphs, and from faithful paraphrases with an error added."""
    paragraphs = [p for a in articles for p in a["text"].split("\n")[:12] if 300 < len(p) < 900]
    rows = [
        with_error(row, random.choice(paragraphs), errors, random)
        for row in paraphrases[: count // 6]
    ]
    while len(rows) < count:
        paragraph = random.choice(paragraphs)
        sentences = [paragraph[start:end] for start, end in split_sentences(paragraph)]
        sentence = random.choice(sentences)
        answer = reworded(sentence, random)
        if (
            answer == sentence
            or not 30 < len(answer) < 170
            or answer[-1] != "."
            or len(sentences) < 3
        ):
            continue
        row = {"sources": [paragraph], "answer": answer, "hallucinated": False, "spans": []}
        draw = random.random()
        if draw < 0.05:  # the supporting sentence is taken away
            spans = [{"start": 0, "end": len(answer)}]
            row |= {
                "sources": [paragraph.replace(sentence, "")],
                "hallucinated": True,
                "spans": spans,
            }
        elif draw < 0.42:
            row = with_error(row, random.choice(paragraphs), errors, random)
        rows.append(row)
    return rows
