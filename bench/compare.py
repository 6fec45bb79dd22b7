"""Times kinet beside its peers on the same weights and inputs, each in a process of its own, and prints a table.

A peer that is not installed is skipped. One that fails, is too slow or gives another result makes the exit status 1.
"""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from processes import Answer, locked, started
from results import Case, Results

HERE = Path(__file__).resolve().parent
SHAPES = {
    "infer": {
        "ifrnet": "1280x720",
        "ifrnet-s": "1280x720",
        "rpknet": "1024x436",
        "neuflow": "1024x436",
        "neuflow2": "1024x436",
        "dla": "1280x384",
    },
    "train": {
        "ifrnet": "6x224x224",
        "rpknet": "1x480x352",
        "neuflow": "2x512x384",
        "neuflow2": "2x512x384",
        "dla": "2x640x192",
    },
}
PRECISIONS = ["fp32", "tf32", "fp16", "bf16"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Peer:
    """A column of the table, which shows the fastest of its ways to run."""

    ways: tuple[str, ...]
    packages: tuple[str, ...] = ()  # Besides PyTorch and NumPy.
    export: str | None = None
    trains: bool = True
    compiles: bool = False
    usual: bool = True
    rounds: bool = False  # On the CPU: it may compute in 16 bits.
    needs_bf16: bool = False
    models: tuple[str, ...] = ()  # If it cannot run them all.

    def takes(self, case: Case) -> bool:
        """PTLFlow's loss for NeuFlow v2 fails."""
        broken = "ptlflow" in self.packages and (case.model, case.work) == ("neuflow2", "train")
        return (self.trains or case.work == "infer") and case.model in (self.models or [case.model]) and not broken

    def ways_for(self, case: Case) -> list[str]:
        """Only DLA has deformable convolutions, which are torchvision's or are made of `grid_sample`."""
        return [way for way in self.ways if "sampled" not in way or case.model == "dla"]


OPENVINO = Peer(("openvino",), ("onnx", "openvino"), "export-onnx", trains=False)
NCNN = Peer(("ncnn",), ("ncnn", "pnnx"), "export-ncnn", trains=False, models=("ifrnet", "ifrnet-s", "ifrnet-l"))
CPU_PEERS = {
    "PyTorch": Peer(("eager", "eager-channels-last", "eager-sampled")),
    "PTLFlow": Peer(("ptlflow", "ptlflow-channels-last"), ("ptlflow",), models=("rpknet", "neuflow", "neuflow2")),
    "torch.compile": Peer(("compile",), ("torch._dynamo",), trains=False, compiles=True),
    "ONNX Runtime": Peer(("onnxruntime",), ("onnx", "onnxruntime"), "export-onnx", trains=False),
    "OpenVINO": OPENVINO,
    "ncnn": NCNN,
    "PyTorch bf16": Peer(("autocast", "sampled-autocast"), rounds=True, needs_bf16=True),
    "torch.compile bf16": Peer(
        ("compile-autocast",), ("torch._dynamo",), trains=False, compiles=True, rounds=True, needs_bf16=True
    ),
    "OpenVINO default": replace(OPENVINO, ways=("openvino-default",), rounds=True),
    "ncnn 16-bit": replace(NCNN, ways=("ncnn-default", "ncnn-bf16"), rounds=True),
}
GPU_PEERS = {
    "PyTorch": Peer(("eager",)),
    "PyTorch-half": Peer(("half", "half-channels-last")),
    "torch.compile": Peer(("compile",), ("triton",), compiles=True),
    "max-autotune": Peer(("max-autotune",), ("triton",), compiles=True, usual=False),
    "TensorRT": Peer(("tensorrt",), ("onnx", "tensorrt"), trains=False, compiles=True),
}


def has_bf16() -> bool:
    return not {"avx512_bf16", "bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def obstacle(peer: Peer) -> str | None:
    if peer.needs_bf16 and not has_bf16():
        return "the processor has no bfloat16 instructions"
    missing = (name for name in ("numpy", "torch", *peer.packages) if find_spec(name) is None)
    return next((f"{name} is not installed" for name in missing), None)


class Comparison:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.results = Results(options.device, options.json)
        self.deadline = time.monotonic() + options.deadline

    def waves(self, items: list[Item]) -> Iterator[list[Item]]:
        for start in range(0, len(items), self.options.jobs):
            yield items[start : start + self.options.jobs]

    def file(self, case: Case) -> str:
        return str(self.folder / f"{case.model.replace('-', '_')}_{case.work}.safetensors")

    def flags(self, case: Case, device: str, repeats: int) -> list[str]:
        flags = [f"--device={device}", f"--threads={self.options.threads}", f"--repeats={repeats}"]
        return flags + ["--train"] * (case.work == "train")

    def bench(self, case: Case, device: str, precision: str, repeats: int) -> list[str]:
        *batch, width, height = case.shape.split("x")
        work = [f"--model={case.model}", f"--size={width}x{height}", *(f"--batch-size={count}" for count in batch)]
        return [*self.options.bench, *work, f"--precision={precision}", *self.flags(case, device, repeats)]

    def peer(self, case: Case, way: str) -> list[str]:
        flags = self.flags(case, self.options.device, self.options.repeats)
        return [sys.executable, str(HERE / "peers.py"), way, case.model, self.file(case), *flags]

    def run(self, commands: list[list[str]], timed: bool) -> list[Answer]:
        answers = []
        for wave in self.waves(commands):
            with locked(self.options.lock, exclusive=timed), started(wave) as processes:
                answers += [each.answer(each.started + self.options.timeout, "not finished") for each in processes]
        return answers

    def time_kinet(self, case: Case, precision: str) -> None:
        command = self.bench(case, self.options.device, precision, self.options.repeats)
        rounds = precision != "fp32"
        command.append("--error" if rounds or self.options.device != "cpu" else "--peak")
        self.results.add(case, f"kinet {precision}", self.run([command], timed=True)[0], rounds)

    def export(self, wanted: list[tuple[Case, str]], peers: dict[str, Peer]) -> list[tuple[Case, str]]:
        """Writes the files that the peers read, and returns the pairs of case and peer that have theirs."""
        cases = list(dict.fromkeys(case for case, _ in wanted))
        commands = [[*self.bench(case, "cpu", "fp32", 1), "--export", self.file(case)] for case in cases]
        written = dict(zip(cases, self.run(commands, timed=False), strict=True))
        needs = [(case, peers[title].export) for case, title in wanted if "status" not in written[case]]
        exports = [(case, way) for case, way in dict.fromkeys(needs) if way]
        answers = self.run([self.peer(case, way) for case, way in exports], timed=False)
        converted = dict(zip(exports, answers, strict=True))
        ready = []
        for case, title in wanted:
            answer = converted.get((case, peers[title].export or ""), written[case])
            if "status" in answer:
                self.results.add(case, title, answer)
            else:
                ready.append((case, title))
        return ready

    def time_wave(self, wave: list[tuple[Case, str, str]], peers: dict[str, Peer]) -> None:
        """All start, compile and warm up at once. Then each is timed while the others are idle."""
        # Each would otherwise start a compiler for every core, and let cuDNN's trials take all the GPU's memory.
        workers = max(4, len(os.sched_getaffinity(0)) // len(wave))
        shares = {"TORCHINDUCTOR_COMPILE_THREADS": str(workers), "CUDNN_CONV_WSCAP_DBG": "1024"}
        environment = {**shares, **os.environ} if len(wave) > 1 else None
        commands = (self.peer(case, way) for case, _, way in wave)
        with locked(self.options.lock, exclusive=False) as make_exclusive, started(commands, environment) as processes:
            until = min(time.monotonic() + self.options.timeout, self.deadline)
            facts = [process.answer(until, "still compiling or warming up") for process in processes]
            make_exclusive()
            for (case, title, way), process, known in zip(wave, processes, facts, strict=True):
                if known.get("captured") is False:
                    process.show_errors()
                if "status" not in known:
                    process.proceed()
                    known |= process.answer(time.monotonic() + self.options.timeout, "not finished")
                self.results.add(case, title, {"way": way, **known}, peers[title].rounds)

    def time_peers(self, cases: list[Case], peers: dict[str, Peer]) -> None:
        wanted = []
        for title, peer in peers.items():
            reason = obstacle(peer)
            for case in filter(peer.takes, cases):
                if reason:
                    self.results.add(case, title, {"status": "skipped", "detail": reason})
                else:
                    wanted.append((case, title))
        ready = self.export(wanted, peers)
        ways = [(case, title, way) for case, title in ready for way in peers[title].ways_for(case)]
        # The quick ones go first and by themselves, so that a run that is cut off has their results.
        for compiles in (False, True):
            for wave in self.waves([each for each in ways if peers[each[1]].compiles == compiles]):
                self.time_wave(wave, peers)


def parse() -> tuple[argparse.Namespace, dict[str, Peer]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=list(SHAPES["infer"]))
    add("--work", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    add("--peers", nargs="*", choices=list(GPU_PEERS | CPU_PEERS), help="default: the usual ones for the device")
    add("--size", help="WxH or NxWxH, in place of the usual one")
    add("--device", default="cpu")
    add("--precision", choices=PRECISIONS, help="kinet's, for the ratios (on a GPU: fp16, and bf16 for training)")
    add(
        "--other-precisions",
        nargs="*",
        choices=PRECISIONS,
        help="kinet is timed in these last (default: all that the device has)",
    )
    add("--threads", type=int, default=2)
    add("--repeats", type=int, help="default: 3, or 50 on a GPU")
    add("--jobs", type=int, default=1, help="processes that start, compile and warm up at once")
    add("--timeout", type=float, default=600, help="seconds for each process")
    add("--deadline", type=float, default=math.inf, help="end the peers that are not ready this long after the start")
    add("--json", type=Path, help="a file that is rewritten after each result")
    add("--lock", type=Path, default=Path(tempfile.gettempdir(), f"kinet-compare-{os.getuid()}.lock"))
    add("--bench", nargs="+", default=[str(HERE.parent / "bin/bench")], help="the command, such as: raft bench")
    options = parser.parse_args()

    if not options.device.startswith(("cpu", "cuda")):
        parser.error("--device must be cpu, cuda or cuda:N")
    on_gpu = options.device != "cpu"
    known = GPU_PEERS if on_gpu else CPU_PEERS
    titles = [title for title in known if known[title].usual] if options.peers is None else options.peers
    if not set(titles) <= set(known):
        parser.error(f"the peers on {options.device} are {', '.join(known)}")
    if options.repeats is None:
        options.repeats = 50 if on_gpu else 3
    if options.other_precisions is None:
        options.other_precisions = PRECISIONS if on_gpu else ["bf16"] * has_bf16()
    if options.jobs < 1 or options.repeats < 1:
        parser.error("--jobs and --repeats must be 1 or more")
    if not os.access(options.bench[0], os.X_OK):
        parser.error(f"there is no program {options.bench[0]}. Run make, or give --bench")
    for model in options.models:
        if not options.size and not any(model in SHAPES[work] for work in SHAPES):
            parser.error(f"{model} has no usual size. Give --size")
    return options, {title: known[title] for title in titles}


def main() -> int:
    options, peers = parse()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the children are ended, and the table is printed.
    usual = {"infer": "fp32", "train": "fp32"} if options.device == "cpu" else {"infer": "fp16", "train": "bf16"}
    cases = [
        Case(model, work, options.size or SHAPES[work][model], options.precision or usual[work])
        for work in options.work
        for model in options.models
        if options.size or model in SHAPES[work]
    ]
    timed = {case.precision for case in cases} | set(options.other_precisions)
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(options, Path(folder))
        try:
            for case in cases:
                comparison.time_kinet(case, case.precision)
            comparison.time_peers(cases, peers)
            for precision in options.other_precisions:
                for case in (case for case in cases if case.precision != precision):
                    comparison.time_kinet(case, precision)
        finally:
            print(comparison.results.table(cases, [*(f"kinet {each}" for each in PRECISIONS if each in timed), *peers]))
    return 1 if comparison.results.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
