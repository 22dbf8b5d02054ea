"""Seeded fuzzing of the parsers, and each input that once made one crash or crawl."""

import json
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from troth.errors import InputError, LimitError, ModelError
from troth.io.values import as_text, parse_cell
from troth.models.base import Reply
from troth.models.prompts import fill, read_json
from troth.models.replies import finished
from troth.text.claims import split_claims
from troth.text.language import other_language
from troth.text.pointers import pointer, unescaped
from troth.text.quantities import find_quantities
from troth.text.schedule import read_openings
from troth.text.statements import read_statements
from troth.text.tables import find_tables

MARKS = [*" \t\n\r.,;:|\"'\\-_*`[]{}()<>@/+#=$€%!?\u0301½²①٣０\x00\x85\u2028\ufffe😀ßﬁ’", *" " * 9]
WORDS = r"""1 0 12 24 32 2024 1,000 1.5 1/2 0/0 1e999 5:30 am pm st T may sept april six sixty first
    second twice half a an and hundred million kg k m inches US$ midnight Tuesday friday daily
    closed to is not n't who what how many did Yes No true null NaN \u \ud83d \u00e9 {" ": "} ```
    <think> </think> www. Sources: Here""".split()
LOOKALIKES = str.maketrans("si12", "ſİ١²")
word = st.sampled_from(WORDS)
parts = st.lists(
    st.sampled_from([*MARKS, "9" * 400]) | word | word.map(lambda one: one.translate(LOOKALIKES)),
    max_size=12,
)
frames = st.sampled_from(
    ["%s", '{"a": "%s"}', '{"%s": 1}', '[{"a": %s}]', "a|b\n%s|c", "%s,b\n1,2"]
)
texts = st.builds(
    lambda frame, gap, some: frame % gap.join(some), frames, st.sampled_from(["", " "]), parts
)


@given(texts)
@example("24 ſept, FİRST, $2 İNCHES, FRİDAY")
def test_quantities_dates_and_hours_stay_within_any_text(text):
    found = find_quantities(text)
    for one in (*found, *read_openings(text, found)):
        assert 0 <= one.start < one.end <= len(text)
    for _, month, day in (date for one in found for date in one.dates):
        assert 1 <= month <= 12 and 0 <= (day or 0) <= 31


def test_a_dotted_capital_is_read_as_its_plain_letter():
    assert find_quantities("5 APRİL 2024") == find_quantities("5 APRIL 2024") != []


@given(texts, texts)
def test_claims_statements_and_cells_stay_within_any_text(text, question):
    for one in (*split_claims(text, question), *read_statements(text)):
        assert 0 <= one.start < one.end <= len(text)
    for table in find_tables(text):
        cells = [cell for row in table.rows for cell in row]
        assert all(table.start <= start <= end <= table.end for start, end in cells)
    assert other_language(text) != "English"


@given(texts, st.sampled_from([None, {"type": "object"}, {}]))
@example("half \ud83d", None)
@example('{"\\ud83d": "\\ud83d", "n": 1e999}', {})
def test_any_reply_can_be_stored_and_its_json_read(text, schema):
    reply = finished(Reply(text), schema)
    reply.text.encode()
    if schema is not None and reply.problem is None:
        json.dumps(read_json(reply.text), ensure_ascii=False, allow_nan=False).encode()


@pytest.mark.parametrize(
    "text",
    ["[" * 150, "So: " + '{"a":' * 150, "word " * 41_000, json.dumps({"k" * 9000: [1] * 9000})],
    ids=["brackets", "objects", "long", "paths"],
)
def test_a_reply_past_a_limit_is_the_models_failure(text):
    with pytest.raises(ModelError, match=r"in the model's reply, .* past the limit"):
        finished(Reply(text), None)


@given(texts)
@example("0x" + "f" * 4000)
def test_any_cell_is_read_or_refused(text):
    with suppress(LimitError):
        assert isinstance(as_text(parse_cell(f"[{text}]")), str)


@pytest.mark.parametrize("template", ["{a!x}", "{a:d}", "{a:{b}}", "{a", "{a.b}", "{}"])
def test_a_broken_prompt_is_an_input_error(template):
    with pytest.raises(InputError, match="brace"):
        fill(template, a="text")


@given(st.lists(st.text("~/01a", max_size=4), max_size=3))
def test_a_pointer_gives_back_its_steps(steps):
    assert [unescaped(step) for step in pointer(steps).split("/")[1:]] == steps


# Each run is an answer of the longest length. In quadratic time, one alone would take minutes.
PUMP = r"""
import resource
from troth.errors import TrothError
from troth.io.values import parse_cell
from troth.models.prompts import find_json
from troth.text.claims import split_claims
from troth.text.statements import read_statements

resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
for before, run, after in [
    ("a", "\t", "b\nc"), ("a|b\na", "_", "a|b\n"), ("[", " ", "{"), ("['", "\\'", "]"),
]:
    text = before + run * (199_000 // len(run)) + after
    for parse in (split_claims, read_statements, find_json, parse_cell):
        try:
            parse(text)
        except TrothError:
            pass
"""


@pytest.mark.slow
def test_long_runs_of_one_mark_finish_under_a_cap_on_processor_time():
    pytest.importorskip("resource")
    subprocess.run([sys.executable, "-c", PUMP], check=True)
