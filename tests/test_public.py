"""What users' programs depend on. A line of public.txt is never removed."""

import pytest

from scripts import surface

HOW = "run `python scripts/surface.py --pin`"


@pytest.fixture(scope="module")
def lines():
    return set(surface.PINNED.read_text("utf-8").splitlines()), surface.surface()


def test_every_released_name_flag_and_route_still_exists(lines):
    pinned, now = lines
    assert sorted(pinned - now) == []


def test_nothing_becomes_public_by_accident(lines):
    pinned, now = lines
    assert sorted(now - pinned) == [], HOW


def test_the_reference_is_up_to_date():
    assert surface.REFERENCE.read_text("utf-8") == surface.reference(), HOW


@pytest.mark.parametrize("name", [name for name, _ in surface.commands()])
def test_help_has_an_example(cli, name):
    ran = cli(*name.split()[1:], "--help")
    assert ran.status == 0 and name in ran.out.partition("Example")[2]
