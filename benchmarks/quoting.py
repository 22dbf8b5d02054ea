"""QUIP against brute force; the quote index's cost and speed; the sketch; the audit of quotations.

python benchmarks/quoting.py --data DIR [exact] [index] [sketch] [audit]

Times are CPU time. `index` sorts 200 MB and needs 1.5 GB of memory; `--times 1` leaves that out.
"""

import argparse
import asyncio
import random
import re
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from common import auroc, bootstrap, print_table, read_set
from pydivsufsort import divsufsort

from troth.io.sources import as_sources
from troth.measure.checkers import load_checker
from troth.measure.quoting.audit import Audited
from troth.protocols import Row, Run
from troth.report import FLAGGED
from troth.sources.documents import Document
from troth.sources.quotes import normalise, quotes_of
from troth.sources.sketch import Sketch, write_sketch
from troth.sources.store import Store
from troth.sources.suffixes.stored import open_shards, write_shards

ALPHABETS = ("ab ", "ab \n\r\t", "aé\u0301ß \u00a0\n", "語言😀😁 \u2028", "abcdefgh .,\0\U0010ffff")


def published(text):
    """The normalisation, step by step as it was published."""
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"[\r\n]+", "\n", text))
    return re.sub(r"\n\s", "\n", text).strip()


def brute_quip(text, documents):
    text, documents = published(text), [published(one) for one in documents]
    found = [any(text[i : i + 25] in one for one in documents) for i in range(len(text) - 24)]
    return sum(found) / len(found) if found else None


def timed(work, *args, **options):
    started = time.process_time()
    result = work(*args, **options)
    return time.process_time() - started, result


async def _timed(work):
    started = time.process_time()
    result = await work
    return time.process_time() - started, result


def cut(rng, texts, size):
    text = rng.choice([one for one in rng.sample(texts, min(len(texts), 30)) if len(one) > size])
    start = rng.randrange(len(text) - size + 1)
    return text[start : start + size]


def exact(args):
    rng, counts = random.Random(0), Counter()
    for _ in range(args.corpora):
        letters = rng.choice(ALPHABETS)
        documents = ["".join(rng.choices(letters, k=rng.randint(100, 3000))) for _ in range(4)]
        pieces = (cut(rng, ["".join(documents)], rng.randint(5, 120)) for _ in range(4))
        text = rng.choice(letters).join(pieces)
        trace = quotes_of(as_sources(documents)).trace(text)
        counts["equal"] += trace.quip == brute_quip(text, documents)
        for quote in trace.quotes:
            there = documents[int(quote.source)][quote.source_start : quote.source_end]
            counts["quotes"] += 1
            counts["placed"] += published(there) == published(text[quote.start : quote.end])
    print_table(
        ["Random corpora", "QUIP equals brute force", "Quotes", "Same text at both offsets"],
        [[args.corpora, counts["equal"], counts["quotes"], counts["placed"]]],
    )


def articles(args, split):
    return [row["text"] for row in read_set(args.data, "wikipedia", split)]


def enlarged(texts, times):
    """The texts, then copies with their words shuffled: the same vocabulary, and few repeats."""
    yield from texts
    rng = np.random.default_rng(0)
    for text in texts if times > 1 else ():
        words = np.array(text.split(" "), object)
        yield from (" ".join(rng.permutation(words).tolist()) for _ in range(times - 1))


def built(folder, texts):
    """The open index, the CPU time of building it, and its bytes on disk."""
    folder.mkdir()
    with closing(Store(folder / "documents.db", write=True)) as store:
        store.add("a", "", (Document(str(n), text, "a") for n, text in enumerate(texts)))
        seconds, count = timed(write_shards, folder / "quotes", store)
    size = sum(path.stat().st_size for path in (folder / "quotes").iterdir())
    return open_shards(folder / "quotes", count, folder / "documents.db"), seconds, size


def index(args):
    texts, others, rng = articles(args, "train"), articles(args, "dev"), random.Random(0)
    data = "\n".join(texts).encode()
    kinds = {
        "not from the corpus": lambda: cut(rng, others, 1000),
        "half copied, in 5 pieces": lambda: "".join(
            cut(rng, texts, 100) + cut(rng, others, 100) for _ in range(5)
        ),
        "copied whole": lambda: cut(rng, texts, 1000),
    }
    with tempfile.TemporaryDirectory() as work:
        rows = []
        for repeat in range(args.repeats):
            bare, _ = timed(divsufsort, data)
            small, seconds, size = built(Path(work, str(repeat)), texts)
            rows.append([f"{len(data) / 1e6:.1f}", bare, seconds, seconds / bare, size / len(data)])
        print_table(["MB of text", "Bare sort, s", "Build, s", "Ratio", "Bytes per byte"], rows)
        large, seconds, size = built(Path(work, "large"), enlarged(texts, args.times))
        print(f"{args.times} times the text: built in {seconds:.1f} s, {size / 1e6:.0f} MB.\n")
        rows = []
        for kind, make in kinds.items():
            answers = [make() for _ in range(args.answers)]
            took = np.array([[timed(one.trace, a)[0] for one in (small, large)] for a in answers])
            ms = (took * 1000).T
            ratio = bootstrap(lambda a, b: np.median(b) / np.median(a), *ms)
            rows.append([kind, bootstrap(np.median, ms[0]), np.percentile(ms[0], 95)])
            rows[-1] += [bootstrap(np.median, ms[1]), ratio]
        header = ["1,000 characters", "Median ms", "95th percentile", f"× {args.times}", "Ratio"]
        print_table(header, rows)


def sketch(args):
    texts, rng = articles(args, "train"), random.Random(0)
    normal, others = [normalise(one) for one in texts], articles(args, "dev")
    rows = []
    truth = quotes_of(as_sources(texts[: args.sketched]))
    with tempfile.TemporaryDirectory() as work:
        for form, held in (("strided", texts), ("quip", texts[: args.sketched])):
            path, size = Path(work, form), sum(len(text.encode()) for text in held)
            seconds, _ = timed(write_sketch, path, lambda held=held: held, form=form)
            made = Sketch(path)
            copies = [cut(rng, normal[: len(held)], 99) for _ in range(5000)]
            found = sum(bool(made.hits(copy).any()) for copy in copies)
            absent = [made.hits(normalise(text)[::-1]) for text in others]  # English, backwards
            hits, tries = zip(*((one.sum(), len(one)) for one in absent), strict=True)
            rate = bootstrap(lambda a, b: 1000 * a.sum() / b.sum(), hits, tries)
            share = f"{path.stat().st_size / size:.2%}"
            rows.append([form, f"{size / 1e6:.1f}", share, seconds, f"{found} of {len(copies)}"])
            rows[-1] += [rate, sum(tries)]
        answers = [
            cut(rng, normal[: args.sketched], 500) + cut(rng, others, 500) for _ in range(200)
        ]
        excess = [made.match(one).quip - truth.quip(one) for one in answers]
    header = ["Form", "MB of text", "Size", "Build, s", "Copies of 99 found"]
    print_table([*header, "False positives per 1,000", "Positions"], rows)
    print(f"Sketched less exact QUIP: mean {np.mean(excess):.4f}, most {max(excess):.4f}.\n")


class Remembering:
    """Keeps what the checker said of each row, so that the audit's own time can be told apart."""

    def __init__(self, checker):
        self.checker, self.last = checker, (None, None)

    async def measure(self, row, run):
        return self.last[1] if row == self.last[0] else self.checker.check(row)


def _right_citations(found):
    return [c for claim in found.claims for c in claim.citations if c.status == "supported"]


def moved(rows, checker):
    """Citations that passed, judged again once each source has moved on by one place."""
    counts, audited = Counter(), Audited(checker)
    for one in rows:
        orders = (one["sources"], [*one["sources"][1:], one["sources"][0]])
        before, after = (
            asyncio.run(
                audited.measure(Row(one["answer"], as_sources(order), one["question"]), Run())
            )
            for order in orders
        )
        passed = {
            claim.start
            for claim in before.claims
            if [c.status for c in claim.citations] == ["supported"]
        }
        counts.update(
            c.status for claim in after.claims if claim.start in passed for c in claim.citations
        )
    print_table(["A right citation, moved to another passage, is", "Count"], counts.most_common())


def audit(args):
    rows = read_set(args.data, args.set, args.split)
    audited = load_checker(args.checker)
    inner = Remembering(audited.checker)
    audited, results, seconds = Audited(inner), [], []
    with asyncio.Runner() as runner:
        for one in rows:
            row = Row(one["answer"], as_sources(one["sources"]), one["question"])
            alone, before = timed(inner.checker.check, row)
            inner.last = row, before
            added, after = runner.run(_timed(audited.measure(row, Run())))
            results.append((before, after))
            seconds.append((alone, added, bool(after.quotes or "citation_recall" in after.signals)))
    wrong, groups = np.array([r["hallucinated"] for r in rows]), [r["sources"][0] for r in rows]
    table = []
    for name, found in zip(
        ("checker alone", "with the audit"), zip(*results, strict=True), strict=True
    ):
        doubt = [1 - (1 if one.trust is None else one.trust) for one in found]
        flagged = np.array([one.verdict in FLAGGED for one in found])
        passed = ~flagged & (np.array(doubt) <= 0.3)
        table.append([name, bootstrap(auroc, wrong, doubt, groups=groups, resamples=200)])
        table[-1] += [
            int((one & side).sum()) for one in (flagged, passed) for side in (wrong, ~wrong)
        ]
    print(f"{args.set}/{args.split}: {len(rows)} answers, {wrong.sum()} with an error.\n")
    print_table(
        ["", "AUROC", "Flagged, wrong", "Flagged, right", "Accepted, wrong", "Accepted, right"],
        table,
    )
    counts = Counter()
    for bad, (_, after) in zip(wrong, results, strict=True):
        counts.update((f"quotation {quote['status']}", bad) for quote in after.quotes)
        counts.update((f"citation {c.status}", bad) for one in after.claims for c in one.citations)
    names = sorted({name for name, _ in counts})
    print_table(
        ["Finding", "In wrong answers", "In right answers"],
        [[n, counts[n, True], counts[n, False]] for n in names],
    )
    table = []
    for name, marked in (("no finding", False), ("quotations or citations", True)):
        own = np.array([one[:2] for one in seconds if one[2] == marked]).reshape(-1, 2) * 1000
        table += [[name, len(own), *map(float, own.mean(axis=0))]] if len(own) else []
    print_table(["Answers with", "Count", "Checker, mean ms", "Audit, mean ms"], table)
    cited = [row for row, (_, after) in zip(rows, results, strict=True) if _right_citations(after)]
    moved(cited, audited.checker.checker)
    if args.show:
        for one, (before, after) in zip(rows, results, strict=True):
            for claim in after.claims:
                if claim.reason not in {old.reason for old in before.claims}:
                    print(one["hallucinated"], repr(claim.text), claim.reason, sep=" | ")


PARTS = {part.__name__: part for part in (exact, index, sketch, audit)}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", required=True, help="the folder that holds the data sets")
    parser.add_argument("--corpora", type=int, default=1000, help="random corpora for `exact`")
    parser.add_argument("--times", type=int, default=10, help="the size of the larger corpus")
    parser.add_argument("--repeats", type=int, default=3, help="builds to time")
    parser.add_argument("--answers", type=int, default=200, help="of each kind, to trace")
    parser.add_argument("--sketched", type=int, default=250, help="articles in the quip sketch")
    parser.add_argument("--set", default="ragtruth", help="for `audit`")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--checker", default="fast", choices=["fast", "full"])
    parser.add_argument(
        "--show", action="store_true", help="list the claims that the audit changed"
    )
    args = parser.parse_args(argv)
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    for name in args.parts or PARTS:
        PARTS[name](args)


if __name__ == "__main__":
    main()
