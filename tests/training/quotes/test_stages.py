"""Sampling, scoring and pairing, and how each goes on from an earlier run. No torch is needed."""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

import troth
from tests.support.mock_openai import error, mock_openai  # noqa: F401
from troth.errors import InputError, LimitError, ModelError, SetupError
from troth.models.base import Reply
from troth.models.scripted import ScriptedModel
from troth.sources.build import build_corpus
from troth.training.quotes import TuningOptions, train_quotes
from troth.training.quotes.pairs import Scorer
from troth.training.quotes.prompts import cut_openings

QUOTED = "The tower opened in 1889 and stands beside the river."
LOOSE = "That landmark began in 1889, close to a waterway."
STORY = " ".join(f"Sentence number {n} tells of tower {n} and of its keeper." for n in range(12))
QUESTIONS = ["When did the tower open?", "Where is the tower?", "What is beside the river?"]
TWO = TuningOptions(samples=2)


def writer(*replies):
    return ScriptedModel([*(replies or (LOOSE, QUOTED))] * 20)


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def paired(out):
    def run(questions=QUESTIONS, model=None, **given):
        given = {"sources": QUOTED, "options": TWO, "pairs_only": True} | given
        return train_quotes(questions, output=out, model=model or writer(), **given)

    return run


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "tower.txt").write_text(QUOTED)
    (tmp_path / "docs" / "story.txt").write_text(STORY)
    build_corpus(tmp_path / "docs", tmp_path / "corpus")
    return tmp_path / "corpus"


def test_pairs_are_a_standard_preference_file_with_the_prompts_of_ask(paired, corpus):
    tuned = paired(index=corpus, sources=None, system="Be kind.")
    assert (tuned.model, tuned.prompts, tuned.pairs) == (None, 3, 3)
    assert (tuned.quip, tuned.best_quip) == (0.5, 1.0)
    first = lines(tuned.pairs_file)[0]
    assert first["chosen"] == [{"role": "assistant", "content": QUOTED}]
    assert first["rejected"] == [{"role": "assistant", "content": LOOSE}]
    asked = ScriptedModel(QUOTED)
    troth.ask(QUESTIONS[0], model=asked, index=corpus, system="Be kind.", checker="fast")
    assert first["prompt"] == [vars(turn) for turn in asked.requests[0].messages]


def test_closed_book_shows_nothing_and_still_scores_against_the_corpus(paired, corpus):
    model = writer()
    assert paired(model=model, index=corpus, sources=None, closed_book=True).pairs == 3
    assert sorted(model.prompts) == sorted(QUESTIONS)


def test_repeats_and_questions_without_a_passage_are_counted(paired, corpus):
    tuned = paired([QUESTIONS[0], QUESTIONS[0], "Zebras?"], index=corpus, sources=None)
    assert (tuned.prompts, tuned.left_out) == (1, 2)


def test_openings_start_sentences_and_more_of_them_keeps_the_first(corpus):
    few, every = cut_openings(corpus, 3, 0), cut_openings(corpus, 100, 0)
    assert few == every[:3] != cut_openings(corpus, 3, 1)
    assert len(every) == 8  # the last four sentences have no sequel
    assert all(one in STORY and one.startswith("Sentence") for one in every)
    assert {len(one.split()) for one in every} == {24}


def test_openings_join_questions_and_cut_off_replies_pair_only_with_each_other(paired, corpus):
    quoted, loose = Reply(QUOTED, "cut_off"), Reply(LOOSE, "cut_off")
    model = ScriptedModel({"Continue the text": [quoted, loose] * 2, "": [quoted, LOOSE] * 3})
    tuned = paired(model=model, index=corpus, openings=2)
    assert tuned.prompts == 5
    assert [line["id"] for line in lines(tuned.pairs_file)] == ["opening 1", "opening 2"]


def test_a_second_run_samples_and_scores_only_what_is_new(paired, monkeypatch):
    paired(QUESTIONS[:2])
    model = writer()
    monkeypatch.setattr(Scorer, "score", None)  # the same texts are scored already
    assert paired(model=model).pairs == 3
    assert [prompt.splitlines()[-1] for prompt in model.prompts] == QUESTIONS[2:]


def test_half_a_line_from_a_killed_run_is_made_again(paired, out):
    whole = paired().pairs_file.read_bytes()
    for name in ("samples.jsonl", "scores.jsonl"):
        (out / name).write_bytes((out / name).read_bytes()[:-20])
    (out / "pairs.jsonl").unlink()
    model = writer()
    assert paired(model=model).pairs_file.read_bytes() == whole
    assert (len(model.requests), len(lines(out / "samples.jsonl"))) == (1, 3)


def test_a_failed_prompt_is_named_and_retried(paired):
    model = ScriptedModel({"Where": ModelError("down"), "": [LOOSE, QUOTED] * 2})
    tuned = paired(model=model)
    assert (tuned.pairs, tuned.failures) == (2, ["2: down"])
    assert [line["id"] for line in lines(paired().pairs_file)] == ["1", "2", "3"]


def test_the_cap_on_calls_stops_sampling(paired):
    tuned = paired(max_calls=2)
    assert tuned.prompts == 2 and "cap of 2" in tuned.failures[0]


def test_a_prompt_with_too_few_replies_is_not_kept(paired):
    tuned = paired(model=lambda prompt: QUOTED, max_calls=3)  # a function takes one call a reply
    assert tuned.prompts == 1 and "1 of 2 replies are missing" in tuned.failures[0]


def test_a_prompt_with_no_usable_reply_is_a_failure(paired):
    tuned = paired(model=ScriptedModel(Reply("", "cut_off")))
    assert tuned.prompts == 0 and "no reply was usable (cut off)" in tuned.failures[0]


def test_samples_are_not_replaced_over_a_changed_flag(paired):
    paired()
    with pytest.raises(InputError, match="drawn with --samples 2, not 4"):
        paired(options=TuningOptions(samples=4))


def test_other_gaps_and_other_sources_pair_the_same_samples_anew(paired):
    paired(closed_book=True)
    spent = ScriptedModel([])
    changed = paired(model=spent, closed_book=True, sources=LOOSE)
    assert lines(changed.pairs_file)[0]["chosen"][0]["content"] == LOOSE
    with pytest.raises(InputError, match="memorised"):
        paired(model=spent, closed_book=True, sources="Nothing that the model wrote is in here.")


def test_a_changed_corpus_is_scored_again(paired, corpus, tmp_path):
    given = {"index": corpus, "sources": None, "closed_book": True}
    paired(**given)
    (tmp_path / "docs" / "tower.txt").write_text(LOOSE)
    build_corpus(tmp_path / "docs", corpus)
    assert lines(paired(**given).pairs_file)[0]["chosen"][0]["content"] == LOOSE


def test_answers_of_unlike_length_pair_only_under_a_wider_gap(paired):
    with pytest.raises(InputError, match="Raise --length-gap"):
        paired(model=writer(QUOTED, f"{LOOSE} So they say."))
    assert paired(options=TuningOptions(samples=2, length_gap=0.5)).pairs == 3


def test_edits_to_the_pairs_stay_and_are_checked(paired):
    path = paired().pairs_file
    path.write_text(path.read_text().splitlines()[0] + "\n")
    assert paired().pairs == 1
    path.write_text('{"prompt": "x"}\n')
    with pytest.raises(InputError, match="line 1: it needs prompt, chosen and rejected"):
        paired()


def test_a_folder_of_format_1_goes_on(paired, out):
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "tuning-1", out)
    (out / "pairs.jsonl").unlink()
    assert paired(QUESTIONS[:1], ScriptedModel([]), closed_book=True).pairs == 1
    (out / "tuning.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="upgrade Troth"):
        paired()


def test_it_keeps_out_of_other_folders_and_of_a_busy_one(paired, out):
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        paired()
    with FileLock(out / "tuning.lock"), pytest.raises(SetupError, match="Another"):
        paired()


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"questions": None}, "Give a file of questions"),
        ({"questions": []}, "no question in"),
        ({"questions": ["Why?", " "]}, "Row 2 of the questions has no question"),
        ({"sources": None}, "Question 1 has nothing to quote"),
        ({"openings": 5}, "add --index"),
        ({"openings": 0}, "1 or more"),
        ({"pairs_only": False}, "Only a model in this process"),
        ({"prompts": {"plan": "x"}}, "no prompt 'plan'"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(paired, out, given, complaint):
    with pytest.raises(InputError, match=complaint):
        paired(**given)
    assert not out.exists()


def test_numbers_out_of_range_are_refused(paired, corpus):
    for bad in ({"samples": 1}, {"quip_gap": 10}, {"beta": float("nan")}, {"epochs": 1.5}):
        with pytest.raises(InputError, match="must be"):
            TuningOptions(**bad)
    with pytest.raises(LimitError):
        paired(index=corpus, openings=10**9)


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("q.txt", "When did the tower open?\n\nWhere is the tower?\n", []),
        ("q.csv", "Question\nWhen did the tower open?\nWhere is the tower?\n", []),
        ("q.csv", "id;ask\n1;When did the tower open?\n2;Where is the tower?\n", ["question=ask"]),
    ],
)
def test_the_command_makes_pairs_from_a_server(
    name,
    text,
    flags,
    cli,
    mock_openai,  # noqa: F811
    corpus,
    out,
):
    (file := out.with_name(name)).write_text(text)
    command = [
        "train",
        "quotes",
        file,
        "--index",
        corpus,
        "-o",
        out,
        "--samples",
        2,
        "--pairs-only",
    ]
    command += ["--model", "m", "--base-url", mock_openai.url, *(f"--column={f}" for f in flags)]
    good = [LOOSE, QUOTED]
    mock_openai.reply = good
    mock_openai.queue = [good, error(400, "The prompt is past the maximum context length")]
    ran = cli(*command, "--concurrency", 1)
    assert ran.status == 3 and "1 prompt could not be sampled" in ran.err
    ran = cli(*command)
    assert (ran.status, len(mock_openai.requests)) == (0, 3)
    assert "Mean QUIP 0.50" in ran.out and "2 pairs in" in ran.out
