"""Made-up word problems whose topic says nothing of their equation."""

import random
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
THINGS = ("plums", "stamps", "kites", "shells", "bricks", "candles")
NAMES = ("Ida", "Omar", "Wen", "Tess")
FORMS = {
    "plus": ("{who} has {a} {it} and finds {b} more. How many {it} are there now?", "{a} + {b}"),
    "minus": ("{who} has {a} {it} and loses {b}. How many {it} are left?", "{a} - {b}"),
    "times": ("{who} has {a} bags with {b} {it} in each. How many {it} in all?", "{a} * {b}"),
    "both": (
        "{who} has {a} {it}, sells {b} and buys {c}. How many {it} does {who} have?",
        "({a} - {b}) + {c}",
    ),
}


def problems(count, seed=0):
    """Each id starts with the name of its form."""
    rng = random.Random(seed)
    rows = []
    for number in range(count):
        kind = list(FORMS)[number % len(FORMS)]
        a, b, c = rng.randrange(30, 900), rng.randrange(2, 15), rng.randrange(15, 30)
        values = {"who": rng.choice(NAMES), "it": rng.choice(THINGS), "a": a, "b": b, "c": c}
        answer = {"plus": a + b, "minus": a - b, "times": a * b, "both": a - b + c}[kind]
        question, equation = (text.format(**values) for text in FORMS[kind])
        rows.append(
            {
                "id": f"{kind}-{seed}-{number}",
                "question": question,
                "answer": str(answer),
                "equations": [f"{equation} = {answer}"],
            }
        )
    return rows
