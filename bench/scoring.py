"""Times `evaluate --results` beside TrackEval on a made-up crowd, and checks that they agree. Run it after `make`."""

import argparse
import contextlib
import importlib.util
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
Scores = dict[str, float]


def trackeval_part(name: str) -> ModuleType:
    # These two packages are not run, since they import OpenCV and Matplotlib.
    for package in ("trackeval", "trackeval.datasets"):
        if package not in sys.modules and (spec := importlib.util.find_spec(package)):
            sys.modules[package] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"trackeval.{name}")


def trackeval_scores(benchmark: str, labels: Path, results: Path, lengths: dict[str, int]) -> dict[str, Scores]:
    """By class, and for "all" of them, from TrackEval's own readers, preprocessing and metrics."""
    config = {"GT_FOLDER": labels, "TRACKERS_FOLDER": results.parent, "TRACKERS_TO_EVAL": [results.name]}
    with contextlib.redirect_stdout(io.StringIO()):
        if benchmark == "KITTI":
            lines = [f"{name} empty 000000 {length:06}\n" for name, length in lengths.items()]
            (labels / "evaluate_tracking.seqmap.training").write_text("".join(lines))
            dataset = trackeval_part("datasets.kitti_2d_box").Kitti2DBox(config | {"TRACKER_SUB_FOLDER": ""})
        else:
            own = {"TRACKER_SUB_FOLDER": "", "BENCHMARK": benchmark, "SEQ_INFO": lengths, "SKIP_SPLIT_FOL": True}
            dataset = trackeval_part("datasets.mot_challenge_2d_box").MotChallenge2DBox(config | own)
        metrics = [getattr(trackeval_part("metrics"), name)() for name in ("CLEAR", "Identity", "HOTA")]
    videos = [dataset.get_raw_seq_data(results.name, name) for name in lengths]
    parts: dict[str, list[Any]] = {}
    for kind in dataset.class_list:
        each = [dataset.get_preprocessed_seq_data(video, kind) for video in videos]
        parts[kind] = [m.combine_sequences(dict(enumerate(map(m.eval_sequence, each)))) for m in metrics]
    parts["all"] = [m.combine_classes_det_averaged({k: v[i] for k, v in parts.items()}) for i, m in enumerate(metrics)]
    return {
        kind: {"mota": clear["MOTA"], "precision": clear["CLR_Pr"], "recall": clear["CLR_Re"]}
        | {"switches": clear["IDSW"], "idf1": identity["IDF1"]}
        | {name.lower(): hota[name].mean() for name in ("HOTA", "DetA", "AssA")}
        for kind, (clear, identity, hota) in parts.items()
    }


def write_crowd(folder: Path, frames: int, people: int, height: float) -> None:
    """People wander in a 1080p frame. The tracker is a little off, misses some, and now and then takes a new id."""
    random = np.random.default_rng(0)
    (folder / "set/MOT20-01/gt").mkdir(parents=True)
    (folder / "results").mkdir()
    places, ids = random.uniform(0, 1, (people, 2)) * (1920, 1080), np.arange(people) + 1
    sizes = random.uniform(0.7, 1.3, (people, 1)) * (0.4 * height, height)
    kinds = np.where(random.random(people) < 0.95, 1, 7)
    with open(folder / "set/MOT20-01/gt/gt.txt", "w") as truth, open(folder / "results/MOT20-01.txt", "w") as found:
        for frame in range(1, frames + 1):
            places += random.normal(0, 2, places.shape)
            ids = np.where(random.random(people) < 0.01, ids + people, ids)
            rows = np.column_stack([np.full(people, frame), np.arange(people) + 1, places, sizes, kinds == 1, kinds])
            np.savetxt(truth, rows, "%d,%d,%.2f,%.2f,%.2f,%.2f,%d,%d,1")
            rows[:, 1] = ids
            rows[:, 2:6] += random.normal(0, 0.03 * height, (people, 4))
            np.savetxt(found, rows[random.random(people) < 0.97, :6], "%d,%d,%.2f,%.2f,%.2f,%.2f,0.9,-1,-1,-1")


def measure(command: list[Any]) -> tuple[Scores, float, float]:
    """The scores that a program prints, its seconds and its peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return json.loads(output), time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--people", type=int, default=1000, help="in each frame")
    parser.add_argument("--height", type=float, default=80, help="of a person, in pixels")
    parser.add_argument("--alone", action="store_true", help="leave out TrackEval, which needs 25 MB for such a frame")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.peer:
        scores = trackeval_scores("MOT20", given.peer / "set", given.peer / "results", {"MOT20-01": given.frames})
        print(json.dumps({name: float(value) for name, value in scores["all"].items()}))
        return
    with tempfile.TemporaryDirectory() as name:
        write_crowd(Path(name), given.frames, given.people, given.height)
        flags = ["--results", f"{name}/results", "--data", f"{name}/set", "--json", "--quiet"]
        ours, seconds, megabytes = measure([ROOT / "bin/evaluate", *flags])
        print(f"kinet: {seconds:.2f} s, {megabytes:.0f} MB, MOTA {ours['mota']:.4f}, HOTA {ours['hota']:.4f}")
        if given.alone:
            return
        theirs, longer, more = measure([sys.executable, __file__, "--peer", name, "--frames", str(given.frames)])
        difference = max(abs(ours[metric] - value) for metric, value in theirs.items())
        print(f"TrackEval: {longer:.2f} s ({longer / seconds:.0f}x), {more:.0f} MB; they differ by {difference:.1e}")


if __name__ == "__main__":
    main()
