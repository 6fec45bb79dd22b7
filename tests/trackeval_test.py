"""`evaluate --results` beside TrackEval's own evaluators, on seeded random sequences. Run it after `make`."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "bench"))
from scoring import trackeval_scores  # noqa: E402


def scene(random, frames, kinds, whole_pixels):
    """Yields a frame from 0, an object's number, kind and box, and a tracker's id and box. A box may be None."""
    count = 24
    places, sizes = random.uniform(0, 150, (count, 2)), random.uniform(15, 60, (count, 2))
    kinds, ids = random.choice(kinds, count), np.arange(count) + 1
    for frame in range(frames):
        places += random.normal(0, 2, places.shape)
        swapped = random.choice(count, 2, replace=False)
        ids[swapped] = ids[swapped[::-1]]
        ids[random.integers(count)] += count * 100
        # Some frames have no labels or no results at all.
        labelled, tracked = random.random(2) < 0.9
        for i in range(count):
            box = np.concatenate([places[i], sizes[i]])
            truth, found = (np.round(each, 0 if whole_pixels else 2) for each in (box, box + random.normal(0, 3, 4)))
            is_there, is_found = random.random(2) < (0.9 * labelled, 0.85 * tracked)
            yield frame, i + 1, kinds[i], truth if is_there else None, ids[i], found if is_found else None


def write(path, rows, separator):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def write_mot(folder, name, random, frames, whole_pixels):
    truths, results = [], []
    for frame, i, kind, truth, track, found in scene(random, frames, [1] * 14 + [*range(2, 14)], whole_pixels):
        counts = int(random.random() < (0.9 if kind == 1 else 0.2))
        tail = (counts, -1, -1, -1) if name.startswith("MOT15") else (counts, kind, round(random.random(), 3))
        if truth is not None:
            truths.append((frame + 1, i, *truth, *tail))
        if found is not None:
            results.append((frame + 1, track, *found, 0.9, -1, -1, -1))
    write(folder / f"set/{name}/gt/gt.txt", truths, ",")
    write(folder / f"results/{name}.txt", results, ",")


def write_kitti(folder, name, random, frames, whole_pixels):
    kinds = ["Car", "Pedestrian"] * 5 + ["Van", "Person", "DontCare"] * 2 + ["Truck", "Cyclist", "Tram", "Misc"]
    taken_for = {"Van": "Car", "Truck": "Car", "DontCare": "Car", "Person": "Pedestrian", "Cyclist": "Pedestrian"}
    truths, results = [], []
    for frame, i, kind, truth, track, found in scene(random, frames, kinds, whole_pixels):
        levels = random.choice([0, 0, 0, 0, 1, 2]), random.choice([0, 0, 1, 2, 3])
        said = taken_for.get(kind, kind) if random.random() < 0.9 else random.choice(kinds[:2] + ["Van", "Person"])
        for rows, box, start in (
            (truths, truth, (frame, -1 if kind == "DontCare" else i, kind, *levels)),
            (results, found, (frame, track, said, -1, -1)),
        ):
            if box is not None:
                corners = np.round([*box[:2], *(box[:2] + box[2:])], 2)
                rows.append((*start, -10, *corners, -1, -1, -1, -1000, -1000, -1000, -10, *[0.9] * (rows is results)))
    write(folder / f"set/label_02/{name}.txt", truths, " ")
    write(folder / f"results/{name}.txt", results, " ")


class TrackEval(unittest.TestCase):
    def compare(self, benchmark, write_video, prefix):
        for seed in range(10):
            with self.subTest(seed=seed), tempfile.TemporaryDirectory() as name:
                folder, random = Path(name), np.random.default_rng(seed)
                lengths = {f"{prefix}{i:02}": int(random.integers(20, 60)) for i in range(3)}
                for video, frames in lengths.items():
                    write_video(folder, video, random, frames, seed % 2)
                flags = ["--results", folder / "results", "--data", folder / "set", "--json", "--quiet"]
                ours = json.loads(subprocess.check_output([ROOT / "bin/evaluate", *flags]))
                self.assertEqual(ours["rules"], benchmark)
                classes = {kind.lower().replace("person", "pedestrian"): row for kind, row in ours["classes"].items()}
                theirs = trackeval_scores(benchmark, folder / "set", folder / "results", lengths)
                self.assertEqual({*classes, "all"}, {*theirs})
                for kind, scores in theirs.items():
                    for metric, value in scores.items():
                        self.assertAlmostEqual(classes.get(kind, ours)[metric], value, 12, (kind, metric))

    def test_motchallenge(self):
        for benchmark in ("MOT15", "MOT16", "MOT17", "MOT20"):
            self.compare(benchmark, write_mot, f"{benchmark}-")

    def test_kitti(self):
        self.compare("KITTI", write_kitti, "00")


if __name__ == "__main__":
    unittest.main()
