"""Runs one peer on a case that `bench --export` wrote. Only its own packages are imported, so its memory is its own.

It prints a line of JSON when it is ready, and waits for a line of input or for its end. Then it is timed, prints a
second line, and stays idle until its input ends.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import case_file
from runtime_peers import RUNTIMES

Work = Callable[[], Any]
GPU_WAKING_SECONDS = 0.1  # A GPU lowers its clocks while it waits.
GPU_TIMING_SECONDS = 0.5  # After this long, five repeats are enough.


def prepare(options: argparse.Namespace) -> tuple[Work, dict[str, Any]]:
    if runtime := RUNTIMES.get(options.way.split("-")[0]):
        work = runtime(options)
        return work, {"error": case_file.error(options.case, work())}
    prepared: tuple[Work, dict[str, Any]] = import_module("torch_peers").prepare(options)
    return prepared


def measure(work: Work, repeats: int, on_gpu: bool) -> dict[str, float]:
    awake = time.perf_counter() + GPU_WAKING_SECONDS
    while on_gpu and time.perf_counter() < awake:
        work()
    times: list[float] = []
    while len(times) < repeats and not (on_gpu and len(times) >= 5 and sum(times) > GPU_TIMING_SECONDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return {"seconds": statistics.median(times), "repeats": len(times), "resident_mb": round(resident)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", help="one of those that compare.py lists for its peers")
    parser.add_argument("model")
    parser.add_argument("case", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--train", action="store_true")
    options = parser.parse_args()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Libraries print there too.
    if options.way.startswith("export"):
        import_module("torch_peers").export(options)
        print("{}", file=answers)
        return

    work, facts = prepare(options)
    print(json.dumps(facts), file=answers)
    sys.stdin.readline()
    print(json.dumps(measure(work, options.repeats, options.device != "cpu")), file=answers)
    sys.stdin.read()


if __name__ == "__main__":
    main()
