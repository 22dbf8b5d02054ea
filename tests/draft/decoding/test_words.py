import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.draft.decoding.words import FEATURES, SourceWords

SOURCE = """The Eiffel Tower opened in 1889. It is 330 metres tall and cost $2,500,000.
Dogs are not allowed inside. Lima is a city in Peru."""
WORDS = SourceWords(SOURCE, "Is the lift free?")


@pytest.mark.parametrize(
    "reply",
    [
        "The tower opens in 1889.",
        "It is 330 m tall.",
        "It cost $2.5 million.",
        "Dogs aren't allowed inside.",
        "The tower opened in 1889. Lima is in Peru.",
    ],
)
def test_a_reply_in_the_sources_words_or_quantities_keeps_its_score(reply):
    assert WORDS.score(reply, ended=True) == 1


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("The tower opened in 1925.", "number"),
        ("It is 330 feet tall.", "number"),
        ("The tower opened in Rome.", "name"),
        ("The tower is beautiful.", "unknown"),
        ("The tower never opened.", "negation"),
        ("Dogs are allowed inside.", "negation"),
        ("The tower opened in Peru.", "jump"),
        ("The lift opened.", "asked"),
        ("I opened the tower.", "personal"),
        ("Was it the tower?", "idle"),
    ],
)
def test_each_way_of_leaving_the_sources_is_noticed(reply, kind):
    assert kind in WORDS.kinds(reply, ended=True)
    assert WORDS.score(reply, ended=True) < 0.5


@pytest.mark.parametrize("begun", ["The Eif", "It opened in 18", "It cost $2,", "It cost $2,50"])
def test_a_word_is_not_judged_while_it_may_become_one_of_the_sources(begun):
    assert WORDS.score(begun, ended=False) == 1
    assert WORDS.score(begun + " and", ended=False) < 0.5
    assert WORDS.score(begun, ended=True) < 0.5


def test_a_start_that_no_word_of_the_sources_has_is_judged_at_once():
    assert WORDS.score("It opened in 19", ended=False) < 0.5


def test_scripts_without_spaces_are_held_character_by_character():
    words = SourceWords("东京塔高三百米。")
    assert words.score("塔高三百米", ended=True) == 1 > words.score("塔高五百米", ended=True)


@given(st.text(), st.text(), st.booleans())
def test_any_text_gets_a_probability_and_the_same_features(sources, reply, ended):
    words = SourceWords(sources)
    assert 0 <= words.score(reply, ended) <= 1
    assert len(words.features(reply, ended)) == FEATURES
