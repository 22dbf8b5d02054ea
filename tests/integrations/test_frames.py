import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from langchain_core.documents import Document
from polars.testing import assert_frame_equal

import troth
from tests.revise.support import Literal
from troth.errors import InputError
from troth.integrations.frames import (
    ask_frame,
    check_frame,
    extract_frame,
    quote_frame,
    reports_in,
    score_frame,
)
from troth.models.scripted import ScriptedModel

TOWER = "It opened in 1889."
DATA = {"answer": ["It opened in 1898.", TOWER, None], "sources": [[TOWER], [TOWER], [TOWER]]}
VERDICTS = ["contradicted", "supported", "unchecked"]
both = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 7, 2], name="ticket"),
        pd.MultiIndex.from_tuples([("b", 1), ("a", 1), ("a", 0)]),
        pd.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01"]),
    ],
)
def test_pandas_keeps_its_index_order_types_and_columns(index):
    own = {
        "verdict": pd.Categorical(["mine", "ours", "mine"]),
        "n": pd.array([1, None, 3], dtype="Int8"),
        "seen": pd.to_datetime(["2024-01-01", None, "2024-01-03"], utc=True),
        0: [np.zeros(3), object(), None],
    }
    frame = pd.DataFrame(DATA | own).set_axis(index)
    frame.attrs["origin"] = "log"
    names = list(frame.columns)
    checked = check_frame(frame, checker="fast")
    assert list(frame.columns) == names == list(checked.columns[: len(names)])
    pd.testing.assert_frame_equal(checked[names], frame)
    assert checked.attrs == {"origin": "log"}
    assert list(checked.troth_verdict) == VERDICTS
    assert checked.troth_flagged_text.iloc[0] == "1898"
    assert checked.troth_trust.dtype == "float64" and np.isnan(checked.troth_trust.iloc[2])


def test_polars_keeps_its_order_types_and_columns():
    frame = pl.DataFrame(DATA).with_columns(
        n=pl.Series([1, None, 3], dtype=pl.Int8), kind=pl.Series(list("aba"), dtype=pl.Categorical)
    )
    checked = check_frame(frame, checker="fast")
    assert_frame_equal(checked.select(frame.columns), frame)
    assert checked["troth_verdict"].to_list() == VERDICTS
    assert checked.schema["troth_trust"] == checked.schema["troth_signals.grounding"] == pl.Float64


@both
def test_each_row_gets_what_check_gives_it(make):
    reports = reports_in(check_frame(make(DATA | {"correct": [0, 1, 0]}), checker="fast"))
    for report, answer in zip(reports, DATA["answer"], strict=True):
        alone = troth.check(answer, TOWER, checker="fast")
        assert (report.trust, report.claims) == (alone.trust, alone.claims)
    assert [report.extra["correct"] for report in reports] == [0, 1, 0]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_a_gap_is_not_checked_as_the_word_for_it(gap):
    cells = {"answer": [gap, "It is nan."], "sources": ["nan <NA> NaT None", gap]}
    checked = check_frame(pd.DataFrame(cells, dtype=object), checker="fast")
    assert list(checked.troth_verdict) == ["unchecked", "unchecked"]
    assert "accept" not in list(checked.troth_route)


def test_sources_may_be_arrays_documents_or_lists_that_went_through_csv():
    cells = [np.array(["x", TOWER]), ["x", Document(TOWER)], ("x", TOWER), f"['x', '{TOWER}']"]
    frame = pd.DataFrame({"Response": TOWER, "Retrieved Contexts": pd.Series(cells, dtype=object)})
    for report in reports_in(check_frame(frame, checker="fast")):
        assert [source.text for source in report.sources] == ["x", TOWER]
    again = pd.read_csv(io.StringIO(pd.DataFrame(DATA).to_csv(index=False)))
    assert list(check_frame(again, checker="fast").troth_verdict) == VERDICTS


@both
def test_a_row_past_a_limit_fails_alone(make):
    frame = make({"reply": ["x" * 200_001, TOWER]})
    checked = check_frame(frame, columns={"answer": "reply"}, sources=TOWER, checker="fast")
    assert list(checked["troth_verdict"]) == ["unchecked", "supported"]
    assert checked["troth_reason"][0].startswith("row 1: 200,001 characters")


@both
def test_an_empty_frame_gains_empty_columns(make):
    checked = check_frame(make(DATA).head(0), checker="fast")
    assert len(checked) == 0 and "troth_route" in checked.columns


@both
def test_no_column_is_ever_overwritten(make):
    once = check_frame(make(DATA), checker="fast")
    with pytest.raises(InputError, match=r"'troth_verdict' already.*prefix="):
        check_frame(once, checker="fast")
    assert list(check_frame(once, checker="fast", prefix="")["verdict"]) == VERDICTS


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"reply": ["a"], "sources": ["b"]}), r"'reply'.*columns=\{\"answer\""),
        (pd.DataFrame([list("abc")], columns=["answer", "answer", "sources"]), "Two columns"),
        (pl.LazyFrame(DATA), "collect"),
        (DATA, "not dict"),
    ],
)
def test_a_frame_that_cannot_be_used_is_refused_with_the_cause(frame, message):
    with pytest.raises(InputError, match=message):
        check_frame(frame, checker="fast")


@both
def test_a_frame_given_to_check_points_here(make):
    with pytest.raises(InputError, match="check_frame"):
        troth.check(make(DATA), checker="fast")


@both
def test_scoring_reads_recorded_samples(make):
    frame = make({"answer": ["18", "7"], "samples": [["18", "18"], ["7", "9"]]})
    assert list(score_frame(frame)["troth_signals.consistency"]) == [1.0, 0.5]


@both
def test_asking_drafts_or_repairs_and_keeps_the_given_answer(make):
    frame = make({"question": ["When?", "When?", None], "answer": [None, DATA["answer"][0], None]})
    asked = ask_frame(frame, model=ScriptedModel(TOWER), sources=TOWER, checker=Literal())
    assert list(asked["troth_answer"]) == [TOWER, TOWER, ""]
    assert asked["answer"][1] == "It opened in 1898."
    assert asked["troth_reason"][2] == "row 3: Give a question to ask, or an answer to revise."
    with pytest.raises(InputError, match="no 'question' column"):
        ask_frame(make({"frage": ["When?"]}), model=ScriptedModel(TOWER), checker="fast")


@both
def test_the_cap_on_calls_holds_for_the_whole_frame(make):
    model = ScriptedModel(TOWER)
    frame = make({"question": ["When?"] * 5})
    asked = ask_frame(frame, model=model, sources=TOWER, checker=Literal(), max_calls=2)
    assert len(model.requests) == 2 and list(asked["troth_verdict"]).count("unchecked") == 3


@both
def test_quoting_scores_each_row(make):
    source = "The Eiffel Tower was completed in 1889."
    quoted = quote_frame(make({"answer": [source, source[::-1]]}), sources=source)
    assert list(quoted["troth_signals.quip"]) == [1.0, 0.0]


@both
def test_extraction_reads_the_named_column(make):
    schema = {"type": "object", "properties": {"year": {"type": "integer"}}}
    frame = make({"note": ["The year is 1889."], "answer": ["a label"]})
    model = ScriptedModel('{"year": 1889}')
    options = {"model": model, "samples": 0, "checker": "fast"}
    found = extract_frame(frame, schema, columns={"text": "note"}, **options)
    assert json.loads(found["troth_answer"][0]) == {"year": 1889}
