import asyncio
import copy
import json
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.miniature import miniature, saved
from troth.draft.decoding import DecodingOptions, GuidedDraft, GuideProcessor, storage
from troth.draft.decoding.trained import Recipe, TrainedGuide
from troth.errors import InputError
from troth.models.hf import HFModel
from troth.protocols import Row, Run
from troth.report import Source
from troth.training.ripa import trainer
from troth.training.ripa.losses import lesson_loss, token_labels
from troth.training.ripa.negatives import Example, fitted, make_examples
from troth.training.ripa.rows import Lesson, read_lessons
from troth.training.ripa.swaps import swapped

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests/fixtures/guide-1"
FACTS = [
    f"the {thing} is in {place} and it opened in {year} ."
    for thing in ("tower", "bridge", "museum")
    for place in ("Paris", "Rome", "Oslo", "Lima")
    for year in (1889, 1925)
]
LESSONS = [Lesson("where", fact, fact) for fact in FACTS]
ROW = Row(question="where", sources=(Source(id="a", text=FACTS[0]),))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {kind: saved(kind, tmp_path_factory.mktemp(kind)) for kind in ("llama", "t5")}


def jsonl(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_rows_of_dialogue_and_summaries_are_read_as_they_are(tmp_path):
    chat = {"history": ["Hi", "Hello", "When?"], "knowledge": "In 1889.", "response": "1889."}
    news = {"article": "It opened.", "summary": "Opened."}
    assert list(read_lessons(jsonl(tmp_path / "rows.jsonl", chat, news))) == [
        Lesson("When?", "In 1889.", "1889."),
        Lesson("Summarise this.", "It opened.", "Opened."),
    ]


def test_peoples_labels_and_spans_are_used(tmp_path):
    row = {"question": "when", "sources": ["it opened"], "answer": "it opened in 1925 ."}
    spans = [{"start": 13, "end": 17}, {"start": 10, "end": 12}]
    rows = [row | {"spans": spans}, row | {"correct": "no"}, row | {"spans": []}]
    lessons = list(read_lessons(jsonl(tmp_path / "rows.jsonl", *rows)))
    made = make_examples(miniature("t5"), lessons, [], Random(0))
    assert [token_labels(examples[0], "ripa", Random(0)) for examples in made] == [
        dict(enumerate([1, 1, 0, 0, 0, 0])),
        {5: 0},
        dict(enumerate([1] * 6)),
    ]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"answer": "a", "text": "b"}, "no sources. Name one of 'text' with --column sources="),
        ({"summary": "a", "article": " "}, "its article is empty"),
        ({"answer": "a", "sources": "b", "label": 0}, "rename it"),
        ({"sources": "b"}, "row 1: it has no answer"),
        ({"answer": "a", "sources": "b", "hallucinated": "perhaps"}, "true or false"),
        ({"answer": "a", "sources": "b", "spans": [{"start": 0, "end": 9}]}, "outside"),
    ],
)
def test_a_row_that_cannot_teach_is_named(tmp_path, row, said):
    with pytest.raises(InputError, match=said):
        list(read_lessons(jsonl(tmp_path / "rows.jsonl", row)))


@pytest.mark.parametrize(
    ("answer", "wrong"),
    [
        ("It lies in Paris.", "It lies in Rome."),
        ("Dogs are welcome.", "Dogs are not welcome."),
        ("Dogs aren't welcome.", "Dogs are welcome."),
        ("Dogs cannot enter.", "Dogs can enter."),
    ],
)
def test_swaps_change_a_name_or_a_negation(answer, wrong):
    assert swapped(answer, "See Paris or Rome.", "We saw Rome.", Random(0)) == wrong


@given(st.randoms(), st.sampled_from(["It took 0 days.", "It has two floors.", *FACTS]))
def test_a_swap_changes_one_word(random, answer):
    text = swapped(answer, answer, FACTS[-1] + FACTS[0], random)
    assert len(set(text.split()) - set(answer.split())) == 1


@pytest.mark.parametrize("kind", ["llama", "t5", "bart"])
def test_negatives_share_the_good_answers_tokens_up_to_their_turn(kind):
    made = make_examples(miniature(kind), LESSONS[:6], LESSONS, Random(0))
    assert {one.kind for some in made for one in some} == {"good", "shuffle", "swap", "partial"}
    for good, *wrong in made:
        for one in wrong:
            assert one.ids != good.ids and one.ids[: one.turn] == good.ids[: one.turn]
            assert (
                one.turn == 0 if one.kind == "shuffle" else one.ids[one.turn] != good.ids[one.turn]
            )
    assert any(one.kind == "partial" and one.turn >= 3 for some in made for one in some)


def test_the_three_kinds_of_label():
    example = Example("partial", tuple(range(10)), 3)
    assert list(token_labels(example, "ripa", Random(0)).values()) == [1] * 3 + [0] * 7
    assert list(token_labels(example, "nado", Random(0)).values()) == [0] * 10
    cuts = [token_labels(example, "fudge", Random(seed)) for seed in (0, 1)]
    assert cuts[0] != cuts[1] and all(list(one.values()) == [0] * 4 for one in cuts)


def test_long_sources_are_narrowed_to_the_answer_and_a_long_answer_is_skipped():
    network, filler = miniature("llama"), "a long river . " * 200
    lesson = fitted(Lesson("where", filler + FACTS[0] + " " + filler, FACTS[0]), network)
    assert FACTS[0] in lesson.sources and len(lesson.sources.split()) < 128
    assert fitted(Lesson("where", FACTS[0], filler), network) is None


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_a_guide_trains_and_scores_on_a_half_precision_model(kind):
    network = miniature(kind)
    network = replace(network, module=copy.deepcopy(network.module).bfloat16())
    guide = TrainedGuide(network, Recipe("nado"))
    examples = make_examples(network, LESSONS[:1], LESSONS, Random(0))[0]
    lesson_loss(guide, LESSONS[0], examples, Random(0)).backward()
    assert all(one.grad.dtype == torch.float32 for one in guide.weights().values())
    assert 0 < guide.open(FACTS[0], "").score([(4, 5)])[0] < 1


@pytest.mark.parametrize(
    ("kind", "labels", "method"),
    [("llama", "ripa", "kwd"), ("t5", "fudge", "fudge"), ("t5", "nado", "nado")],
)
def test_a_trained_guide_tells_right_from_wrong_and_decodes(models, tmp_path, kind, labels, method):
    model = HFModel(models[kind])
    before = storage.fingerprint(model.network)
    trained = trainer.train_guide(LESSONS, model, tmp_path, labels=labels, epochs=2)
    assert trained.auroc > 0.75 and trained.used + trained.left_out == len(LESSONS)
    assert storage.fingerprint(model.network) == before
    assert [one.name for one in tmp_path.iterdir()] == ["guide.safetensors"]
    for name in (method, "kcts"):
        run = Run()
        asyncio.run(GuidedDraft(model, name, guide=tmp_path, max_tokens=3).draft(ROW, run))
        assert run.steps[-1].guide == labels
    with pytest.raises(InputError, match=f"has {labels} labels.*--draft {method} or kcts"):
        GuidedDraft(model, "kwd" if method != "kwd" else "nado", guide=tmp_path)


def test_training_that_was_stopped_goes_on_to_the_same_weights(models, tmp_path, monkeypatch):
    @contextmanager
    def interrupted(total, label):
        def advance():
            raise KeyboardInterrupt

        yield advance

    def train(folder, **options):
        model = HFModel(models["llama"])
        return trainer.train_guide(LESSONS, model, tmp_path / folder, epochs=1, **options)

    monkeypatch.setattr(trainer, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train("stopped", progress=interrupted)
    with pytest.raises(InputError, match="unfinished training with other rows"):
        train("stopped", seed=1)
    assert train("stopped").resumed and not train("whole").resumed
    ours, theirs = ((tmp_path / one / storage.FILE).read_bytes() for one in ("stopped", "whole"))
    assert ours == theirs


def test_a_guide_of_format_1_still_gives_its_scores():
    guide = storage.read_guide(FIXTURE, miniature("llama"), "hf:moved")
    recorded = json.loads((FIXTURE / "scores.json").read_text())
    prefixes = [tuple(miniature("llama").tokenizer(text)["input_ids"]) for text in recorded]
    assert guide.open(FACTS[0], "").score(prefixes) == pytest.approx([*recorded.values()], abs=1e-3)


def test_a_guide_used_with_another_model_is_an_error():
    for other in (miniature("t5"), miniature("llama", seed=1)):
        with pytest.raises(InputError, match="trained on hf:miniature, not hf:other"):
            storage.read_guide(FIXTURE, other, "hf:other")


def test_a_damaged_or_newer_guide_is_refused(tmp_path):
    tensors, header = storage.read_tensors(FIXTURE / storage.FILE)
    file, network = tmp_path / storage.FILE, miniature("llama")
    for write, said in [
        (lambda: storage.write_tensors(file, tensors, header | {"format": 2}), "upgrade Troth"),
        (lambda: storage.write_tensors(file, {"other": torch.ones(1)}, header), "damaged"),
        (lambda: file.write_bytes(file.read_bytes()[:50]), "damaged"),
    ]:
        write()
        with pytest.raises(InputError, match=said):
            storage.read_guide(tmp_path, network, "hf:miniature")


def test_the_logits_processor_writes_what_one_beam_writes(models):
    network, options = miniature("llama"), DecodingOptions(repetition_penalty=1, beams=1)
    drafter = GuidedDraft(models["llama"], "kwd", guide=FIXTURE, options=options, max_tokens=8)
    row = asyncio.run(drafter.draft(ROW, Run()))
    ids = torch.tensor([network.encode(row.messages)])
    processor = GuideProcessor(network.module, network.tokenizer, FACTS[0], guide=FIXTURE)
    written = network.module.generate(ids, max_new_tokens=8, logits_processor=[processor])
    assert (
        network.tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True) == row.answer
    )


def test_the_command_trains_and_says_what_it_did(cli, models, tmp_path):
    rows = [{"Article": fact, "gist": fact} for fact in FACTS[:12]]
    file = jsonl(tmp_path / "rows.jsonl", *rows, {"Article": "a", "gist": "a " * 99})
    command = ["train", "ripa", file, "-o", tmp_path / "guide", "--epochs", 1]
    command += ["--column", "answer=gist"]
    ran = cli(*command, "--model", models["llama"])
    assert ran.status == 0 and "Trained on 11 of 13 rows" in ran.out and "too long" in ran.out
    assert "hf:ORG/NAME" in cli(*command, "--model", "gpt-4o").err
    jsonl(file, *rows[:3])
    assert "at least 8 good answers" in cli(*command, "--model", models["llama"]).err


@pytest.mark.slow
@pytest.mark.parametrize("labels", ["ripa", "fudge", "nado"])
def test_a_guide_for_a_real_model_steers_it(tmp_path, labels):
    model = HFModel("google/flan-t5-small")
    lessons = list(read_lessons(ROOT / "examples/grounded.jsonl"))[:9]
    trainer.train_guide(lessons, model, tmp_path, labels=labels, epochs=1)
    row = Row(None, (Source(id="a", text="The tower opened in 1889."),), "When did the tower open?")
    drafter = GuidedDraft(model, labels.replace("ripa", "kwd"), guide=tmp_path, max_tokens=8)
    assert "1889" in asyncio.run(drafter.draft(row, Run())).answer
