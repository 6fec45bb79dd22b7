"""Plants faults under tests/gpu-check, on emulated GPUs. Run it after `make gpu-check-emulated`."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
TESTS = BUILD / "tests/kinet_tests_emulated"


class GpuCheck(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, *flags: str, tests: Path = TESTS, **variables: str) -> tuple[int, dict[str, Any]]:
        """The exit status, and each step of the report by its name."""
        command = [ROOT / "tests/gpu-check", "--emulated", "--bin", BUILD / "emulated/bin", "--tests", tests]
        command += ["--out", self.folder, *flags]
        done = subprocess.run(command, check=False, capture_output=True, env=os.environ | variables, timeout=600)
        report = json.loads((self.folder / "report.json").read_text())
        self.assertTrue(report["finished"])
        return done.returncode, {step["name"]: step for step in report["checks"]}

    def program(self, line: str) -> Path:
        """Runs a line of shell in place of the test program, which is $tests there."""
        path = self.folder / "program"
        path.write_text(f"#!/usr/bin/env bash\ntests={TESTS}\n{line}\n")
        path.chmod(0o755)
        return path

    def counts(self, step: dict[str, Any]) -> list[int]:
        """Of the tests that passed, were skipped and failed."""
        return [int(number) for number in re.findall(r"\d+", step["detail"])]

    def test_the_tests_go_on_after_a_fault_of_the_device(self) -> None:
        sound = self.counts(self.check("--only", "tests")[1]["tests"])
        faulting = self.program('KINET_EMULATED_FAULT_LAUNCH=60 exec "$tests" "$@"')
        status, steps = self.check("--only", "tests", tests=faulting)
        passed, skipped, failed = self.counts(steps["tests"])
        self.assertEqual((status, passed + skipped + failed), (1, sum(sound)))
        self.assertGreater(passed, failed)
        self.assertEqual(len(steps["tests"]["failed"]), failed)
        self.assertGreater(failed, 0)

    def test_a_test_that_never_finishes_fails_even_with_a_status_of_0(self) -> None:
        listing = '[[ $1 == --gtest_list_tests ]] && printf "Suite.\\n  Dies\\n" && exit'
        status, steps = self.check("--only", "tests", tests=self.program(f'{listing}; echo "[ RUN      ] Suite.Dies"'))
        self.assertEqual((status, steps["tests"]["failed"]), (1, ["Suite.Dies (did not finish)"]))

    def test_the_deadline_ends_a_hang_and_what_follows_is_not_run(self) -> None:
        hanging = self.program('[[ $1 == --gtest_list_tests ]] && exec "$tests" "$@"; exec sleep 500')
        status, steps = self.check("--only", "tests,timings", "--deadline", "15", tests=hanging)
        self.assertEqual((status, steps["tests"]["result"], steps["timings"]["result"]), (1, "timeout", "not run"))

    def test_a_result_that_is_wrong_only_in_larger_images_is_caught(self) -> None:
        # doctor's images have fewer pixels than these, and the first layers of a model have more.
        status, steps = self.check("--only", "timings", KINET_EMULATED_WRONG_ABOVE="200")
        self.assertEqual((status, steps["doctor"]["result"]), (1, "passed"))
        self.assertIn("differs from that of fp32 on the CPU", steps["ifrnet-s-infer-fp32"]["detail"])

    def test_every_models_comparison_can_fail(self) -> None:
        bench = BUILD / "emulated/bin/bench"
        for model in subprocess.run([bench, "--list"], check=True, capture_output=True, text=True).stdout.split():
            with self.subTest(model):
                flags = [
                    f"--model={model}",
                    "--size=64x32",
                    "--precision=tf32",
                    "--repeats=1",
                    "--no-graphs",
                    "--error",
                ]
                planted = os.environ | {"KINET_EMULATED_WRONG_ABOVE": "1"}
                done = subprocess.run([bench, *flags], check=False, capture_output=True, text=True, env=planted)
                self.assertIn("differs from that of fp32 on the CPU", done.stderr)
                self.assertEqual(done.returncode, 1)


if __name__ == "__main__":
    unittest.main()
