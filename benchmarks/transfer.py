"""How the full checker does on a set that its network was not trained on.

    python benchmarks/transfer.py --data DIR --readings DIR

For each set in turn, the network is fitted again on all the other training rows, and checks that
set's `dev`. The encoder is unchanged, and so is the screen, which only chooses what it reads.
"""

import argparse
import asyncio
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

from common import read_set
from grounding import OTHERS, KeptEncoder, check_all, others_table

from troth.io.sources import as_sources
from troth.measure.grounding.checker import LocalChecker
from troth.protocols import Row
from troth.training import fitting
from troth.training.checker import EPOCHS, calibrated
from troth.training.examples import Labelled, make_example

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))
from checker_rows import FEWER, training_sets


def labelled(given):
    row = Row(given["answer"], as_sources(given["sources"]), given["question"])
    spans = given["spans"] and tuple((span["start"], span["end"]) for span in given["spans"])
    return Labelled(row, given["hallucinated"], spans if spans != [] else (), given["weight"])


def refitted(shipped, examples):
    start = replace(fitting.new_network(examples, shipped.encoder, 0), screen=shipped.screen)
    fitted = fitting.fit(start, examples, epochs=EPOCHS, seed=0)
    return calibrated(fitted.network, examples, fitted.held_out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--readings", type=Path, required=True, help="keeps the encoder's work")
    args = parser.parse_args()

    full = LocalChecker("full")
    shipped, encoder = full.network, KeptEncoder(full.encoder, args.readings)
    examples = {
        name: [
            example
            for given in islice(rows, FEWER.get(name))
            if (example := make_example(labelled(given), encoder.read, shipped.screen))
        ]
        for name, rows in training_sets(args.data)
    }
    results = {}
    for name in OTHERS:
        rest = [one for other in examples if other != name for one in examples[other]]
        checker = LocalChecker(refitted(shipped, rest) if name in examples else shipped, encoder)
        rows = read_set(args.data, name)
        results[name] = rows, asyncio.run(check_all(rows, [checker]))
        print(f"Checked {name}.", file=sys.stderr)
    others_table(results)


if __name__ == "__main__":
    main()
