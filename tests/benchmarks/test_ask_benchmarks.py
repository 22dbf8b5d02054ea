"""The published figures are only as good as the counting behind them."""

import gzip
import json
import sys
from importlib import import_module
from pathlib import Path

import pytest

import troth
from tests.revise.support import DRAFT, FIXED, WHEN, Literal, verifier


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module


def test_preservation_matches_the_worked_example(benchmark):
    draft = "It opened in 1887."
    repaired = troth.ask(answer=draft, sources="It opened in 1889.", checker=Literal()).answer
    assert repaired == "It opened in 1889."
    assert benchmark("repair").preservation(draft, repaired) == pytest.approx(0.9444, abs=1e-4)


@pytest.mark.parametrize(
    ("marked", "gone"), [("1898", 4), ("Owls", 4), ("Quill", 0), ("in 1898", 5)]
)
def test_marked_text_is_gone_only_where_it_was_edited(benchmark, marked, gone):
    answer = f"{DRAFT} Owls nest there."
    span = {"start": answer.index(marked), "end": answer.index(marked) + len(marked)}
    row = {
        "answer": answer,
        "spans": [span],
        "hallucinated": True,
        "task": "qa",
        "sources": [FIXED],
    }
    report = troth.ask(answer=answer, sources=FIXED, checker=Literal())
    assert benchmark("repair").outcome(row, report)["gone"] == gone


def test_verification_scores_each_condition_and_resumes(benchmark, tmp_path, monkeypatch, capsys):
    verification, model = benchmark("verification"), verifier()
    question = {"id": "1", "question": WHEN, "context": FIXED, "answers": ["1889"]}
    for name in ("squad", *verification.LIST_SETS):
        (tmp_path / name).mkdir()
        (tmp_path / name / "dev.jsonl.gz").write_bytes(gzip.compress(json.dumps(question).encode()))
    monkeypatch.setattr(verification, "load_model", lambda *args, **options: model)
    monkeypatch.setattr(verification, "load_checker", lambda *args: Literal())
    flags = ["--data", tmp_path, "--work", tmp_path / "work", "--model", "m", "--lists", 0]
    monkeypatch.setattr(sys, "argv", ["verification", *map(str, flags)])
    verification.main()
    table, calls = capsys.readouterr().out, len(model.requests)
    cells = [line.split("|") for line in table.splitlines() if "/" in line]
    right = {row[1].strip(): float(row[2].split()[0]) for row in cells}
    assert right == {one: float("draft" not in one) for one in verification.CONDITIONS}
    verification.main()
    assert (capsys.readouterr().out, len(model.requests)) == (table, calls)


@pytest.mark.parametrize("answer", ["1. Sturm\n2. sturm\n3. Dracula", "Sturm, sturm, and Dracula."])
def test_list_items_count_once_each(benchmark, answer):
    verification = benchmark("verification")
    draft = {"id": "q", "answer": "1. Emma\n2. Sturm\n3. Dracula"}
    mine = {"id": "q", "answer": answer}
    precision, *counts = verification.lists_line(
        [mine], [draft], {"q": ["Emma", "Sturm (novella)"]}
    )
    assert (precision.value, counts) == (0.5, ["1 of 2", "1 of 2"])
