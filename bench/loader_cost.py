#!/usr/bin/env python3
"""Measures the host's CPU time for each training sample that a GPU gets, on mock sets in the real formats and sizes.

bench/loader_cost.py clip.mp4 build/emulated/bin/train

The frames come from the clip, by ffmpeg. The emulated GPU computes nothing, so the difference between a long run and a
short one is the loader's time, with the trainer's own for each step.
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

SAMPLES = 96


def frames_of(clip: str, folder: Path, size: str) -> list[Path]:
    folder.mkdir()
    options = ["-frames:v", str(SAMPLES + 2), "-s", size, "-pred", "mixed"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", clip, *options, folder / "%04d.png"], check=True
    )
    return sorted(folder.iterdir())


def put(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)


def random_flow(height: int, width: int, channels: int) -> bytes:
    flow = np.random.default_rng().normal(0, 5, (height, width, channels)).astype("<f4")
    flow[..., 2:] = 0
    return flow.tobytes()


def make_vimeo(clip: str, root: Path) -> None:
    frames = frames_of(clip, root.with_name("small"), "448x256")
    names = [f"00001/{i:04}" for i in range(SAMPLES)]
    put(root / "tri_trainlist.txt", "\n".join(names).encode())
    header = b"PIEH" + np.array([448, 256], "<i4").tobytes()
    for i, name in enumerate(names):
        for k in range(3):
            put(root / "sequences" / name / f"im{k + 1}.png", frames[i + k].read_bytes())
        for k in range(2):
            put(root / "flow" / name / f"flow_t{k}.flo", header + random_flow(256, 448, 2))


def make_things(clip: str, root: Path) -> None:
    for i, frame in enumerate(frames_of(clip, root.with_name("large"), "960x540")[: SAMPLES + 1]):
        put(root / f"frames_cleanpass/TRAIN/A/0000/left/{i:04}.png", frame.read_bytes())
        flow = root / f"optical_flow/TRAIN/A/0000/into_future/left/OpticalFlowIntoFuture_{i:04}_L.pfm"
        put(flow, b"PF\n960 540\n-1\n" + random_flow(540, 960, 3))


def milliseconds_each(command: list[str], folder: Path, batch: int, epochs: int) -> float:
    def seconds(steps: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        more = ["--device", "cuda", "--precision", "bf16", "--batch-size", str(batch), "--steps", str(steps)]
        more += ["--workers", "1", "--queue-mb", "1", "--val", "none", "--out", tempfile.mkdtemp(dir=folder)]
        subprocess.run(
            command + more, check=True, capture_output=True, env=os.environ | {"KINET_EMULATED_DRY_RUN": "1"}
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    epoch = SAMPLES // batch
    return 1000 * (seconds((1 + epochs) * epoch) - seconds(epoch)) / (epochs * SAMPLES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip")
    parser.add_argument("train")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_vimeo(given.clip, folder / "vimeo")
        make_things(given.clip, folder / "things")
        for model, data, batch, epochs in (("ifrnet", "vimeo", 6, 20), ("neuflow", "things-train-clean-left", 8, 4)):
            key = data.split("-", maxsplit=1)[0]
            command = [given.train, "--model", model, "--data", data, "--root", f"{key}={folder / key}"]
            decoded = milliseconds_each([*command, "--cache-mb", "0"], folder, batch, epochs)
            kept = milliseconds_each(command, folder, batch, epochs)
            print(f"{key}: {decoded:.1f} ms for a sample that is decoded, and {kept:.1f} ms for one that is kept")


if __name__ == "__main__":
    main()
