"""How well wrongly empty fields are caught.

python benchmarks/absence.py --data DIR [--rows 120]
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import bootstrap, print_table, read_set

from troth.blocking import wait_for
from troth.decide.policy import Policy
from troth.measure.absence import AbsenceChecker
from troth.measure.checkers import load_checker
from troth.protocols import Row, Run, Source

ENTITIES = {
    "ncbi_disease": ("diseases", "Diseases and disorders named in the text"),
    "bc5cdr_chemical": ("chemicals", "Drugs and chemicals named in the text"),
}


class Case(NamedTuple):
    text: str
    name: str
    description: str
    empty: Any
    wrong: bool


def documents() -> Iterator[Case]:
    for kind in json.loads(Path(__file__).with_name("absence_cases.json").read_bytes()):
        for document in kind["documents"]:
            for name, (description, empty) in kind["fields"].items():
                yield Case(document["text"], name, description, empty, name in document["given"])


def sentences(data: Path, name: str, count: int) -> Iterator[Case]:
    for row in random.Random(0).sample(read_set(data, name), count):
        yield Case(row["text"], *ENTITIES[name], [], bool(row["entities"]))


def route(checker: AbsenceChecker, case: Case) -> str:
    schema = {"properties": {case.name: {"description": case.description}}}
    row = Row(json.dumps({case.name: case.empty}), (Source(id="0", text=case.text),), schema=schema)
    found = wait_for(checker.measure(row, Run()))
    return Policy().route(found.verdict, found.trust)


def figures(name: str, cases: list[Case]) -> Iterator[list[Any]]:
    wrong, texts = np.array([c.wrong for c in cases]), np.array([c.text for c in cases])
    for checker, reader in (("full", "entailment"), ("fast", "words")):
        measurer = AbsenceChecker(load_checker("fast"), reader)  # no field is filled
        routes = np.array([route(measurer, case) for case in cases])
        shares = (
            bootstrap(np.mean, routes[rows] == which, groups=list(texts[rows]))
            for rows in (wrong, ~wrong)
            for which in ("accept", "reject")
        )
        yield [name, f"{wrong.sum()} / {(~wrong).sum()}", checker, *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=120, help="sentences from each public set")
    options = parser.parse_args()
    sets = {"short documents": list(documents())}
    sets |= {f"`{name}`": list(sentences(options.data, name, options.rows)) for name in ENTITIES}
    shares = ["Wrong, accepted", "Wrong, rejected", "Right, accepted", "Right, rejected"]
    print_table(
        ["Set", "Wrong / right", "Checker", *shares],
        (row for name, cases in sets.items() for row in figures(name, cases)),
    )


if __name__ == "__main__":
    main()
