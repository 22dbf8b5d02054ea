"""Trains a guide on a set's train rows, and measures it on dev rows.

    python benchmarks/decoding_guide.py --data DIR --work WORK --rows 800 --labels ripa

A guide that WORK already holds is not trained again. `--labels words` measures the guide that
needs no training.
"""

import argparse
import time
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
from common import auroc, bootstrap, print_table, read_set
from decoding_sets import SHARE, good_cases

from troth.draft.decoding import storage
from troth.draft.decoding.guides import load_guide
from troth.models.hf import HFModel
from troth.training.ripa.negatives import Example, fitted, make_examples
from troth.training.ripa.trainer import token_scores, train_guide
from troth.views.progress import progress

MODEL = "hf:google/flan-t5-small"


def guide_folder(work, model, name, labels):
    return Path(work) / model.rpartition("/")[2] / f"{name}-{labels}"


def along(guide, sources, examples):
    if guide.describe()["name"] != "words":
        return token_scores(guide, sources, examples)
    scorer = guide.open(sources, "")
    return [scorer.score([e.ids[: at + 1] for at in range(len(e.ids))]) for e in examples]


def synthetic_rows(network, guides, held):
    """For each guide: AUROC over every prefix, overall and by kind of error, and the turn."""
    lessons, random = [fitted(lesson, network) for _, _, lesson in held], Random(1)
    made = []
    for start in range(0, len(lessons), 16):
        made += make_examples(network, lessons[start : start + 16], lessons, random)
    for name, guide in guides.items():
        prefixes, misses = [], []
        for (_, group, _), lesson, examples in zip(held, lessons, made, strict=True):
            for example, scores in zip(
                examples, along(guide, lesson.sources, examples), strict=True
            ):
                turn = len(scores) if example.good else example.turn
                prefixes += [(group, example.kind, at < turn, one) for at, one in enumerate(scores)]
                if example.kind in ("partial", "swap"):
                    last_high = max((at for at, one in enumerate(scores) if one >= 0.5), default=-1)
                    noticed = last_high + 1 < len(scores)
                    misses.append((group, abs(last_high + 1 - turn) if noticed else np.inf))
        groups, kinds, grounded, scores = map(np.array, zip(*prefixes, strict=True))
        by_kind = [np.isin(kinds, ["good", kind]) for kind in ("shuffle", "partial", "swap")]
        chats, gaps = map(np.array, zip(*misses, strict=True))
        yield [
            name,
            len(scores),
            bootstrap(auroc, grounded, scores, groups=groups, resamples=300),
            *(auroc(grounded[rows], scores[rows]) for rows in by_kind),
            len(gaps),
            bootstrap(np.mean, np.isfinite(gaps), groups=chats),
            bootstrap(np.mean, gaps <= 2, groups=chats),
            float(np.median(gaps[np.isfinite(gaps)])),
        ]


def begin_rows(network, guides, rows):
    """AUROC of the score at the end of a reply, against people's labels."""
    by_source = {}
    for row in rows:
        by_source.setdefault("\n\n".join(row["sources"]), []).append(row)
    for name, guide in guides.items():
        found = []
        for sources, some in by_source.items():
            ids = network.tokenizer([row["answer"] for row in some], add_special_tokens=False)
            replies = [Example("good", (*one, network.end_ids[0])) for one in ids["input_ids"]]
            for row, scores in zip(some, along(guide, sources, replies), strict=True):
                found.append((not row["hallucinated"], scores[-1], sources))
        right, scores, groups = zip(*found, strict=True)
        yield name, len(found), bootstrap(auroc, right, scores, groups=groups, resamples=300)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--work", required=True, help="keeps the guides")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--set", default="wow", choices=["wow", "cnndm"])
    parser.add_argument("--labels", nargs="+", default=["words", "ripa"])
    parser.add_argument("--rows", type=int, default=800, help="to train on")
    parser.add_argument("--dev-rows", type=int, default=100, help="0 only trains")
    parser.add_argument("--begin-rows", type=int, default=1000)
    parser.add_argument("--share", type=float, default=SHARE, help="0 takes any dev reply as good")
    given = parser.parse_args(arguments)

    model, guides = HFModel(given.model), {}
    for labels in given.labels:
        folder = guide_folder(given.work, given.model, given.set, labels)
        if labels != "words" and not (folder / storage.FILE).exists():
            rows = [
                case[2] for case in islice(good_cases(given.data, given.set, "train"), given.rows)
            ]
            started = time.process_time()
            trained = train_guide(rows, model, folder, labels=labels, epochs=1, progress=progress)
            print(f"{labels}: {trained}, in {time.process_time() - started:.0f} CPU seconds")
        guides[labels] = load_guide(
            None if labels == "words" else folder, model.network, model.name
        )
    if not given.dev_rows:
        return
    held = list(islice(good_cases(given.data, given.set, "dev", given.share), given.dev_rows))
    print(f"Prefixes made from {len(held)} {given.set} dev rows\n")
    header = ["Guide", "Prefixes", "AUROC", "Shuffled", "Partial", "Swapped", "Errors"]
    header += ["Noticed", "Turn within 2 tokens", "Median gap"]
    print_table(header, synthetic_rows(model.network, guides, held))
    if given.begin_rows:
        begin = read_set(given.data, "begin")[: given.begin_rows]
        print_table(["Guide", "begin dev rows", "AUROC"], begin_rows(model.network, guides, begin))


if __name__ == "__main__":
    main()
