"""What a job is tied to, and batch flags that come from troth.toml."""

import shutil
from pathlib import Path

import pytest

from tests.batch.support import TOWER, towers, write_rows


@pytest.fixture(autouse=True)
def tower():
    Path("tower.txt").write_text(TOWER)


def configure(command, *lines):
    Path("troth.toml").write_text("\n".join(['checker = "fast"', f"[{command}]", *lines]))


@pytest.mark.parametrize(
    "words", [["check", "--answer", TOWER], ["ask", "--answer", TOWER], ["quote", TOWER]]
)
def test_defaults_for_files_do_not_stop_one_answer(cli, words):
    configure(words[0], "workers = 2", "resume = true", 'ray = "auto"', 'column = ["answer=reply"]')
    ran = cli(*words, "--source", "tower.txt")
    assert ran.status == 0, ran.err
    for typed in (["--workers", 2], ["--column", "answer=reply"]):
        assert cli(*words, "--source", "tower.txt", *typed).status == 2


def test_resume_as_a_default_applies_where_there_is_an_output(cli):
    configure("check", "resume = true")
    rows = write_rows("rows.jsonl", towers(2))
    assert cli("check", rows).status == 0
    assert "needs -o FILE" in cli("check", rows, "--resume").err
    assert cli("check", rows, "-o", "out.jsonl").status == 0
    assert "Nothing is left to do" in cli("check", rows, "-o", "out.jsonl").err


def test_a_corpus_made_anew_from_other_text_is_another_input(cli, check):
    write_rows("rows.jsonl", [{"answer": TOWER}])

    def resumed_against(text):
        shutil.rmtree("corpus", ignore_errors=True)
        Path("tower.txt").write_text(text)
        cli("index", "tower.txt", "-o", "corpus")
        return check("rows.jsonl", "--index", "corpus", "-o", "out.jsonl", "--resume")

    assert resumed_against(TOWER).status == 0
    assert "Nothing is left to do" in resumed_against(TOWER).err
    ran = resumed_against(TOWER.replace("1889", "1925"))
    assert (ran.status, "the input changed" in ran.err) == (2, True)


def test_the_job_of_a_private_output_is_private(check):
    Path("out.csv").touch(0o600)
    check(write_rows("rows.jsonl", towers(1)), "-o", "out.csv")
    assert Path(".out.csv.job").stat().st_mode & 0o077 == 0
