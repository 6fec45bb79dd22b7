"""The real TensorBoard and PyTorch read what a run writes. Run it after `make`."""

import io
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "bench"))
from ifrnet_torch import Ifrnet  # noqa: E402


def kinet(command: str, *arguments: object) -> None:
    subprocess.run([ROOT / "bin" / command, "--device=cpu", *map(str, arguments)], check=True)


class Interop(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run = ["--model=ifrnet-s", "--crop=32x32", "--batch-size=2", "--log-every=1", "--out", cls.folder]
        kinet("train", *run, "--steps=3")
        # Steps 4 and 5 are then lost, as after a kill, and are done again at another rate.
        checkpoint = cls.folder / "checkpoint.safetensors"
        at_three = checkpoint.read_bytes()
        kinet("train", "--resume", cls.folder, "--steps=5")
        checkpoint.write_bytes(at_three)
        kinet("train", "--resume", cls.folder, "--steps=6", "--lr=1e-3")

    def test_tensorboard_shows_each_step_once_and_the_preview(self) -> None:
        events = EventAccumulator(str(self.folder)).Reload()
        logged = [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]
        self.assertEqual([point.step for point in events.Scalars("loss")], [1, 2, 3, 4, 5, 6])
        np.testing.assert_allclose([p.value for p in events.Scalars("loss")], [row["loss"] for row in logged], 1e-6)
        preview = events.Images("preview")[-1]
        self.assertEqual((preview.step, Image.open(io.BytesIO(preview.encoded_image_string)).size), (6, (96, 32)))

    def test_pytorch_loads_the_weights_and_makes_the_same_frame(self) -> None:
        state = {
            name: torch.from_numpy(value) for name, value in load_file(self.folder / "weights.safetensors").items()
        }
        rows = [line.split("\t") for line in (ROOT / "tests/vectors/ifrnet-s/weights.tsv").read_text().splitlines()[1:]]
        shapes = {name: "x".join(map(str, value.shape)) for name, value in state.items()}
        self.assertEqual(shapes, {row[0]: row[1] for row in rows})
        model = Ifrnet("ifrnet-s")
        model.load_state_dict(state)

        pixels = np.random.default_rng(0).integers(0, 256, (2, 32, 48, 3), dtype=np.uint8)
        first, last, middle = (self.folder / f"{name}.png" for name in ("first", "last", "middle"))
        Image.fromarray(pixels[0]).save(first)
        Image.fromarray(pixels[1]).save(last)
        kinet("infer", "--weights", self.folder, first, last, "-o", middle)
        frames = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
        expected = model(frames[:1], frames[1:])[0].permute(1, 2, 0).detach().numpy() * 255
        np.testing.assert_allclose(np.asarray(Image.open(middle)), expected, atol=0.51)


if __name__ == "__main__":
    unittest.main()
