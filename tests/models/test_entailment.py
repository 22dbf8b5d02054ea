from unittest.mock import Mock

import numpy as np
import pytest

import troth
from troth.errors import LimitError, SetupError
from troth.models import entailment
from troth.models.encoders import BASE, FILES, SMALL
from troth.models.hub import fetch

PAIRS = [
    ("The tower opened in 1889.", "The tower opened in 1898."),
    ("A dog is asleep on the porch.", "An animal is resting."),
    ("A man is walking.", "A man is walking to the house of his sister."),
    ("Pumps were checked and cleaned. " * 40 + "The valve was replaced.", "The valve is new."),
]


@pytest.mark.slow
def test_tells_the_three_relations_apart():
    assert entailment.load_entailment().predict(PAIRS[:3]).argmax(1).tolist() == [0, 1, 2]


@pytest.mark.slow
def test_a_result_does_not_depend_on_its_batch():
    encoder = entailment.load_entailment()
    for pair, together in zip(PAIRS, encoder.read(PAIRS), strict=True):
        (alone,) = encoder.read([pair])
        assert np.array_equal(alone.logits, together.logits)
        assert np.array_equal(alone.states, together.states)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [SMALL, BASE], ids=["small", "base"])
def test_the_int8_graph_agrees_with_transformers(encoder):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder = fetch(encoder.repo, FILES, encoder.revision).folder
    model = AutoModelForSequenceClassification.from_pretrained(folder).float()
    order = [model.config.label2id[name] for name in ("contradiction", "entailment", "neutral")]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    for pair, reading in zip(PAIRS, entailment.load_entailment(encoder).read(PAIRS), strict=True):
        expected = model(**tokenizer(*pair, return_tensors="pt")).logits[0].detach().numpy()
        assert np.abs(reading.logits - expected[order]).max() < 0.6


@pytest.mark.slow
def test_a_pair_past_the_window_is_refused_and_not_cut():
    with pytest.raises(LimitError, match="512"):
        entailment.load_entailment().predict([("word " * 600, "word")])


@pytest.mark.slow
def test_a_local_folder_stands_in_for_the_hub(monkeypatch, tmp_path):
    folder = fetch(SMALL.repo, FILES, SMALL.revision).folder
    monkeypatch.setenv("TROTH_ENCODER", str(folder))
    monkeypatch.setenv("TROTH_CACHE", str(tmp_path))
    encoder = entailment.load_entailment()
    assert encoder.revision == SMALL.revision
    assert encoder.predict(PAIRS[:1]).argmax() == 0
    assert [path.name for path in tmp_path.iterdir()] == [encoder.build]

    # A machine with only this model goes on checking, and its reports say with what.
    offline = Mock(side_effect=SetupError("no route to the hub"))
    monkeypatch.setattr("troth.models.encoders.fetch", offline)
    for variable in (str(folder), "", ""):
        monkeypatch.setenv("TROTH_ENCODER", variable)
        report = troth.check("The tower opened in 1898.", "It opened in 1889.")
        assert report.provenance["measure"][0]["encoder"] == SMALL.revision
        assert "Checked by small" in report.warnings[0]
    assert offline.call_count == 1


def test_a_failed_download_names_both_ways_out(monkeypatch, tmp_path, cli):
    def refuse(*args, **options):
        raise OSError("no route to the hub")

    monkeypatch.setenv("TROTH_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *args, **options: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    ran = cli("download")
    assert ran.status == 2
    assert "no route" in ran.err and "--checker fast" in ran.err and "TROTH_ENCODER" in ran.err


def test_an_incomplete_folder_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TROTH_ENCODER", str(tmp_path))
    with pytest.raises(SetupError, match=r"lacks config\.json"):
        entailment.load_entailment()
