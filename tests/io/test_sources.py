from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from troth.errors import InputError
from troth.io.sources import as_sources
from troth.report import Source


class Order(BaseModel):
    total: int


@pytest.mark.parametrize(
    "value",
    ["a", ["a"], np.array(["a"]), pd.Series(["a", None]), iter(["a", " "]), {"text": "a"}],
    ids=lambda value: type(value).__name__,
)
def test_one_text_in_any_container(value):
    assert as_sources(value) == (Source(id="0", text="a"),)


def test_documents_keep_their_id_and_address():
    document = SimpleNamespace(id=None, page_content="a", metadata={"id": 7, "source": "a.pdf"})
    expected = (Source(id="7", uri="a.pdf", text="a"),)
    assert as_sources(document) == as_sources([(document, 0.8)]) == expected


def test_data_keeps_all_its_fields():
    found = as_sources([{"text": "Great!", "stars": 5}, Order(total=3)])
    assert [source.text for source in found] == ['{"text": "Great!", "stars": 5}', '{"total": 3}']


@pytest.mark.parametrize("value", [Path("a.txt"), pd.DataFrame({"a": [1]}), object(), [print]])
def test_what_would_be_misread_is_refused(value):
    with pytest.raises(InputError):
        as_sources(value)


@given(st.lists(st.sampled_from(["a", "a#2", "a#3", "0", "1", None])))
def test_no_source_is_lost_to_a_shared_id(ids):
    found = as_sources([{"id": name, "text": "t"} for name in ids])
    assert len({source.id for source in found}) == len(ids)
