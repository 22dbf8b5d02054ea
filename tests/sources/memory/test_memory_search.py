import csv
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.problems import EXAMPLES, problems
from troth.api.memory import Memory
from troth.errors import InputError
from troth.models.scripted import ScriptedModel
from troth.sources.memory import candidates, index, solver
from troth.sources.memory.equations import tree_of
from troth.sources.memory.reading import read_question
from troth.sources.memory.structure import Structure

OFFLINE = ("structure", "masked", "bm25", "random")


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    memory = Memory(tmp_path_factory.mktemp("sums"))
    memory.add(problems(48))
    return memory


@pytest.fixture
def fits(monkeypatch):
    """The size of the memory at each time that the default ranker learns."""
    sizes, fit = [], Structure.fit
    monkeypatch.setattr(Structure, "fit", lambda s, rows: sizes.append(len(rows)) or fit(s, rows))
    return sizes


def kind(hit):
    return hit.id.partition("-")[0]


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("A pond held 40 frogs. It lost 7 frogs. How many frogs remain?", "minus"),
        ("There are 9 crates. Every crate holds 6 melons. What is the total of melons?", "times"),
        ("Raj has 12 coins. He receives 5 more coins. How many coins now?", "plus"),
        ("A shop has 50 hats. It gives 8 hats away, then gets 20. How many does it have?", "both"),
    ],
)
def test_new_wording_finds_its_equation(sums, question, wanted):
    hits = sums.search(question)
    assert [kind(hit) for hit in hits] == [wanted] * 5
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_structure_is_learned_from_rationales_alone(tmp_path):
    memory = Memory(tmp_path)
    memory.add(
        {**row, "equations": None, "rationale": f"So {row['equations'][0]}."}
        for row in problems(24)
    )
    assert kind(memory.search("A pond held 40 frogs. It lost 7. How many remain?")[0]) == "minus"


def test_sql_is_found_by_its_clauses_and_not_its_tables(tmp_path):
    memory = Memory(tmp_path)
    memory.add(EXAMPLES / "sql-memory.csv")
    rows = list(csv.DictReader((EXAMPLES / "sql-questions.csv").read_text().splitlines()))
    right = {
        way: sum(kind(memory.search(r["question"], retrieval=way)[0]) == r["kind"] for r in rows)
        for way in ("structure", "bm25")
    }
    assert right["structure"] >= 15 > right["bm25"]


def test_a_procedure_is_found_by_the_words_that_decide_it(tmp_path):
    reset, refund = "Send a reset link, then unlock.", "Check the receipt, then pay it back."
    cases = [
        ("I forgot my password for the shop", reset),
        ("My password stopped working in the app", reset),
        ("I was charged twice in the shop", refund),
        ("The app charged me for a cancelled order", refund),
    ]
    memory = Memory(tmp_path)
    memory.add({"question": question, "rationale": steps} for question, steps in cases)
    assert {hit.rationale for hit in memory.search("I lost my password", examples=2)} == {reset}
    assert {hit.rationale for hit in memory.search("Why was I charged?", examples=2)} == {refund}


@pytest.mark.parametrize("way", OFFLINE)
def test_one_question_is_never_given_twice(tmp_path, way):
    rows = problems(3)
    memory = Memory(tmp_path)
    memory.add(rows + [{**r, "id": r["id"] + "b", "question": r["question"].upper()} for r in rows])
    asked = rows[0]["question"]
    assert len(memory.search(asked, retrieval=way)) == 3
    others = memory.search(asked, retrieval=way, exclude_same=True)
    assert sorted(map(kind, others)) == ["minus", "times"]


def test_the_question_itself_comes_first_in_its_confirmed_form(tmp_path):
    odd = {"question": problems(1, seed=5)[0]["question"]}
    memory = Memory(tmp_path)
    memory.add(problems(8))
    memory.add([odd | {"id": "guess", "equations": "1 + 1 = 2", "confirmed": False}])
    memory.add([odd | {"id": "known", "rationale": "A trick."}])
    assert memory.search(odd["question"])[0].id == "known"


@settings(max_examples=25)
@given(st.text(min_size=1).filter(str.strip) | st.from_regex(r"(\d{1,40} [a-z]{0,5} ){1,7}\?"))
def test_any_question_gets_five_finite_scores(sums, question):
    hits = sums.search(question)
    assert len({hit.id for hit in hits}) == 5 and np.isfinite([hit.score for hit in hits]).all()


@pytest.mark.parametrize("way", OFFLINE)
@pytest.mark.parametrize(
    "row", [{"question": "?", "answer": "."}, {"question": "猫", "answer": "猫"}]
)
def test_the_smallest_memory_can_be_searched(tmp_path, way, row):
    memory = Memory(tmp_path)
    memory.add([row])
    assert len(memory.search("!", retrieval=way)) == 1
    memory.forget(everything=True)
    assert memory.search("!", retrieval=way) == []


def test_a_reader_sees_new_entries_and_learns_again_only_after_growth(tmp_path, fits):
    reader, writer = Memory(tmp_path), Memory(tmp_path)
    writer.add(problems(12))
    reader.search("Hello")
    writer.add([{"id": "new", "question": "Who wrote Emma?", "answer": "Austen"}])
    assert reader.search("Who wrote Emma?")[0].id == "new"
    assert Memory(tmp_path).search("Who wrote Emma?") == reader.search("Who wrote Emma?")
    assert fits == [12]
    writer.add(problems(2, seed=1))
    reader.search("Hello")
    writer.forget("new")
    assert "new" not in [hit.id for hit in reader.search("Who wrote Emma?", examples=20)]
    assert fits == [12, 15, 14]


def test_many_new_entries_join_the_index_file(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_UNSAVED", 1)
    memory = Memory(tmp_path)
    memory.add(problems(30))
    memory.search("Hello", retrieval="bm25")
    memory.add({"id": word, "question": word, "answer": "1"} for word in ("otter", "heron"))
    assert memory.search("a heron", retrieval="bm25")[0].id == "heron"
    with np.load(tmp_path / "index" / "bm25.npz") as stored:
        assert len(stored["part.numbers"]) == 32


def test_a_damaged_index_is_built_again_once(tmp_path, fits):
    Memory(tmp_path).add(problems(8))
    before = Memory(tmp_path).search("Ida loses 3 of 9 kites")
    path = tmp_path / "index" / "structure.npz"
    path.write_bytes(path.read_bytes()[:1000])
    memory = pickle.loads(pickle.dumps(Memory(tmp_path)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(memory.search, ["Ida loses 3 of 9 kites"] * 4)) == [before] * 4
    assert fits == [8, 8]


def test_an_index_is_not_used_for_a_backup_that_grew_another_way(tmp_path):
    folder = tmp_path / "memory"
    Memory(folder).add(problems(4))
    shutil.copy(folder / "memory.db", tmp_path / "backup")
    for word in ("otter", "heron"):
        shutil.copy(tmp_path / "backup", folder / "memory.db")
        Memory(folder).add([{"id": word, "question": word, "answer": "1"}])
        assert Memory(folder).search(f"one {word}", retrieval="bm25")[0].id == word


def test_a_memory_whose_index_cannot_be_written_is_searched(tmp_path):
    Memory(tmp_path).add(problems(4))
    (tmp_path / "index").write_text("in the way")
    assert len(Memory(tmp_path).search("Ida has 3 kites")) == 4


def test_bracketing_does_not_change_roles():
    for template in ("((N-N)-N)", "(N-(N+N))"):
        roles, _ = candidates._structure(tree_of(template), (0, 1, 2))
        assert roles == {0: "+", 1: "-", 2: "-"}


def test_the_solver_gives_probabilities_and_prefers_a_division_that_comes_out_whole():
    def problem(a, b, sign):
        return read_question(f"Take {a} with {b}. What then?"), (sign, float(a), float(b))

    taught = [problem(a * 7, 7, "/") for a in range(2, 14)]
    model = solver.fit(taught + [problem(a * 7 + 3, 7, "*") for a in range(2, 14)])
    for a, wanted in ((45, "(N/N)"), (46, "(N*N)")):
        chances = solver.chances(model, problem(a, 5, "?")[0])
        assert chances.sum() == pytest.approx(1) and model["templates"][chances.argmax()] == wanted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examples": 0}, "from 1 to 100"),
        ({"retrieval": "best"}, "Choose from structure"),
        ({"retrieval": "obfuscated"}, "needs a model"),
    ],
)
def test_bad_options_are_refused(sums, options, message):
    with pytest.raises(InputError, match=message):
        sums.search("Hello", **options)


@pytest.mark.slow
def test_obfuscation_takes_an_embedding_off_the_topic(tmp_path):
    memory = Memory(tmp_path)
    memory.add(
        [
            {"id": "topic", "question": "Are penguins birds?", "answer": "Yes"},
            {"id": "form", "question": "Al had 9 pins and lost 4. How many now?", "answer": "5"},
        ]
    )
    question = "Penguins had 8 penguins and lost 3. How many penguins now?"
    model = ScriptedModel([{"names": [], "nouns": ["penguins"]}])
    assert memory.search(question, retrieval="embedding")[0].id == "topic"
    assert memory.search(question, retrieval="obfuscated", model=model)[0].id == "form"
