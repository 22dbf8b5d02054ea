"""Checkpoints for a transformers `Trainer` that hold no pickle, and still resume exactly.

The trainer saves the adapter and its own state as safetensors and JSON. This adds the optimiser's.
"""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from transformers import TrainerCallback

from troth.io.atomic import replacing

SECONDS = 60.0  # of training that an interruption may lose, beside the step under way
_OPTIMISER = "optimiser.safetensors"  # written last, so it marks a whole checkpoint


def latest(folder: Path) -> Path | None:
    whole = (path.parent for path in folder.glob(f"checkpoint-*/{_OPTIMISER}"))
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


class Checkpoints(TrainerCallback):  # type: ignore[misc]
    """Goes with `save_only_model=True` and `save_strategy="no"`."""

    def __init__(self, folder: Path, advance: Callable[[], None]) -> None:
        self._folder, self._advance = folder, advance
        self._saved = time.monotonic()

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if (checkpoint := latest(self._folder)) is None:
            return
        optimiser, schedule = given["optimizer"], given["lr_scheduler"]
        saved = optimiser.state_dict()
        for name, tensor in load_file(checkpoint / _OPTIMISER).items():
            number, _, kind = name.partition(".")
            saved["state"].setdefault(int(number), {})[kind] = tensor
        optimiser.load_state_dict(saved)
        schedule.last_epoch = state.global_step
        for group, factor in zip(optimiser.param_groups, schedule.lr_lambdas, strict=True):
            group["lr"] = args.learning_rate * factor(state.global_step)
        for _ in range(state.global_step):
            self._advance()

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        control.should_save = time.monotonic() - self._saved >= SECONDS
        self._advance()

    def on_save(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        checkpoint = self._folder / f"checkpoint-{state.global_step}"
        (checkpoint / "training_args.bin").unlink(missing_ok=True)
        tensors = {
            f"{number}.{kind}": tensor
            for number, kept in given["optimizer"].state_dict()["state"].items()
            for kind, tensor in kept.items()
        }
        with replacing(checkpoint / _OPTIMISER) as draft:
            save_file(tensors, draft)
        for older in set(self._folder.glob("checkpoint-*")) - {checkpoint}:
            shutil.rmtree(older)
        self._saved = time.monotonic()
