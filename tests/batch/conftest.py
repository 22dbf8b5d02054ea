import pytest

from tests.support.mock_openai import MockOpenAI


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mock-key")
    with MockOpenAI(["quince"]) as mock:
        yield mock


@pytest.fixture
def check(cli):
    return lambda *args: cli("check", "--checker", "fast", *args)
