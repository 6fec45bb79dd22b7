"""kinet beside the real TensorBoard and PyTorch. Run it after `make`."""

import argparse
import io
import json
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "bench"))
from ifrnet_torch import Ifrnet  # noqa: E402


def kinet(command: str, *arguments: object) -> bytes:
    call = [ROOT / "bin" / command, "--device=cpu", *map(str, arguments)]
    return subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout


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

    def test_each_models_published_layout_gives_the_same_output(self) -> None:
        frames = [self.folder / f"{i}.png" for i in range(2)]
        for i, frame in enumerate(frames):
            Image.fromarray(np.random.default_rng(i).integers(0, 256, (40, 48, 3), dtype=np.uint8)).save(frame)
        plain, published = self.folder / "plain.safetensors", self.folder / "published.pth"
        for model in kinet("bench", "--list").decode().split():
            kinet("bench", "--model", model, "--size=32x32", "--repeats=1", "--export", plain)
            arrays = {
                name: value for name, value in load_file(plain).items() if name.split(".")[0] not in ("in", "out")
            }
            save_file(arrays, plain)
            state = OrderedDict((name, torch.from_numpy(value)) for name, value in arrays.items())
            for name, value in list(state.items()):
                if value.dim() == 4:
                    state[name] = value.contiguous(memory_format=torch.channels_last)
                if name.endswith("running_var"):
                    state[name.replace("running_var", "num_batches_tracked")] = torch.tensor(7)
            settings = {"args": argparse.Namespace(group_norm_num_groups=4)}
            content, output, flags = {
                "rpknet": ({"state_dict": state, "hyper_parameters": settings}, "flo", ["--norm-groups=4"]),
                "neuflow": ({"model": state}, "flo", []),
                "neuflow2": ({"model": state}, "flo", ["--convention=authors"]),
                "dla": ({"epoch": 70, "state_dict": {f"module.{k}": v for k, v in state.items()}}, "json", []),
            }.get(model, (state, "png", []))
            torch.save(content, published, _use_new_zipfile_serialization=model != "dla")
            shared = [*frames, *(["--input-size=64x64", "--threshold=0.005"] if model == "dla" else [])]
            first, second = self.folder / f"first.{output}", self.folder / f"second.{output}"
            kinet("infer", "--weights", published, *shared, "-o", first)
            kinet("infer", "--weights", plain, *shared, *flags, "-o", second)
            self.assertEqual(first.read_bytes(), second.read_bytes(), model)

    def test_pytorch_loads_what_convert_writes(self) -> None:
        expected = load_file(self.folder / "weights.safetensors")
        for name in ("w.pth", "w.ckpt"):
            kinet("convert", self.folder, "-o", self.folder / name)
            state = torch.load(self.folder / name, weights_only=True)
            if name == "w.ckpt":
                self.assertIs(state["model"], state["state_dict"])
                self.assertIn("pytorch-lightning_version", state)
                state = state["state_dict"]
            with zipfile.ZipFile(self.folder / name) as archive, open(self.folder / name, "rb") as file:
                for member in archive.infolist():
                    file.seek(member.header_offset + 26)
                    self.assertEqual((member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))) % 64, 0)
            self.assertEqual(state.keys(), expected.keys())
            for key, tensor in state.items():
                np.testing.assert_array_equal(tensor, expected[key])


if __name__ == "__main__":
    unittest.main()
