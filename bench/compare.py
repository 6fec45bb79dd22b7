"""Times kinet's inference beside PyTorch's, each in a process of its own, and prints a table."""

import argparse
import importlib
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def peer(name: str) -> Any:  # noqa: ANN401
    """Ours for IFRNet. The flow models are PTLFlow's own."""
    module = importlib.import_module("ifrnet_torch" if name.startswith("ifrnet") else "ptlflow")
    return module.Ifrnet(name) if name.startswith("ifrnet") else module.get_model(name)


def time_torch(options: argparse.Namespace) -> dict[str, float]:
    import torch

    torch.set_num_threads(options.threads)
    torch.backends.cudnn.allow_tf32 = options.precision == "tf32"
    torch.backends.cudnn.benchmark = True
    layout = getattr(torch, options.layout)
    width, height = map(int, options.size.split("x"))
    name = options.models[0]
    model = peer(name).to(options.device).eval()
    for weight in model.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.contiguous(memory_format=layout)
    frames = [torch.rand(1, 3, height, width, device=options.device).contiguous(memory_format=layout) for _ in "ab"]
    inputs = frames if name.startswith("ifrnet") else [{"images": torch.stack(frames, dim=1)}]
    times = []
    with torch.inference_mode():
        for _ in range(options.repeats + 1):
            start = time.perf_counter()
            model(*inputs)
            if options.device != "cpu":
                torch.cuda.synchronize(options.device)
            times.append(time.perf_counter() - start)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return {"seconds": statistics.median(times[1:]), "resident_mb": resident}


def measure(command: list[str]) -> tuple[float, float]:
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    return figures["seconds"], figures["resident_mb"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["ifrnet-s", "ifrnet"])
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--bench", default=str(Path(__file__).resolve().parents[1] / "bin/bench"))
    parser.add_argument("--layout", help="time only PyTorch, in this memory format")
    options = parser.parse_args()
    if options.layout:
        print(json.dumps(time_torch(options)))
        return

    shared = [f"--{name}={getattr(options, name)}" for name in ("size", "device", "precision", "threads", "repeats")]
    print("| model | kinet | PyTorch | speed against PyTorch | kinet's memory | PyTorch's |\n|---|---|---|---|---|---|")
    for model in options.models:
        ours, our_memory = measure([options.bench, "--model", model, *shared])
        theirs, their_memory = min(
            measure([sys.executable, __file__, model, "--layout", layout, *shared])
            for layout in ("contiguous_format", "channels_last")
        )
        print(
            f"| `{model}` | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.2f}x "
            f"| {our_memory:.0f} MB | {their_memory:.0f} MB |"
        )


if __name__ == "__main__":
    main()
