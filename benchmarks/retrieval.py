"""How often the corpus finds the right passage, and how fast it builds and searches.

python benchmarks/retrieval.py --data DIR [--only recall|speed] [--rerank] [--scale 1 10]
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import bootstrap, print_table, read_set
from sklearn.feature_extraction.text import TfidfVectorizer

from troth.sources.build import build_corpus
from troth.sources.corpus import Corpus

DEPTH = 5


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def articles(data: Path) -> list[dict[str, Any]]:
    return read_set(data, "wikipedia", "train") + read_set(data, "wikipedia", "dev")


def corpus_ranks(corpus: Corpus, questions: list[str], right: list[int]) -> list[int]:
    """The rank of the first hit from the question's own paragraph, or DEPTH + 1."""
    ranks = []
    for question, number in zip(questions, right, strict=True):
        uris = [passage.uri for passage in corpus.find(question, DEPTH)]
        wanted = f"squad.jsonl#{number}"
        ranks.append(uris.index(wanted) + 1 if wanted in uris else DEPTH + 1)
    return ranks


def tfidf_ranks(paragraphs: list[str], questions: list[str], right: list[int]) -> list[int]:
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    passages = vectors.fit_transform(paragraphs)
    scores = (vectors.transform(questions) @ passages.T).toarray()
    return list((scores >= scores[np.arange(len(right)), right][:, None]).sum(axis=1))


def recall(data: Path, split: str, rerank: bool, work: Path) -> None:
    rows = read_set(data, "squad", split)
    numbers = {text: n for n, text in enumerate(dict.fromkeys(row["context"] for row in rows))}
    questions, right = [row["question"] for row in rows], [numbers[row["context"]] for row in rows]
    squad = write_rows(work / "squad.jsonl", ({"id": n, "text": t} for t, n in numbers.items()))
    wiki = write_rows(work / "wikipedia.jsonl", articles(data))
    build_corpus([squad], work / "alone")
    mixed = build_corpus([squad, wiki], work / "mixed")
    ranks = {
        "TF-IDF": tfidf_ranks(list(numbers), questions, right),
        "BM25": corpus_ranks(Corpus(work / "alone"), questions, right),
    }
    if rerank:
        ranks["BM25, reranked"] = corpus_ranks(
            Corpus(work / "alone", rerank=True), questions, right
        )
    crowded = f"BM25, among {mixed.passages:,} passages with `wikipedia`"
    ranks[crowded] = corpus_ranks(Corpus(work / "mixed"), questions, right)
    print(f"squad {split}: {len(rows):,} questions on {len(numbers):,} paragraphs\n")
    print_table(
        ["Search", "Right passage first", f"In the top {DEPTH}"],
        (
            [name, *(bootstrap(np.mean, np.array(found) <= k, groups=right) for k in (1, DEPTH))]
            for name, found in ranks.items()
        ),
    )


def speed(data: Path, scales: list[int], work: Path) -> Iterator[list[Any]]:
    """A larger corpus is copies of the same articles, so every word's list grows in step."""
    rows = articles(data)
    questions = [row["question"] for row in read_set(data, "squad")]
    for scale in scales:
        files, folder = work / f"files-{scale}", work / f"corpus-{scale}"
        for copy in range(scale):
            write_rows(files / f"{copy}.jsonl", rows)
        started, processor = time.perf_counter(), time.process_time()
        passages = build_corpus([files], folder).passages
        built, processor = time.perf_counter() - started, time.process_time() - processor
        (files / "new.txt").write_text("One more document.", encoding="utf-8")
        started = time.perf_counter()
        build_corpus([files], folder)
        updated = time.perf_counter() - started
        corpus, times = Corpus(folder), []
        for question in questions:
            started = time.perf_counter()
            corpus.find(question, DEPTH)
            times.append(1000 * (time.perf_counter() - started))
        yield [
            f"{scale * sum(len(row['text'].encode()) for row in rows) / 1e6:.0f}",
            f"{passages:,}",
            f"{built:.1f} ({processor:.1f})",
            f"{updated:.1f}",
            f"{sum(path.stat().st_size for path in folder.rglob('*')) / 1e6:.0f}",
            " / ".join(f"{value:.1f}" for value in np.percentile(times, [50, 95, 99])),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=["recall", "speed"])
    parser.add_argument("--split", default="dev")
    parser.add_argument("--rerank", action="store_true", help="measure embedding reranking too")
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if options.only != "speed":
            recall(options.data, options.split, options.rerank, Path(work))
        if options.only != "recall":
            header = ["Text, MB", "Passages", "Build, s (processor)", "Add a file, s", "Disk, MB"]
            rows = speed(options.data, options.scale, Path(work))
            print_table([*header, "Search, ms: median / 95% / 99%"], rows)


if __name__ == "__main__":
    main()
