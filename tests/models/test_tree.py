import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.miniature import miniature
from troth.models.hf import tree

CACHED = ["llama", "mistral", "gemma2", "gpt2", "t5", "bart"]
PROMPT = [4, 14, 18, 8, 25, 13, 5, 15, 6]
paths = st.lists(st.integers(4, 6), max_size=8).map(tuple)


@pytest.mark.parametrize("kind", CACHED)
@settings(max_examples=8)
@given(batches=st.lists(st.lists(paths, min_size=1, max_size=4), min_size=1, max_size=3))
def test_any_prefixes_in_any_order_read_as_they_do_afresh(kind, batches):
    module = miniature(kind).module
    assert tree.can_cache(module)
    for logits in (True, False):
        cached = tree.open_reader(module, PROMPT, logits=logits)
        plain = tree.Afresh(module, PROMPT, logits)
        for batch in batches:
            torch.testing.assert_close(cached.read(batch), plain.read(batch), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", CACHED)
def test_dropping_other_branches_frees_them_and_changes_nothing(kind):
    module = miniature(kind).module
    cached, prefix = tree.open_reader(module, PROMPT, logits=True), ()
    for token in (7, 20, 9, 31, 12):
        cached.read([(*prefix, one) for one in range(4, 36)] + [(*prefix, token, 5)])
        prefix += (token,)
        cached.keep([prefix])
    assert len(cached._paths) < 60  # of the 160 that were read
    last = [(*prefix, 5, 6), (*prefix, 8)]
    expected = tree.Afresh(module, PROMPT, True).read(last)
    torch.testing.assert_close(cached.read(last), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_each_token_goes_through_the_network_once(kind):
    module, read = miniature(kind).module, []
    assert tree.can_cache(module)
    tables = {part for part in module.modules() if getattr(part, "num_embeddings", 0) > 32}
    hooks = [
        one.register_forward_hook(lambda _, ids, __: read.append(ids[0].numel())) for one in tables
    ]
    reader = tree.open_reader(module, PROMPT, logits=True)
    for batch in ([()], [(4,), (5,)], [(4, 6), (5, 6), (7,)]):
        reader.read(batch)
    for hook in hooks:
        hook.remove()
    assert sum(read) == len(PROMPT) + 5 + (kind == "t5")


def test_a_network_that_cannot_share_its_cache_is_read_afresh():
    assert isinstance(tree.open_reader(miniature("bloom").module, PROMPT, logits=True), tree.Afresh)
