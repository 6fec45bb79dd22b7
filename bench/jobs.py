#!/usr/bin/env python3
"""Times whole jobs on the CPU with two threads, through each interface, and prints each beside its floor.

    make test && bench/jobs.py clip.mp4

A job's floor is its network, warm and alone, plus its codecs. That of a format is a peer's time. Each job is a process
of its own, so a pair is also the first result from a cold start.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-y")
ON_CPU = ("--device=cpu", "--threads=2")
PYTHON_JOBS = (sys.executable, ROOT / "bench/python_jobs.py")
MODELS = {"interpolation": "ifrnet-s", "flow": "rpknet", "tracking": "dla"}
PARTS = ("pair", "folder", "video", "evaluate", "train", "formats", "minterpolate")
Command = Sequence[object]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def run(*words: object) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        child = subprocess.Popen([str(word) for word in words], stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if child.returncode != 0:
            sys.exit(f"{' '.join(map(str, words))} failed:\n{output.read()}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1.024e-3, output.read())


def command(name: str, *words: object) -> Command:
    return (ROOT / "bin" / name, *words, *ON_CPU)


def network(model: str, size: str, *flags: object) -> float:
    """The seconds of one warm call."""
    timed = run(*command("bench", f"--model={model}", f"--size={size}", *flags))
    return float(json.loads(timed.output.splitlines()[-1])["seconds"])


class Footage:
    """The first frames of the clip at one size, as each kind of input."""

    def __init__(self, clip: str, size: str, frames: int, folder: Path) -> None:
        self.size, self.frames, self.folder = size, frames, folder
        self.video, self.pictures = folder / "clip.mkv", folder / "pictures"
        self.pictures.mkdir(parents=True)
        shape = ("-an", "-vf", f"scale={size},settb=1/25,setpts=N", "-r", 25, "-frames:v", frames)
        run(*FFMPEG, "-stream_loop", -1, "-i", f"file:{clip}", *shape, self.pictures / "%06d.png")
        even = "crop=trunc(iw/2)*2:trunc(ih/2)*2"
        run(*FFMPEG, "-i", self.pictures / "%06d.png", "-vf", even, "-pix_fmt", "yuv420p", "-crf", 14, self.video)
        self.names = sorted(self.pictures.iterdir())

    def __str__(self) -> str:
        return f"{self.frames} of {self.size}"

    @cached_property
    def flow(self) -> Path:
        run(*command("infer", *self.names[:2], "--model=neuflow", "-o", self.folder / "flow.flo"))
        return self.folder / "flow.flo"

    @cached_property
    def formats(self) -> dict[str, list[float]]:
        """kinet's seconds, and maybe a peer's."""
        return dict(json.loads(run(*PYTHON_JOBS, "formats", self.names[0], self.flow, self.folder).output))

    def codec(self, work: str) -> float:
        return self.formats[work][0]

    def data_set(self, task: str) -> Path:
        """Its labels are made up, since only the time counts."""
        folder = self.folder / task
        if task == "interpolation" or folder.exists():
            return self.pictures if task == "interpolation" else folder
        if task == "tracking":
            shutil.copytree(self.pictures, folder / "street/img1")
            (folder / "street/gt").mkdir()
            rows = (f"{i + 1},{k},{30 * k + i},60,24,70,1,1,1\n" for i in range(self.frames) for k in range(1, 9))
            (folder / "street/gt/gt.txt").write_text("".join(rows))
            return folder
        folder.mkdir()
        for i in range(1, self.frames):
            for name, source in (("img1.png", self.names[i - 1]), ("img2.png", self.names[i]), ("flow.flo", self.flow)):
                (folder / f"{i:05}_{name}").hardlink_to(source)
        return folder


class Table:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.out = options, folder, folder / "out"
        print("| Job | Input | Floor | Command | C++ | C | Python |\n|---|---|---|---|---|---|---|")

    def weights(self, task: str) -> Path:
        """kinet has none for tracking, so those come from one step of training."""
        tracker = self.folder / "tracker"
        if task != "tracking":
            return ROOT / "weights" / f"{MODELS[task]}.safetensors"
        if not tracker.exists():
            run(*command("train", "--model=dla", "--steps=1", "--val=none", "--out", tracker))
        return tracker

    def flags(self, task: str) -> Command:
        return ("--weights", self.weights(task), *["--input-size=frame"] * (task == "tracking"))

    def time(self, words: Command) -> Cost:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        return run(*words)

    def add(self, job: str, given: object, floor: Callable[[], float], commands: Sequence[Command]) -> None:
        """The floor and the jobs take turns, and the least time of each counts."""
        rounds = [([self.time(words) for words in commands], floor()) for _ in range(self.options.repeats)]
        least = min(seconds for _, seconds in rounds)
        costs = [min(each) for each in zip(*(jobs for jobs, _ in rounds), strict=True)]
        self.row(job, given, f"{least:.2f} s", *(f"{c.seconds / least:.2f}x, {c.megabytes:.0f} MB" for c in costs))

    def row(self, *cells: object) -> None:
        print("|", " | ".join(map(str, [*cells, *[""] * (7 - len(cells))])), "|", flush=True)

    def inference(self, task: str, footage: Footage, frames: int) -> float:
        width, height = (-(-int(side) // 32) * 32 for side in footage.size.split("x"))
        size = f"{width}x{height}" if task == "tracking" else footage.size
        return (frames - (task != "tracking")) * network(MODELS[task], size)

    def pictures(self, task: str, footage: Footage, frames: int) -> None:
        names = footage.names[:frames]
        result = {"interpolation": "a.png", "flow": "a.flo", "tracking": "a.txt"}[task]
        given = names if frames == 2 else [footage.pictures, *["--factor=2"] * (task == "interpolation")]
        output = self.out / (result if frames == 2 or task == "tracking" else "made")
        written = {"interpolation": 1 if frames == 2 else 2 * frames, "flow": frames - 1, "tracking": 0}[task]
        codecs = frames * footage.codec("read png") + written * footage.codec(
            f"write {'flo' if task == 'flow' else 'png'}"
        )
        doors: list[Command] = [(self.options.jobs, "c++"), (self.options.jobs, "c"), PYTHON_JOBS]
        commands = [command("infer", *given, *self.flags(task), "-o", output)]
        commands += [(*door, task, self.weights(task), self.out, *names) for door in doors]
        job = f"{task}, {'a pair' if frames == 2 else 'a folder'}"
        self.add(job, f"{frames} of {footage.size}", lambda: self.inference(task, footage, frames) + codecs, commands)

    def video(self, task: str, footage: Footage) -> None:
        made, raw = self.out / "made.mp4", self.out / "raw.y4m"

        def floor() -> float:
            run(*FFMPEG, "-i", made, raw)
            codecs = run(*FFMPEG, "-i", footage.video, "-f", "null", "-"), run(*FFMPEG, "-i", raw, "-crf", 17, made)
            return self.inference(task, footage, footage.frames) + sum(each.seconds for each in codecs)

        self.add(f"{task}, a video", footage, floor, [command("infer", footage.video, *self.flags(task), "-o", made)])

    def evaluate(self, task: str, footage: Footage) -> None:
        words = command("evaluate", *self.flags(task), "--data", footage.data_set(task), "--csv", self.out / "each.csv")

        def floor() -> float:
            rows = len((self.out / "each.csv").read_text().splitlines()) - 1
            samples = footage.frames if task == "tracking" else rows
            reads = {"interpolation": 3, "flow": 2, "tracking": 1}[task] * footage.codec("read png")
            return self.inference(task, footage, samples + (task != "tracking")) + samples * reads

        self.add(f"{task}, evaluation", footage, floor, [words])

    def train(self, task: str, footage: Footage, steps: int) -> None:
        """It validates and saves twice. The floor is its steps, and twice `evaluate`."""
        data, batch, crop = footage.data_set(task), "--batch-size=2", "288x160"
        flags = (f"--steps={steps}", f"--val-every={steps // 2}", f"--save-every={steps // 2}", f"--crop={crop}", batch)
        words = command(
            "train", "--weights", self.weights(task), "--data", data, "--val", data, *flags, "--out", self.out
        )

        def floor() -> float:
            validation = run(*command("evaluate", "--weights", self.out, "--data", data)).seconds
            return steps * network(MODELS[task], crop, "--train", batch) + 2 * validation

        self.add(f"{task}, training", f"{steps} steps of 2x{crop}", floor, [words])

    def formats(self, footage: Footage) -> None:
        for work, (ours, *peer) in footage.formats.items():
            cells = (f"{1000 * peer[0]:.1f} ms", f"{ours / peer[0]:.2f}x") if peer else ("", f"{1000 * ours:.1f} ms")
            self.row(work, footage.size, cells[0], "", "", "", cells[1])

    def minterpolate(self, footage: Footage) -> None:
        """These are CPU times, and both encode alike. video_quality.py has the scores."""
        made = self.out / "made.mp4"
        ours = command("infer", footage.video, "--preset=fast", "-o", made)
        peer = (*FFMPEG, "-i", footage.video, "-vf", "minterpolate=fps=50", "-crf", 17, "-preset", "veryfast", made)
        rounds = [(self.time(ours), self.time(peer)) for _ in range(self.options.repeats)]
        own, other = (min(each, key=lambda cost: cost.cpu_seconds) for each in zip(*rounds, strict=True))
        ratio = f"{own.cpu_seconds / other.cpu_seconds:.2f}x, {own.megabytes:.0f} MB"
        self.row("the fast preset, over minterpolate", footage, f"{other.cpu_seconds:.1f} s of CPU", ratio)


def fill(table: Table, options: argparse.Namespace, folder: Path) -> None:
    def footage(name: str, size: str, frames: int) -> Footage:
        return Footage(options.clip, size, frames, folder / name)

    small, large = (
        footage("small", options.sizes[0], options.frames),
        footage("large", options.sizes[1], options.frames),
    )
    long = footage("long", options.sizes[0], 10 * options.frames)
    for task in options.tasks:
        for each in (small, large) if "pair" in options.parts and task != "tracking" else ():
            table.pictures(task, each, 2)
        for each in (small, large, long) if "folder" in options.parts else ():
            table.pictures(task, each, each.frames)
        for each in (small, large, long) if "video" in options.parts else ():
            table.video(task, each)
        for each in (small, large, long) if "evaluate" in options.parts else ():
            table.evaluate(task, each)
        for steps in (options.frames, 10 * options.frames) if "train" in options.parts else ():
            table.train(task, small, steps)
    for each in (small, large) if "formats" in options.parts else ():
        table.formats(each)
    if "minterpolate" in options.parts:
        table.minterpolate(footage("full", "1920x1080", 5 * options.frames))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("clip")
    add("--tasks", nargs="*", choices=list(MODELS), default=list(MODELS))
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--sizes", nargs=2, default=["421x237", "1331x749"], help="a small one, and one with ten times the pixels")
    add("--frames", type=int, default=8, help="of a folder or video. The long one has ten times as many (default: 8)")
    add("--repeats", type=int, default=2)
    add("--jobs", default=ROOT / "build/tests/programs/bench_jobs", help="the program of jobs.cpp")
    options = parser.parse_args()
    if options.frames < 4 or options.repeats < 1:
        parser.error("--frames must be 4 or more, and --repeats 1 or more")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "build/python"), os.getenv("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as folder:
        fill(Table(options, Path(folder)), options, Path(folder))


if __name__ == "__main__":
    main()
