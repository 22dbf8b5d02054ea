import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

from troth.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100)
settings.load_profile("seeded")


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command in this process: `cli("check", path, "--json")`."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Ran(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def program():
    """Finds a program on PATH. Without it the test skips, except in CI, where it fails."""

    def find(name):
        if path := shutil.which(name):
            return path
        stop = pytest.fail if os.environ.get("TROTH_TEST_NO_SKIPS") else pytest.skip
        stop(f"{name} is not on PATH")

    return find
