import json
import subprocess
import sys

import troth

HEAVY = {
    "torch",
    "transformers",
    "onnxruntime",
    "sklearn",
    "scipy",
    "polars",
    "openai",
    "matplotlib",
}


def loaded_by(code):
    script = f"{code}\nimport sys, json; print(json.dumps(list(sys.modules)))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(json.loads(ran.stdout))


def test_every_exported_name_loads():
    assert all(getattr(troth, name) for name in troth.__all__)


def test_the_command_starts_without_the_library():
    loaded = loaded_by("from troth.cli.app import build_app; build_app()")
    assert not loaded & (HEAVY | {"numpy", "pydantic"})


def test_a_fast_check_loads_nothing_heavy():
    assert not HEAVY & loaded_by(
        "import troth; troth.check('It is 5.', 'It is 6.', checker='fast')"
    )
