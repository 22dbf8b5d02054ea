"""Runs the examples in the README and the docs, each page in a folder of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run.*-->\n+)?^```(python|console)\n((?s:.*?))^```", re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


def examples(page):
    return [(kind, code) for skip, kind, code in BLOCK.findall(page.read_text()) if not skip]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "__main__"}
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, name(page), "exec"), names)
            continue
        for command in re.findall(r"^\$ (troth .*)", code.replace("\\\n", ""), re.MULTILINE):
            ran = subprocess.run(command, shell=True, capture_output=True, text=True)
            assert ran.returncode in (0, 1) and "Traceback" not in ran.stderr, (command, ran.stderr)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
