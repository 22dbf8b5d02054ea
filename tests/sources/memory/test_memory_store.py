import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.problems import problems
from troth.api.memory import Memory
from troth.errors import InputError, SetupError
from troth.models.scripted import ScriptedModel
from troth.sources.memory.entries import Entry
from troth.sources.memory.store import Store

FIXTURE = Path(__file__).parents[2] / "fixtures" / "memory-1"

# Dies with pages of an unfinished transaction already in the file.
KILLED = """
import os, sys
from pathlib import Path
from troth.sources.memory.entries import Entry
from troth.sources.memory.store import Store
with Store(Path(sys.argv[1])).changing() as change:
    change._db.execute("PRAGMA cache_size = 1")
    change._db.execute("PRAGMA cache_spill = 1")
    change.remove(["plus-0-0"])
    for number in range(300):
        change.put(Entry(id=str(number), question="q" * 5000))
    os._exit(9)
"""


def test_format_1_still_opens(tmp_path):
    memory = Memory(shutil.copytree(FIXTURE, tmp_path / "memory"))
    assert [(one.id, one.answer, one.confirmed, one.model) for one in memory] == [
        ("sum", "5", True, None),
        ("sql", "SELECT count(*) FROM shops", True, None),
        ("learned", "42", False, "scripted"),
    ]
    assert memory.search("How many towns are there?")[0].id == "sql"
    again = memory.learn([{"question": "What is 6 times 7?"}], model=ScriptedModel([]), samples=2)
    assert again.skipped == 1


@pytest.mark.parametrize("before", [0, 4])
def test_a_killed_write_leaves_what_was_there(tmp_path, before):
    if before:
        Memory(tmp_path).add(problems(before))
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == 9
    assert (tmp_path / "memory.db-journal").stat().st_size > 0
    assert [one.id for one in Memory(tmp_path)] == [row["id"] for row in problems(before)]
    assert Memory(tmp_path).add(problems(5)).added == 5 - before


def test_it_is_read_in_the_middle_of_a_large_write(tmp_path):
    memory = Memory(tmp_path)
    memory.add(problems(4))
    with Store(tmp_path).changing() as change:
        for number in range(1100):
            change.put(Entry(id=str(number), question="q" * 4000, answer="1"))
        assert len(memory) == len(memory.search("kites", retrieval="bm25")) == 4
    assert len(memory) == len(list(memory)) == 1104


def test_writers_at_once_lose_nothing(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: Memory(tmp_path / "new").add(problems(5, seed)), range(8)))
    assert len(Memory(tmp_path / "new")) == len(list(Memory(tmp_path / "new"))) == 40


def test_what_is_forgotten_is_gone_from_the_disk(tmp_path):
    memory = Memory(tmp_path)
    memory.add([*problems(3), {"id": "x", "question": "Where is Quillfeather?", "answer": "Here"}])
    memory.search("Where?")
    assert b"Quillfeather" in (tmp_path / "memory.db").read_bytes()
    assert memory.forget("x") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["memory.db"]
    assert b"Quillfeather" not in (tmp_path / "memory.db").read_bytes()


def test_equal_entries_give_equal_contents_in_any_order(tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    Memory(one).add(problems(4))
    Memory(other).add(problems(5)[::-1])
    assert Store(one).state().contents != Store(other).state().contents
    Memory(other).forget("plus-0-4")
    assert Store(one).state().contents == Store(other).state().contents


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 2", "upgrade Troth"), ("application_id = 7", "another")],
)
def test_a_later_format_or_a_foreign_file_is_left_alone(tmp_path, pragma, message):
    Memory(tmp_path).add(problems(1))
    with closing(sqlite3.connect(tmp_path / "memory.db")) as db:
        db.execute(f"PRAGMA {pragma}")
    for use in (len, lambda memory: memory.add(problems(2))):
        with pytest.raises(InputError, match=message):
            use(Memory(tmp_path))


def test_other_folders_and_broken_files_are_named(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for place in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="something other than a memory"):
            Memory(place).add(problems(1))
    with pytest.raises(InputError, match="There is no memory"):
        Memory(tmp_path).search("Hello")
    (tmp_path / "memory.db").write_text("not a database" * 100)
    with pytest.raises(SetupError, match="Cannot use the memory"):
        Memory(tmp_path).search("Hello")
