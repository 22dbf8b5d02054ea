import json

import pytest
from pydantic import BaseModel

from tests.support.asking import CITY
from tests.support.mock_openai import mock_openai
from troth import limits
from troth.errors import InputError
from troth.models.schemas import as_schema, is_strict, validate

__all__ = ["mock_openai"]


class Dose(BaseModel):
    mg: int


class Prescription(BaseModel):
    doses: list[Dose]


def test_a_pydantic_model_is_a_schema():
    schema = as_schema(Prescription)
    assert validate({"doses": [{"mg": 5}]}, schema) == []
    assert validate({"doses": [{"mg": "x"}]}, schema) == [
        "/doses/0/mg: 'x' is not of type 'integer'"
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_file(tmp_path, encoding):
    path = tmp_path / "city.json"
    path.write_text(json.dumps(CITY), encoding=encoding)
    assert as_schema(path) == as_schema(str(path)) == CITY


def test_schema_text_and_a_response_format():
    wrapped = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    assert as_schema(json.dumps(CITY)) == as_schema(wrapped) == CITY


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"type": "text"}, "not valid at /type"),
        ({"name": "string"}, "not a JSON schema"),
        ({"$schema": 4}, "not valid"),
        ("missing.json", "cannot be read"),
        ("{oops", "not JSON"),
        (Dose(mg=1), "got Dose"),
        ({"description": "x" * limits.SCHEMA_CHARS}, "limit"),
    ],
    ids=range(7),
)
def test_bad_schemas_are_named(value, cause):
    with pytest.raises(InputError, match=cause):
        as_schema(value)


def test_a_reference_to_an_address_is_refused_at_once(mock_openai):
    schema = {"properties": {"city": {"$ref": f"{mock_openai.url}/city.json"}}}
    with pytest.raises(InputError, match="which is not in it"):
        as_schema(schema)
    with pytest.raises(InputError, match="which is not in it"):
        validate({"city": 1}, schema)


def test_strictness_reaches_nested_objects():
    assert is_strict({**CITY, "properties": {"city": {"type": "array", "items": CITY}}})
    assert not is_strict({**CITY, "properties": {"city": {"anyOf": [{"type": "object"}]}}})
