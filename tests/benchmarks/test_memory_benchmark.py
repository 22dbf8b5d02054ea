import gzip
import json

import memory as benchmark
import pytest

from tests.support.mock_openai import choice, mock_openai  # noqa: F401
from tests.support.problems import problems


@pytest.fixture
def run(tmp_path, capsys):
    """The first question of dev is in train too, and is the only one of its kind there."""
    (tmp_path / "mawps").mkdir()
    train = [row for row in problems(16) if not row["id"].startswith("plus")] + problems(1, 1)
    for split, rows in (("train", train), ("dev", problems(4, 1))):
        rows = [row | {"rationale": None, "template": row["id"].split("-")[0]} for row in rows]
        with gzip.open(tmp_path / "mawps" / f"{split}.jsonl.gz", "wt") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)

    def run(words):
        places = ["--data", str(tmp_path), "--out", str(tmp_path / "out"), "--sets", "mawps"]
        benchmark.main([*places, *words.split()])
        return capsys.readouterr().out

    return run


def test_the_question_under_test_is_never_its_own_hit(run):
    assert "| structure | 0.750 " in run("--only retrieval --retrievals structure")


def test_accuracy_is_paired_counts_a_cut_reply_wrong_and_resumes(run, mock_openai):  # noqa: F811
    answers = {row["question"]: row["answer"] for row in problems(4, 1)}

    def reply(body):
        text = f"Answer: {answers[body['messages'][-1]['content']]}"
        return choice(text, "stop" if len(body["messages"]) > 2 else "length")

    mock_openai.reply = reply
    words = f"--only accuracy --retrievals none masked --model mock={mock_openai.url}"
    out = run(words)
    assert "| none | 0.000 (0.000 to 0.000) | – | 1.000 |" in out
    assert "| masked | 1.000 (1.000 to 1.000) | 1.000 (1.000 to 1.000) | 0.000 |" in out
    assert run(words) == out and len(mock_openai.requests) == 8


def test_the_oracle_shows_the_same_kind_but_never_the_question(run, mock_openai):  # noqa: F811
    kinds = {row["question"]: row["id"].split("-")[0] for row in problems(16) + problems(4, 1)}
    run(f"--only accuracy --retrievals oracle --examples 1 --model mock={mock_openai.url}")
    pairs = [[body["messages"][at]["content"] for at in (1, -1)] for body in mock_openai.requests]
    assert all(shown != asked for shown, asked in pairs)
    assert sum(kinds[shown] == kinds[asked] for shown, asked in pairs) == 3


def test_speed_stores_as_many_as_it_says(run):
    assert "30 entries, 4 searches" in run("--only speed --entries 30 --retrievals bm25")


def test_operations_count_repeats_and_not_order_or_signs():
    def kind(*equations):
        return benchmark.kind_of({"template": None, "equations": equations})

    assert kind("2*3=6", "6-9=-3") == kind("-5-1=-6", "4*2=8") != kind("2*3*4=24", "6-1=5")
