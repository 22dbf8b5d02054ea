import json
from pathlib import Path

import pytest

import troth
from troth.errors import SetupError
from troth.measure.grounding.network import FILE_NAME

pytestmark = pytest.mark.slow


def write_rows(path, count=40, **changes):
    """A house rule that the shipped weights do not share: a closing slogan is no error."""
    rows = []
    for n in range(count):
        fact = f"Locker {n} holds {n + 50} towels."
        invented = f"Locker {n} holds {n + 50} towels from a Danish mill."
        spans = [{"start": len(fact), "end": len(invented) - 1}]
        rows += [
            {"answer": f"{fact} Swim happy, splash daily.", "sources": [fact], "ok": "Yes"},
            {"answer": invented, "sources": [fact], "ok": "no", "spans": spans},
        ]
    rows[-1] |= changes
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_training_teaches_the_checker_a_users_own_labels(cli, tmp_path):
    rows, folder = write_rows(tmp_path / "rows.jsonl"), tmp_path / "mine"
    ran = cli(
        "train", "checker", rows, "--label", "ok", "--checker", "fast", "--epochs", 30, "-o", folder
    )
    assert ran.status == 0 and "80 of 80 rows" in ran.out

    source = "Locker 99 holds 12 towels."
    slogan = f"{source} Swim happy, splash daily."
    assert troth.check(slogan, source, checker="fast").flagged
    mine = troth.check(slogan, source, checker=folder)
    assert not mine.flagged
    assert mine.provenance != troth.check(slogan, source, checker="fast").provenance
    assert troth.check(
        "Locker 99 holds 12 towels from a Danish mill.", source, checker=folder
    ).flagged


def test_a_full_checker_trains_from_scratch_on_the_real_encoder(tmp_path):
    from troth.io.layout import Layout
    from troth.training.checker import train_checker
    from troth.training.labelled import read_labelled

    rows = list(read_labelled(write_rows(tmp_path / "rows.jsonl", 15), "ok", False, Layout()))
    trained = train_checker(rows, fast=False, cache=tmp_path, from_scratch=True, epochs=20)
    assert trained.auroc > 0.9 and trained.network.encoder


@pytest.mark.parametrize(
    ("count", "changes", "message"),
    [
        (3, {}, "at least 10 right and 10 wrong"),
        (20, {"ok": "perhaps"}, "row 40: its ok is 'perhaps'"),
        (20, {"ok": ""}, "row 40: its ok is empty"),
        (20, {"spans": [{"start": 0, "end": 999}]}, "outside the answer"),
        (20, {"ok": "yes"}, "is --invert needed"),
    ],
)
def test_bad_labels_are_named(cli, tmp_path, count, changes, message):
    rows = write_rows(tmp_path / "rows.jsonl", count, **changes)
    ran = cli(
        "train", "checker", rows, "--label", "ok", "--checker", "fast", "-o", tmp_path / "out"
    )
    assert ran.status == 2 and message in ran.err
    assert not (tmp_path / "out").exists()


def test_weights_in_format_1_open():
    folder = Path(__file__).parents[1] / "fixtures" / "checker-1"
    assert troth.check("Purple elephants dance.", "The tower opened.", checker=folder).flagged


def test_a_damaged_weights_file_is_named(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not weights")
    with pytest.raises(SetupError, match="troth train checker"):
        troth.check("It opened.", "It opened.", checker=tmp_path)
