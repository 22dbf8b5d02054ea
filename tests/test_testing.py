import subprocess
import sys

import pytest

from tests.revise.support import Literal
from troth.decide.policy import Policy
from troth.testing import assert_grounded

TOWER = "The tower opened in 1889."


def failure(*args, **options):
    with pytest.raises(AssertionError) as caught:
        assert_grounded(*args, **{"checker": "fast"} | options)
    return str(caught.value)


def test_a_grounded_answer_passes_and_gives_its_report():
    assert assert_grounded(TOWER, [TOWER], checker="fast").verdict == "supported"


def test_a_failure_shows_the_offending_words_and_the_evidence():
    message = failure("It opened in 1898.", TOWER)
    assert message.startswith("The answer is contradicted: 1898\n")
    assert "[[1898]]" in message and TOWER in message


@pytest.mark.parametrize(("answer", "sources"), [(TOWER, []), ("", TOWER), (TOWER, None)])
def test_what_cannot_be_checked_fails(answer, sources):
    assert "could not be checked" in failure(answer, sources)


def test_abstaining_passes_unless_it_is_ruled_out():
    assert_grounded("I don't know.", TOWER, checker="fast", min_trust=0.9)
    assert "asserts nothing" in failure("I don't know.", TOWER, allow_abstention=False)


def test_a_threshold_or_a_profile_can_ask_for_more():
    assert "0.900, is under 0.95" in failure(TOWER, TOWER, checker=Literal(), min_trust=0.95)
    assert "to review" in failure(TOWER, TOWER, checker=Literal(), profile=Policy(accept=0.95))


def test_escape_codes_and_markup_stay_text(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    message = failure("It opened in 1898 \x1b[2J [bold]wide[/bold].", TOWER)
    assert "\x1b" not in message and "bold" in message


@pytest.mark.slow
def test_pytest_points_at_the_users_own_line(tmp_path):
    (tmp_path / "test_bot.py").write_text(
        "from troth.testing import assert_grounded\n"
        f"def test_bot(): assert_grounded('It opened in 1898.', {TOWER!r}, checker='fast')\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "test_bot.py"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "[[1898]]" in ran.stdout and "testing.py" not in ran.stdout
