"""Times kinet beside its peers on the same weights and inputs, each in a process of its own, and prints a table.

A peer that is not installed, fails, or gives another result is named with the reason, and gets no figure.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
INFERENCE = {
    "ifrnet": "1280x720",
    "ifrnet-s": "1280x720",
    "rpknet": "1024x436",
    "neuflow": "1024x436",
    "neuflow2": "1024x436",
    "dla": "1280x384",
}
TRAINING = {"ifrnet": "6x224x224", "rpknet": "1x480x352", "neuflow": "2x512x384", "dla": "2x640x192"}
# Each column is the fastest of its ways to run, after the export that it needs.
PEERS = {
    "PyTorch": (None, ["torch", "torch-channels-last"]),
    "torch.compile": (None, ["torch-compile"]),
    "ONNX Runtime": ("export-onnx", ["onnxruntime"]),
    "OpenVINO": ("export-onnx", ["openvino"]),
    "ncnn": ("export-ncnn", ["ncnn"]),
}
Figures = dict[str, float]


def measure(command: list[str], timeout: float) -> Figures | str:
    try:
        done = subprocess.run(command, check=False, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return f"it took over {timeout:.0f} s"
    if done.returncode != 0:
        return (done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"])[-1][:200]
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures


def compare(model: str, shape: str, training: bool, options: argparse.Namespace, folder: str) -> bool:
    """Prints a row. False if a peer's result differs."""
    case = str(Path(folder, f"{model.replace('-', '_')}.safetensors"))
    shared = [f"--{name}={getattr(options, name)}" for name in ("device", "precision", "threads", "repeats")]
    shared += ["--train"] * training
    *batch, width, height = shape.split("x")
    work = [f"--model={model}", f"--size={width}x{height}", *(f"--batch-size={count}" for count in batch)]
    ours = measure([options.bench, *work, *shared, "--export", case], options.timeout)
    if isinstance(ours, str):
        raise SystemExit(ours)

    results: dict[str, Figures | str] = {}

    def run(peer: str) -> Figures | str:
        if peer not in results:
            command = [sys.executable, str(HERE / "peers.py"), peer, model, case, *shared]
            results[peer] = measure(command, options.timeout)
        return results[peer]

    cells, memory, agreed = [], "", True
    limit = 1e-3 if options.precision == "fp32" else 1e-1
    for title in options.peers:
        export, ways = PEERS[title]
        if training and export:
            cells.append("")
            continue
        outcomes = [run(export)] if export and isinstance(run(export), str) else list(map(run, ways))
        timed = [each for each in outcomes if not isinstance(each, str)]
        best = min(timed, key=lambda each: each["seconds"]) if timed else None
        if best is None or not best["error"] <= limit:
            why = outcomes[0] if best is None else f"its result differs by {best['error']:.1e}"
            print(f"{title}, {model}: {why}", file=sys.stderr)
            cells.append("differs" if best else "fails")
            agreed = agreed and (best is None or title != "PyTorch")
            continue
        cells.append(f"{best['seconds']:.3g} s, {best['seconds'] / ours['seconds']:.2f}x")
        memory = memory or f" of {best['resident_mb']:.0f}"
    title = f"`{model}`{' training step' * training}, {shape}"
    print(
        f"| {title} | {ours['seconds']:.3g} s | {' | '.join(cells)} | {ours['resident_mb']:.0f}{memory} |", flush=True
    )
    return agreed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(INFERENCE))
    parser.add_argument("--work", nargs="+", choices=["infer", "train"], default=["infer", "train"])
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), help="default: all that suit the device")
    parser.add_argument("--size", help="WxH, in place of the usual one")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each process")
    parser.add_argument("--bench", default=str(HERE.parent / "bin/bench"))
    options = parser.parse_args()
    on_cpu = [title for title in PEERS if title != "torch.compile"]
    options.peers = options.peers or (on_cpu if options.device == "cpu" else ["PyTorch", "torch.compile"])

    print(f"| work | kinet | {' | '.join(options.peers)} | kinet's memory of PyTorch's, MB |")
    print("|---" * (len(options.peers) + 3) + "|", flush=True)
    agreed = True
    for kind in options.work:
        shapes = TRAINING if kind == "train" else INFERENCE
        for model in options.models:
            if model in shapes or options.size:
                with tempfile.TemporaryDirectory() as folder:
                    agreed &= compare(model, options.size or shapes[model], kind == "train", options, folder)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
