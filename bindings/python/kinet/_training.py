import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ._commands import run
from ._errors import UsageError
from ._weights import locate

Setting = str | int | float | bool | os.PathLike[str] | tuple[int, int] | list[int] | list[str] | dict[str, str] | None


@dataclass(frozen=True)
class Progress:
    """The state of a run after a step."""

    step: int
    steps: int
    loss: float
    samples_per_second: float
    seconds_left: float


@dataclass(frozen=True)
class Run:
    """How a run ended. If it has not `finished`, `train(resume=run.folder)` continues it."""

    folder: Path
    step: int
    finished: bool

    @property
    def weights(self) -> Path:
        """Those with the best validation score, or the latest if nothing was validated."""
        best = self.folder / "best.safetensors"
        return best if best.exists() else self.folder / "weights.safetensors"


def flags_for(name: str, value: Setting) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None:
        return []
    if isinstance(value, dict):
        return [f"{flag}={key}={each}" for key, each in value.items()]
    if isinstance(value, bool):
        return [f"{flag}={str(value).lower()}"]
    if name == "weights" and isinstance(value, str):
        return [f"{flag}={locate(value)}"]
    if name == "gpus" and isinstance(value, tuple | list):
        return [f"{flag}={','.join(map(str, value))}{',' if len(value) == 1 else ''}"]
    if isinstance(value, tuple | list):
        separator = {"crop": "x", "input_size": "x", "data": "+", "val": "+"}.get(name, ",")
        return [f"{flag}={separator.join(map(str, value))}"]
    return [f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"]


def train(
    model: str | None = None, *, callback: Callable[[Progress], bool | None] | None = None, **settings: Setting
) -> Run:
    """Trains a model, as the command `kinet-train` does. Each of its flags is a keyword, such as `batch_size=4`.

    `callback` is called after each step. If it returns False or raises, or on Ctrl-C, the run saves and ends.
    """
    if settings.keys() & {"help", "help_all", "version"}:
        raise UsageError("train has no such setting. `kinet-train --help-all` lists those that it has.")

    def follow(output: IO[bytes], answers: IO[bytes]) -> bytes:
        going = True
        while (line := output.readline()).startswith(b"step "):
            step, steps, *numbers = line.split()[1:]
            if going and callback is not None:
                answer = callback(Progress(int(step), int(steps), *map(float, numbers)))
                going = answer is None or bool(answer)
            with suppress(BrokenPipeError):  # The run has failed, and its error follows.
                answers.write(b"go\n" if going else b"stop\n")
        return line + output.read()

    flags = [flag for name, value in {"model": model, **settings}.items() for flag in flags_for(name, value)]
    _, step, finished, folder = run("train", flags, follow).split(b" ", 3)
    return Run(Path(os.fsdecode(folder)), int(step), finished == b"1")
