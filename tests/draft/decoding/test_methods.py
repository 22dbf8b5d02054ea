"""The published worked examples, and the cached decoders against the plain ones."""

import threading

import pytest
import torch
from decoding_baseline import Plain
from hypothesis import given
from hypothesis import strategies as st

from tests.support.miniature import miniature
from troth.draft.decoding import DecodingOptions
from troth.draft.decoding.guides import load_guide
from troth.draft.decoding.proposing import Proposer, contrasted
from troth.draft.decoding.search import Node, Search, best_child, puct
from troth.draft.decoding.trained import Recipe, TrainedGuide
from troth.draft.decoding.weighted import Path, Weighted
from troth.draft.decoding.writing import Task, Writer

SOURCE = "the tower opened in 1889 . it is 300 metres high ."


class Table:
    """A scorer that looks prefixes up, and remembers the batches that it was asked."""

    def __init__(self, look_up):
        self.look_up, self.batches = look_up, []

    def score(self, prefixes):
        self.batches.append(prefixes)
        return [self.look_up(prefix) for prefix in prefixes]


def best_token(prefix, candidates, scorer, strength, batch_size):
    [path] = Weighted(scorer, strength, 1, batch_size).extended([Path(prefix)], [candidates])
    return path.prefix[-1], path.scores[-1]


def test_puct_worked_example():
    facts = [(0.6, 6, 0.3), (0.3, 2, 0.8), (0.1, 0, 0.0)]
    children = [Node((at,), p, n, n * q) for at, (p, n, q) in enumerate(facts)]
    assert [puct(one, 9, 3) for one in children] == pytest.approx([1.0714, 1.7, 0.9], abs=1e-4)
    assert best_child(Node((), visits=9, children=children), 3) is children[1]


@pytest.mark.parametrize(("strength", "token"), [(1, 1), (0.25, 0)])
def test_weighted_decoding_worked_example(strength, token):
    scores = (0.2, 0.9, 0.95)
    scorer = Table(lambda prefix: scores[prefix[-1]])
    chosen = best_token((), [(0, 0.6), (1, 0.3), (2, 0.1)], scorer, strength, 1)
    assert chosen == (token, scores[token])
    assert [(2,)] not in scorer.batches  # 0.1 is below a product that it has already


def test_context_aware_decoding_worked_example():
    mixed = contrasted(torch.tensor([0.5, 0.5]).log(), torch.tensor([0.8, 0.2]).log(), 0.5)
    assert mixed.tolist() == pytest.approx([0.3333, 0.6667], abs=1e-4)


def test_contrast_does_not_lift_a_token_that_is_implausible_with_the_sources():
    mixed = contrasted(torch.tensor([0.99, 0.01]).log(), torch.tensor([1, 1e-12]).log(), 0.5)
    assert mixed.tolist() == [1, 0]


@given(st.lists(st.tuples(st.floats(1e-6, 1), st.floats(0, 1)), min_size=1), st.integers(1, 9))
def test_skipping_candidates_never_changes_the_winner(pairs, batch_size):
    pairs.sort(reverse=True)
    candidates = [(token, chance) for token, (chance, _) in enumerate(pairs)]
    token, _ = best_token((), candidates, Table(lambda one: pairs[one[-1]][1]), 1, batch_size)
    best = max(chance * score for chance, score in pairs)
    assert pairs[token][0] * pairs[token][1] == pytest.approx(best, rel=1e-9, abs=1e-300)


def beamed(look_up, beams, batch_size=8, limit=6):
    """Token 3 ends a reply."""
    scorer, options = Table(look_up), [(0, 0.45), (1, 0.3), (2, 0.15), (3, 0.1)]
    return Weighted(scorer, 3, beams, batch_size).best_path(
        lambda prefixes: [options] * len(prefixes),
        lambda prefix: len(prefix) == limit or prefix[-1] == 3,
        lambda prefixes: None,
    )


def test_beams_get_out_of_a_dead_end():
    def dead_end(prefix):
        return 0.03 if prefix[0] == 0 and len(prefix) > 2 else 1.0

    assert beamed(dead_end, 1).scores[-1] == 0.03
    assert beamed(dead_end, 4).scores == (1.0,) * 6


def test_a_beam_is_not_forgiven_an_error_and_reports_the_guides_own_scores():
    assert beamed(lambda prefix: 0.1 if prefix == (0,) else 1.0, 4).prefix[0] == 1
    assert beamed(lambda prefix: 0.1 if len(prefix) == 1 else 1.0, 4).scores[:2] == (0.1, 1.0)


def test_short_replies_that_end_first_do_not_stop_a_better_one():
    def one_way(prefix):
        return 1.0 if set(prefix) == {0} else 0.5 if prefix[-1] == 3 else 0.0

    assert beamed(one_way, 2).prefix == (0,) * 6
    assert beamed(one_way, 2, limit=500).prefix[-1] == 3  # unless it only repeats itself


def test_a_long_reply_is_no_loop_for_using_its_words_again():
    lines = [token for line in range(10, 50) for token in (1, 2, 3, 4, line, 5)]
    assert not Path(tuple(lines)).loops()
    assert Path(tuple(lines * 3)).loops()


@given(st.randoms(use_true_random=True), st.integers(2, 6), st.integers(1, 5))
def test_the_size_of_a_batch_never_changes_the_best_beam(random, beams, batch_size):
    values = {}

    def look_up(prefix):
        return values.setdefault(prefix, random.random())

    assert beamed(look_up, beams, batch_size) == beamed(look_up, beams, 1000)


def searching(look_up, **options):
    scorer = Table(look_up)

    def propose(prefixes):
        return [[(0, 0.5), (1, 0.3), (2, 0.2)] for _ in prefixes]

    return Search(propose, scorer, lambda one: len(one) >= 6, DecodingOptions(**options)), scorer


def test_search_sees_the_dead_end_that_weighted_decoding_walks_into():
    def dead_end(prefix):
        return 0.0 if prefix[0] == 0 and len(prefix) > 1 else 0.9

    search, scorer = searching(dead_end)
    assert best_token((), [(0, 0.5), (1, 0.3)], scorer, 1, 8)[0] == 0
    assert search.next_token() == (1, 0.9)


def test_the_subtree_is_reused_and_no_leaf_is_scored_twice():
    search, scorer = searching(lambda prefix: 0.9, early_stop=False)
    search.next_token()
    kept = search.root.visits
    assert kept > 1 and sum(child.visits for child in search.root.children) == kept - 1
    for _ in range(5):
        search.next_token()
    asked = [prefix for batch in scorer.batches for prefix in batch]
    assert len(asked) == len(set(asked)) > 2 * len(scorer.batches)


@given(st.randoms(use_true_random=True), st.integers(1, 40))
def test_stopping_early_chooses_the_same_token(random, simulations):
    values = {}

    def look_up(prefix):
        return values.setdefault(prefix, random.random())

    full, _ = searching(look_up, simulations=simulations, early_stop=False)
    early, _ = searching(look_up, simulations=simulations)
    assert early.next_token() == full.next_token()


def test_stopping_early_saves_simulations():
    search, scorer = searching(lambda prefix: float(prefix[0] == 0), batch_size=1)
    search.next_token()
    assert len(scorer.batches) < 40


def random_guide(network, labels):
    torch.manual_seed(0)
    guide = TrainedGuide(network, Recipe(labels))
    for weight in guide.weights().values():
        weight.data.normal_(0, 0.2)
    return guide


def written(kind, method, labels, **options):
    network = miniature(kind)
    guide = random_guide(network, labels) if labels else load_guide(None, network, "")
    writer = Writer(network, method, guide, DecodingOptions(top_k=8, **options))
    asked = network.tokenizer("when was it opened")["input_ids"]
    task = Task(network.tokenizer(SOURCE)["input_ids"] + asked, asked, SOURCE, "", 6)
    never = threading.Event()
    ids, scores = writer.tokens(task, Proposer(network, task.prompt, writer.options, never), never)
    return ids, scores, Plain(writer, task)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5", "bart"])
@pytest.mark.parametrize(("labels", "early_stop"), [("ripa", False), ("nado", True), (None, True)])
def test_cached_search_chooses_the_tokens_of_the_plain_one(kind, labels, early_stop):
    options = {"simulations": 12, "early_stop": early_stop, "exploration": 1.0}
    one_leaf, scores, plain = written(kind, "kcts", labels, batch_size=1, **options)
    assert one_leaf == plain.tokens() == written(kind, "kcts", labels, **options)[0]
    afresh = [plain.score(one_leaf[: at + 1]) for at in range(len(one_leaf))]
    assert scores == pytest.approx(afresh, abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "t5", "bloom"])
@pytest.mark.parametrize(
    ("method", "labels"), [("kwd", "ripa"), ("kwd", None), ("fudge", "fudge"), ("nado", "nado")]
)
@pytest.mark.parametrize("beams", [1, 3])
def test_cached_weighted_decoding_chooses_the_tokens_of_the_plain_one(kind, method, labels, beams):
    ids, scores, plain = written(kind, method, labels, batch_size=3, beams=beams)
    assert ids == plain.tokens()
    afresh = [plain.score(ids[: at + 1]) for at in range(len(ids))]
    assert scores == pytest.approx(afresh, abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_the_model_finishes_the_best_beam_alone(kind):
    ids, scores, plain = written(kind, "kwd", "ripa", guided_tokens=2)
    assert len(scores) == len(ids) > 2
    for at in range(2, len(ids)):
        assert ids[at] == plain.logits(plain.task.prompt, ids[:at]).argmax()


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_cad_contrasts_the_two_prompts_at_every_token(kind):
    ids, scores, plain = written(kind, "cad", None, strength=3)
    assert ids != written(kind, "cad", None, strength=0)[0] and len(scores) == len(ids)
    for at, token in enumerate(ids):
        both = (plain.logits(one, ids[:at]) for one in (plain.task.prompt, plain.task.unsourced))
        assert token == contrasted(*both, 3).argmax()


def test_after_the_guided_tokens_the_model_finishes_alone():
    whole = written("llama", "kcts", None)[0]
    ids, scores, plain = written("llama", "kcts", None, guided_tokens=2)
    assert ids[:2] == whole[:2] and ids != whole and len(scores) == len(ids)
    for at in range(2, len(ids)):
        assert ids[at] == plain.logits(plain.task.prompt, ids[:at]).argmax()


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_a_guide_shares_the_weights_and_leaves_the_model_as_it_was(kind):
    network = miniature(kind)
    names = list(network.module.state_dict())
    guide = random_guide(network, "ripa")
    assert list(network.module.state_dict()) == names
    frozen = {one.data_ptr() for one in guide.twin.parameters() if not one.requires_grad}
    assert frozen == {one.data_ptr() for one in network.module.parameters()}
    adapted = guide.states(SOURCE, [(4, 5)])
    assert not torch.allclose(adapted, TrainedGuide(network, Recipe()).states(SOURCE, [(4, 5)]))
