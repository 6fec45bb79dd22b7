#!/usr/bin/env python3
"""Times the host's share of a GPU's video job, for each new frame at 1920x1080, in a dry run of the emulator.

    make emulated && bench/host_overhead.py clip.mp4

It includes the emulator's own work and the reading of Y4M.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-y")


def seconds(*words: object, repeats: int = 3) -> float:
    """The least time that the command takes."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run([str(word) for word in words], check=True)
        times.append(time.perf_counter() - began)
    return min(times)


def cut(clip: str, size: str, frames: int, output: Path) -> None:
    shape = f"scale={size},settb=1/25,setpts=N"
    flags = ("-an", "-vf", shape, "-r", 25, "-frames:v", frames, "-pix_fmt", "yuv420p")
    seconds(*FFMPEG, "-stream_loop", -1, "-i", f"file:{clip}", *flags, output, repeats=1)


def in_a_dry_run(clip: str, folder: Path) -> str:
    os.environ["KINET_EMULATED_DRY_RUN"] = "1"
    given, nowhere = folder / "in.y4m", folder / "nowhere.y4m"
    nowhere.symlink_to(os.devnull)
    times = []
    for frames in (20, 220):
        cut(clip, "1920x1080", frames, given)
        times.append(seconds(ROOT / "build/emulated/bin/infer", given, "--device=cuda", "--quiet", "-o", nowhere))
    return f"In a dry run: {(times[1] - times[0]) / 200 * 1000:.2f} ms for each new frame."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(in_a_dry_run(given.clip, Path(folder)))


if __name__ == "__main__":
    main()
