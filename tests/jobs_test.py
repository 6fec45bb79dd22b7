"""The table of whole jobs, on a tiny clip. Run it after `make test`."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class Jobs(unittest.TestCase):
    def rows(self, *flags: str) -> list[list[str]]:
        with tempfile.TemporaryDirectory() as folder:
            clip = f"{folder}/clip.mkv"
            subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc2=d=2", clip], check=True)
            command = [sys.executable, ROOT / "bench/jobs.py", clip, "--frames=4", "--repeats=1", *flags]
            table = subprocess.check_output([*command, "--sizes", "67x65", "99x67"], text=True)
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]

    def test_each_task_runs_through_each_interface(self) -> None:
        rows = self.rows("--parts", "pair", "folder")
        self.assertEqual(len(rows), 13)
        for row in rows:
            for cell in row[3:]:
                self.assertRegex(cell, r"^\d+\.\d\dx, \d+ MB$", row)

    def test_the_commands_and_the_formats_have_their_rows(self) -> None:
        jobs = {row[0] for row in self.rows("--tasks", "interpolation", "--parts", "video", "evaluate", "formats")}
        self.assertLessEqual({"interpolation, a video", "interpolation, evaluation", "read kitti", "write png"}, jobs)


if __name__ == "__main__":
    unittest.main()
