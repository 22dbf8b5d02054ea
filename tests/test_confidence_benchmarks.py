import gzip
import json
import runpy
import sys
from pathlib import Path

import pytest

from tests.support.mock_openai import mock_openai  # noqa: F401

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
ROWS = {
    "ncbi_disease": {"text": "He has gout .", "entities": [{"text": "Gout"}]},
    "bc5cdr_chemical": {"text": "He has gout .", "entities": []},
    "chemprot": {"text": "@CHEMICAL$ blocks @GENE$.", "labels": ["CPR:4"]},
    "ddi": {"text": "@DRUG$ or @DRUG$", "labels": ["DDI-advise"]},
    "biosses": {"text1": "One.", "text2": "Two.", "score": 1.2},
    "hoc": {"text": "It grew.", "labels": ["sustaining proliferative signaling", "other"]},
    "pubmedqa": {"context": "It did.", "question": "Did it?", "answers": ["yes"]},
}


@pytest.fixture
def benchmark(monkeypatch, capsys, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setenv("OPENAI_API_KEY", "mock-key")

    def run(name, *arguments):
        main = runpy.run_path(str(BENCHMARKS / f"{name}.py"))["main"]
        main([*map(str, arguments), "--data", str(tmp_path)])
        return capsys.readouterr().out

    yield run
    for helper in ("common", "live"):
        sys.modules.pop(helper, None)


def write_set(folder, rows):
    folder.mkdir()
    with gzip.open(folder / "dev.jsonl.gz", "wt") as file:
        for number, row in enumerate(rows):
            print(json.dumps({"id": f"{folder.name}-{number}", **row}), file=file)


def first_choice(body):
    shape = body["response_format"]["json_schema"]["schema"]["properties"].get("answer")
    if shape is None:
        return '{"confidence": 0.8}'
    value = shape.get("items", shape).get("enum", ["gout"])[0]
    return json.dumps({"answer": [value] if "items" in shape else value})


def test_the_biomedical_study_takes_turns_grades_and_resumes(benchmark, mock_openai, tmp_path):  # noqa: F811
    for name, row in ROWS.items():
        write_set(tmp_path / name, [row] * 2)
    mock_openai.reply = first_choice
    command = ["biomedical", "--out", tmp_path / "out", "--model", f"mock={mock_openai.url}"]
    benchmark(*command, "--rows", 1)
    path = tmp_path / "out" / "biomedical-dev-5.jsonl"
    with path.open("a") as file:
        file.write('{"id": "cut sho')
    table = benchmark(*command)
    done = [json.loads(line) for line in path.read_text().splitlines()]
    assert [one["set"] for one in done] == [*ROWS] * 2
    assert [one["grade"] for one in done[:7]] == [1, 0, 0, 1, 0.75, 2 / 3, 1]
    assert "| mock | questions | verbal | 2 | 1.000 | 1.000 | 0.200" in table


def test_agreement_is_measured_against_voting(benchmark, tmp_path):
    given = [("So it is 4.", "4"), ("four", "4"), ("A: 5", "5")]
    samples = [{"text": text, "answer": value, "correct": value == "4"} for text, value in given]
    write_set(tmp_path / "samples_gsm8k_gpt3", [{"question": "Sum?", "samples": samples}] * 2)
    table = benchmark("confidence", "samples", "--set", "gsm8k_gpt3")
    assert "| 6 (2) | 1.000 (1.000 to 1.000) | 1.000 (1.000 to 1.000) | 0.000" in table
