import pytest


@pytest.fixture(autouse=True)
def no_langsmith(monkeypatch):
    """Whatever the developer's shell says, LangChain sends nothing to an outside service."""
    for name in ("TRACING", "TRACING_V2"):
        monkeypatch.setenv(f"LANGSMITH_{name}", "false")
        monkeypatch.setenv(f"LANGCHAIN_{name}", "false")
    from langsmith import tracing_context

    with tracing_context(enabled=False):
        yield
