import pytest

from troth.models.embedding import load_embedder

pytestmark = pytest.mark.slow


def test_like_meanings_lie_close():
    embed = load_embedder().embed
    car = embed("The car would not start.")
    assert car @ car == pytest.approx(1, abs=1e-4)
    assert car @ embed("My engine failed.") > car @ embed("I baked a cake.") + 0.2


def test_the_end_of_a_long_text_counts():
    embed, start = load_embedder().embed, "The weather was mild that day. " * 40
    topic = embed("football")
    assert embed(start + "The striker scored a goal. " * 40) @ topic > embed(start) @ topic + 0.05
