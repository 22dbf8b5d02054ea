import gzip
import json

import decoding
import decoding_guide
import decoding_speed
import pytest
from decoding_sets import k_copy, token_f1

from tests.support.miniature import saved
from tests.training.test_ripa import FACTS


def test_kf1_and_k_copy_worked_example():
    reply, knowledge = "The cat sat.", "The cat sat on a mat."
    assert token_f1(reply, knowledge) == pytest.approx(0.6667, abs=1e-4)
    assert k_copy(reply, knowledge) == pytest.approx(0.5714, abs=1e-4)
    assert token_f1("", "the") == 0


def test_the_benchmarks_run_and_keep_their_replies(tmp_path, capsys):
    sets = {
        "wow": [{"history": ["where"], "knowledge": one, "response": one} for one in FACTS],
        "cnndm": [{"article": one, "summary": one} for one in FACTS],
        "begin": [
            {"sources": FACTS[:1], "answer": one, "hallucinated": one != FACTS[0]} for one in FACTS
        ],
    }
    for name, rows in sets.items():
        (tmp_path / name).mkdir()
        lines = "".join(json.dumps(row | {"id": f"{at}-0"}) + "\n" for at, row in enumerate(rows))
        for split in ("train", "dev"):
            (tmp_path / name / f"{split}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    model = saved("llama", tmp_path / "model")
    shared = ["--data", str(tmp_path), "--work", str(tmp_path / "work"), "--model", model]
    decoding_guide.main([*shared, "--rows", "10", "--dev-rows", "4"])
    decoding_speed.main([*shared, "--rows", "1", "--max-tokens", "3"])
    assert capsys.readouterr().out.count("| True |") == 2

    shared += [
        "--checker",
        "fast",
        "--fluency",
        model,
        "--methods",
        "greedy",
        "copy",
        "kwd:top_k=3",
    ]
    for rows in ("1", "2"):
        decoding.main([*shared, "--rows", rows])
    assert len((tmp_path / "work/replies.jsonl").read_text().splitlines()) == 4
    assert "| copy | 0 (0 to 0) |" in capsys.readouterr().out
