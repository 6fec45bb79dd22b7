#!/usr/bin/env python3
"""Scores `infer` beside ffmpeg's minterpolate: every other frame of a clip is dropped, and each makes it anew.

    bench/video_quality.py street.avi cartoon.mp4@40 -- --weights IFRNet_Vimeo90K.pth

CLIP@N starts at frame N. Flags after -- go to infer. Each score is a mean over the new frames: PSNR in RGB, SSIM of
the luma in 7x7 windows, and sharpness, which is the luma's mean gradient over that of the two frames beside it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Its most careful setting, and its defaults. Each clip counts the better one.
PEERS = ("mc_mode=aobmc:vsbmc=1:scd=none", "mi_mode=mci")
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-y")


def ffmpeg(*words: object) -> bytes:
    return subprocess.run([*FFMPEG, *map(str, words)], check=True, stdout=subprocess.PIPE).stdout


def frames_of(video: Path) -> NDArray[np.uint8]:
    """The header of each PPM picture gives the size."""
    raw = ffmpeg("-i", video, "-fps_mode", "passthrough", "-f", "image2pipe", "-c:v", "ppm", "-pix_fmt", "rgb24", "-")
    width, height = map(int, raw[:32].split()[1:3])
    header = len(f"P6 {width} {height} 255 ")
    pictures = np.frombuffer(raw, np.uint8).reshape(-1, header + 3 * width * height)
    return pictures[:, header:].reshape(-1, height, width, 3)


def luma(frame: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(frame @ np.array([0.299, 0.587, 0.114]))


def psnr(made: NDArray[np.uint8], truth: NDArray[np.uint8]) -> float:
    return float(10 * np.log10(255**2 / max(float(np.mean(np.square(made.astype(np.float32) - truth))), 1e-2)))


def ssim(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    def local(x: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = np.pad(x, ((1, 0), (1, 0))).cumsum(0).cumsum(1)
        return np.asarray((sums[7:, 7:] - sums[:-7, 7:] - sums[7:, :-7] + sums[:-7, :-7]) / 49)

    product, squares = local(a) * local(b), local(a) ** 2 + local(b) ** 2
    light = (2 * product + 2.55**2) / (squares + 2.55**2)
    structure = (2 * (local(a * b) - product) + 7.65**2) / (local(a * a + b * b) - squares + 7.65**2)
    return float(np.mean(light * structure))


def gradient(frame: NDArray[np.uint8]) -> float:
    grey = luma(frame)
    return float(np.mean(np.hypot(np.diff(grey, axis=0)[:, :-1], np.diff(grey, axis=1)[:-1]))) + 1e-6


def scores(made: NDArray[np.uint8], truth: NDArray[np.uint8], count: int) -> list[float]:
    each = []
    for i in range(1, count - 1, 2):
        sharpness = 2 * gradient(made[i]) / (gradient(truth[i - 1]) + gradient(truth[i + 1]))
        each.append((psnr(made[i], truth[i]), ssim(luma(made[i]), luma(truth[i])), sharpness))
    return [float(mean) for mean in np.mean(each, axis=0)]


def compare(clip: str, frames: int, infer: list[str], folder: Path) -> None:
    name, mark, start = clip.rpartition("@")
    source, first = (name, int(start)) if mark and start.isdigit() else (clip, 0)
    whole, half, made = folder / "whole.mkv", folder / "half.mkv", folder / "made.mkv"
    cut = f"trim=start_frame={first}:end_frame={first + frames},settb=1/25,setpts=N"
    ffmpeg("-i", f"file:{source}", "-an", "-vf", cut, "-r", 25, "-pix_fmt", "yuv420p", "-c:v", "ffv1", whole)
    ffmpeg("-i", whole, "-vf", "framestep=2", "-c:v", "ffv1", half)
    truth = frames_of(whole)

    ours = [*infer, str(half), "--factor=2", "--codec=ffv1", "--quiet", "-o", str(made)]
    commands = [ours, [*ours, "--preset=fast"], [*ours, "--plain"]]
    for settings in PEERS:
        commands.append([*FFMPEG, "-i", str(half), "-vf", f"minterpolate=fps=25:{settings}"])
        commands[-1] += ["-c:v", "ffv1", str(made)]
    results = []
    for command in commands:
        began = time.perf_counter()
        subprocess.run(command, check=True)
        results.append((time.perf_counter() - began, frames_of(made)))
    # minterpolate leaves out the last frames.
    count = min(len(truth), *(len(video) for _, video in results))
    rows = [[*scores(video, truth, count), seconds] for seconds, video in results]
    methods = ("infer", "--preset fast", "--plain", "minterpolate")
    for method, row in zip(methods, [*rows[:3], max(rows[3:])], strict=True):
        figures = "{:.2f} | {:.4f} | {:.2f} | {:.1f}".format(*row)
        print(f"| {Path(clip).name} | {method} | {figures} |", flush=True)


def main() -> None:
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+")
    parser.add_argument("--frames", type=int, default=41, help="how many to take from each clip (default: 41)")
    parser.add_argument("--infer", default=str(Path(__file__).resolve().parents[1] / "bin/infer"), help="the command")
    given = parser.parse_args(words[:end])
    print("| clip | method | PSNR, dB | SSIM | sharpness | seconds |\n|---|---|---|---|---|---|")
    for clip in given.clips:
        with tempfile.TemporaryDirectory() as folder:
            compare(clip, given.frames, [given.infer, *words[end + 1 :]], Path(folder))


if __name__ == "__main__":
    main()
