"""The benchmark's PyTorch models beside kinet's, and the script that compares them. Run it after `make`."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
BENCH = os.environ.get("KINET_BENCH", str(ROOT / "bin/bench"))
sys.path.insert(0, str(ROOT / "bench"))
import case_file  # noqa: E402
import torch_models  # noqa: E402
from dla_torch import sampled_deform_conv2d  # noqa: E402
from results import Case, Results  # noqa: E402


def tensors(arrays: dict[str, case_file.Array]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


class Peers(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        torch.set_num_threads(1)

    def export(self, model: str, *flags: str) -> Path:
        case = self.folder / "case.safetensors"
        # The flow models' frames need padding, and RAFT's coarsest level needs a pixel.
        size = "70x68" if model == "raft-small" else "70x44" if model in torch_models.FLOW_MODELS else "64x64"
        work = [f"--model={model}", f"--size={size}", "--batch-size=2", "--device=cpu", "--threads=1", "--repeats=1"]
        bench = [ROOT / "build/examples/raft", "bench"] if model == "raft-small" else [BENCH]
        subprocess.run([*bench, *work, *flags, "--export", case], check=True, stdout=subprocess.DEVNULL)
        return case

    def compare(self, *flags: str, **environment: str) -> tuple[int, str, list[str]]:
        """The exit status, the table, and the status of each result."""
        report = self.folder / "report.json"
        command = [sys.executable, ROOT / "bench/compare.py", "ifrnet-s", "--size=64x48", "--repeats=1", "--threads=1"]
        command += ["--other-precisions"]  # None: by default they depend on the processor.
        command += ["--bench", BENCH, "--json", report, "--lock", self.folder / "lock", *flags]
        done = subprocess.run(command, check=False, capture_output=True, text=True, env=os.environ | environment)
        return done.returncode, done.stdout, [each["status"] for each in json.loads(report.read_text())["results"]]

    def test_each_model_gives_kinets_result(self) -> None:
        for name in ("ifrnet-s", "rpknet", "neuflow", "neuflow2", "dla", "raft-small"):
            with self.subTest(name), torch.no_grad():
                case = self.export(name)
                model = torch_models.build(name, tensors(case_file.weights(case))).eval()
                result = model(*map(torch.from_numpy, case_file.inputs(case)))[0]
                self.assertLess(case_file.error(case, result.numpy()), 1e-3)

    def test_each_model_gives_kinets_loss(self) -> None:
        for name in ("ifrnet-s", "rpknet", "neuflow", "neuflow2", "dla", "raft-small"):
            with self.subTest(name):
                case = self.export(name, "--train")
                model = torch_models.build(name, tensors(case_file.weights(case))).train()
                loss = model.loss(tensors(case_file.batch(case)))
                loss.backward()
                self.assertLess(case_file.error(case, loss.item()), 1e-3)

    def test_rpknet_in_pieces_gives_kinets_result(self) -> None:
        case, calls = self.export("rpknet"), []

        def call(name: str, method: Callable, *arguments: torch.Tensor) -> tuple:
            calls.append((name, tuple(method(*arguments))))
            return calls[-1][1]

        with torch.no_grad():
            model = torch_models.build("rpknet", tensors(case_file.weights(case))).eval()
            model.in_pieces(call, *map(torch.from_numpy, case_file.inputs(case)))
        self.assertEqual((len(calls), len({name for name, _ in calls})), (17, 8))
        self.assertLess(case_file.error(case, calls[-1][1][0].numpy()), 1e-3)

    def test_the_deformable_convolution_follows_the_vectors(self) -> None:
        """Fresh weights give DLA no offsets, so the tests above would miss a mistake in them."""
        stored = tensors(case_file.read(ROOT / "tests/vectors/ops/deform_conv.safetensors", lambda name: True))
        *operands, mask = (stored[f"plain.in.{role}"] for role in ("input", "offset", "weight", "bias", "mask"))
        result = sampled_deform_conv2d(*operands, 1, mask)
        torch.testing.assert_close(result, stored["plain.out.output"], rtol=1e-4, atol=1e-4)

    def test_the_table_has_a_ratio_for_inference_and_for_training(self) -> None:
        status, table, results = self.compare("--peers=PyTorch", "--jobs=2")
        self.assertEqual((status, table.count("x, error"), results), (0, 2, ["ok"] * 6))

    def test_a_peer_that_misses_the_deadline_is_a_failure(self) -> None:
        status, _, results = self.compare("--peers=PyTorch", "--work=infer", "--deadline=0")
        self.assertEqual((status, results), (1, ["ok", "too slow", "too slow"]))

    def test_a_peer_that_dies_is_a_failure(self) -> None:
        (self.folder / "torch.py").write_text("raise RuntimeError('broken')")
        status, _, results = self.compare("--peers=PyTorch", "--work=infer", PYTHONPATH=str(self.folder))
        self.assertEqual((status, results), (1, ["ok", "fails", "fails"]))

    def test_on_a_gpu_a_wrong_or_uncaptured_result_is_a_failure_and_a_skipped_one_is_not(self) -> None:
        case, results = Case("dla", "infer", "64x64", "fp16"), Results("cuda", self.folder / "report.json")
        results.add(case, "kinet fp16", {"seconds": 0.001, "captured": False, "launches": 7})
        for way, seconds, error in (("a", 0.003, 0), ("b", 0.002, 0.01), ("c", 0.001, float("nan"))):
            results.add(case, "PyTorch", {"way": way, "seconds": seconds, "error": error})
        results.add(case, "TensorRT", {"status": "skipped"})
        row = results.table([case], ["kinet fp16", "PyTorch", "TensorRT"]).splitlines()[-1]
        self.assertEqual(row, "| `dla`, 64x64 | 1 ms, uncaptured | 2 ms, 2.00x, error 1e-02 | skipped |")
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual((report["failures"], report["results"][0]["launches"]), (2, 7))


if __name__ == "__main__":
    unittest.main()
