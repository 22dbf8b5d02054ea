"""Reports with known labels, for the tests of calibration."""

import json

import numpy as np

from troth.report import Claim, Report, Step

PIPELINE = {"version": "0.1.0", "draft": None, "revise": [], "measure": [{"name": "toy", "n": 5}]}


def report(id="1", trust=0.9, verdict="supported", **more):
    more.setdefault("signals", {} if trust is None else {"grounding": trust})
    more.setdefault("provenance", PIPELINE)
    return Report(id=str(id), trust=trust, verdict=verdict, **more)


def answers(count=1000, seed=0):
    """Overconfident scores, of which the top are rarely wrong."""
    rng = np.random.default_rng(seed)
    return [
        report(
            at,
            float(score**0.3),
            answer=f"Answer {at}.",
            extra={"correct": bool(rng.random() > 0.005 + 0.9 * (1 - score) ** 5)},
        )
        for at, score in enumerate(rng.random(count))
    ]


def awkward(count=1500, seed=0):
    """`answers`, with every kind of row that a threshold alone does not route."""
    kinds = [
        {"verdict": "abstained", "trust": None, "signals": {}},
        {"verdict": "unchecked", "code": "cannot_judge.no_sources"},
        {"verdict": "unsupported"},
        {"steps": [Step(kind="hold")]},
        {"code": "failed.model"},
        {"trust": None, "signals": {}},
    ]
    return [
        one.model_copy(update=kinds[at % 100]) if at % 100 < len(kinds) else one
        for at, one in enumerate(answers(count, seed))
    ]


def records(count=600, seed=0):
    """JSON answers with gold objects. The name is always right; a doubtful dose is often wrong."""
    rng = np.random.default_rng(seed)
    made = []
    for at in range(count):
        trusts = rng.random(2) ** 0.3
        gold = [{"drug": drug, "dose": "10 mg"} for drug in ("aspirin", "warfarin")]
        meds = [
            {**med, "dose": "99 mg"} if trust < 0.7 and rng.random() < 0.7 else med
            for med, trust in zip(gold, trusts, strict=True)
        ]
        fields = {"/name": 0.9 + rng.random() / 10}
        for number, trust in enumerate(trusts):
            fields |= {f"/meds/{number}/drug": 1.0, f"/meds/{number}/dose": float(trust)}
        claims = [
            Claim(start=0, end=1, text=path, path=path, verdict="scored", trust=trust)
            for path, trust in fields.items()
        ]
        made.append(
            report(
                at,
                min(fields.values()),
                "scored",
                answer=json.dumps({"name": "Ada", "meds": meds}),
                claims=claims,
                extra={"gold": {"name": "ada", "meds": gold[::-1]}},
            )
        )
    return made


def essays(count=300, seed=0):
    """Answers of four claims with tied scores, and a label for each claim."""
    rng = np.random.default_rng(seed)
    made, labels = [], {}
    for at in range(count):
        trusts = (rng.integers(1, 11, 4) / 10).tolist()
        claims = [
            Claim(start=n, end=n + 1, text=f"Claim {n + 1}.", verdict="scored", trust=trust)
            for n, trust in enumerate(trusts)
        ]
        made.append(report(at, min(trusts), "scored", claims=claims))
        for number, trust in enumerate(trusts, 1):
            labels[str(at), number] = bool(rng.random() > 0.8 * (1 - trust) ** 2)
    return made, labels
