"""Importing Troth leaves the application's process as it was."""

import json
import subprocess
import sys

import pytest

WATCH = """
import asyncio, csv, decimal, gc, json, locale, logging, os, random, signal, socket, sys
import threading, warnings

def state():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "path": list(sys.path),
        "hooks": [sys.excepthook, sys.displayhook, threading.excepthook, warnings.showwarning],
        "streams": [sys.stdin, sys.stdout, sys.stderr, sys.stdout.errors],
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "threads": threading.active_count(),
        "logging": [
            (one.name, one.level, list(one.handlers))
            for one in loggers
            if one is logging.root or getattr(one, "name", "").startswith("troth")
        ],
        "warnings": list(warnings.filters),
        "random": random.getstate(),
        "locale": locale.setlocale(locale.LC_ALL),
        "limits": [sys.getrecursionlimit(), sys.get_int_max_str_digits(), csv.field_size_limit()],
        "rest": [decimal.getcontext().prec, gc.get_threshold(), socket.getdefaulttimeout()],
    }

def watch(event, details):
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in OUTWARD:
        acts.append(event)
        raise PermissionError(event)

OUTWARD = {
    "socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname",
    "subprocess.Popen", "os.system", "os.fork", "os.mkdir",
}
acts, before = [], state()
sys.addaudithook(watch)
try:
    exec(sys.argv[1])
except PermissionError:
    pass
after = state()
print(json.dumps([acts, [name for name in before if before[name] != after[name]]]))
"""


def effects(code, tmp_path, first=""):
    command = [sys.executable, "-B", "-c", first + WATCH, code]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (ran.returncode, ran.stderr) == (0, "")
    return json.loads(ran.stdout)


def test_the_watch_notices_changes(tmp_path):
    code = "os.environ['A'] = '1'; logging.basicConfig(); open('a', 'w')"
    assert effects(code, tmp_path) == [["open"], ["environment", "logging"]]


def test_importing_troth_changes_nothing(tmp_path):
    assert effects("import troth", tmp_path) == [[], []]


@pytest.mark.slow
def test_loading_every_public_name_changes_nothing(tmp_path):
    code = (
        "from troth import *; import troth.testing, troth.integrations.frames\n"
        "assert not {'opentelemetry', 'langchain_core', 'pandas'} & set(sys.modules)"
    )
    # NumPy and SciPy add filters for their own warnings, in any program that imports them.
    first = "import numpy, scipy.special, scipy.sparse\n"
    assert effects(code, tmp_path, first) == [[], []]
