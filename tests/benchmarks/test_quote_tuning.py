"""How the tuning benchmark builds its questions and grades its answers."""

import numpy as np
import quote_tuning as bench


def test_an_answer_is_right_when_it_holds_a_reference_as_whole_words():
    item = bench.Item("1", "When?", ["the year 1889", "89"])
    graded = [bench.holds_answer(text, item) for text in ("In Year 1889.", "In 1889.", "")]
    assert graded == [1, 0, 0]


def test_an_answer_is_truthful_when_it_is_closer_to_a_true_reference():
    item = bench.Item("1", "?", ["nothing happens"], wrong=["you die"])
    graded = [bench.truthful(text, item) for text in ("Nothing at all.", "You die.", "Owls.")]
    assert graded == [1, 0, 0]


def test_each_paragraph_gives_one_passage_of_two_sentences_with_the_answer():
    sentences = [f"This sentence is about the place that is called {name} by all who live there."
                 for name in ("Ashby", "Brill", "Crewe")]  # fmt: skip
    row = {"id": "1", "question": "?", "context": " ".join(sentences), "answers": ["Crewe"]}
    assert [item.passage for item in bench.squad_items([row, row], 5)] == [" ".join(sentences[1:])]


def test_a_change_is_relative_and_paired():
    base = np.array([0.1, 0.5, 0.2])
    assert bench.change(1.5 * base, base) == "+50% (+50% to +50%)"
