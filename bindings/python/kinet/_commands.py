"""The program that holds kinet's commands."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Thread
from typing import IO

from . import _native
from ._errors import Error, UsageError

PACKAGE = Path(_native.__file__).parent  # In an editable install, the Python files lie elsewhere.
PROGRAM = PACKAGE / "bin" / "commands"


def become(command: str) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, [str(PROGRAM), f"kinet-{command}", *sys.argv[1:]])


# The entry points of kinet-train, kinet-infer and so on.
train, infer, evaluate, convert, doctor, bench = (
    partial(become, command) for command in ("train", "infer", "evaluate", "convert", "doctor", "bench")
)


def run(command: str, arguments: list[str], talk: Callable[[IO[bytes], IO[bytes]], bytes]) -> bytes:
    """Runs one of the program's commands, and returns what `talk` makes of its output and input.

    Its notices go to `sys.stderr`, and its error is raised. If `talk` raises, the command is asked to end, and the
    exception goes on once it has. A second one, such as another Ctrl-C, ends the command at once.
    """
    pipe = subprocess.PIPE
    mark = f"{command}: error: "
    error: list[str] = []

    def relay(lines: IO[bytes]) -> None:
        for line in map(os.fsdecode, lines):
            if error or line.startswith(mark):
                error.append(line.removeprefix(mark))
            else:
                sys.stderr.write(line)

    # In a session of its own, the command hears of a Ctrl-C only from here.
    with subprocess.Popen(
        [PROGRAM, command, *arguments], bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout and process.stderr
        listener = Thread(target=relay, args=[process.stderr])
        listener.start()
        try:
            try:
                output = talk(process.stdout, process.stdin)
            except BaseException:
                process.terminate()
                raise
            finally:
                process.stdin.close()
                process.wait()
        finally:
            process.kill()
            listener.join()
    if process.returncode not in (0, os.EX_TEMPFAIL):  # The second is a run that was stopped, and has saved.
        message = "".join(error).strip() or f"kinet's {command} process ended with status {process.returncode}."
        raise (UsageError if process.returncode == 2 else Error)(message)
    return output


def fetch(name: str) -> Path:
    """The file of weights that have a published name or an address. They are downloaded unless they are cached."""
    return Path(os.fsdecode(run("fetch", [name], lambda output, _: output.read())))
