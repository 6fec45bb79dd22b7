"""Runs clang-tidy on C++ and CUDA sources. A .cu file is checked as the emulator's build compiles it."""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def all_sources() -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp", "*.cu"]
    return subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.splitlines()


def host_commands(build: Path) -> list[dict[str, str]]:
    """One for each file. clang-tidy borrows a neighbour's for a file that this configuration leaves out."""
    entries: list[dict[str, str]] = json.loads((build / "compile_commands.json").read_text())
    return list({entry["file"]: entry for entry in entries if " -x cu " not in entry["command"]}.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("files", nargs="*", help="default: all")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    files = options.files or all_sources()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(host_commands(options.build)))

        def fails(file: str) -> bool:
            command = ["clang-tidy", "--quiet", "-p", folder, "--extra-arg=-Wno-unknown-warning-option", file]
            result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode != 0

        failures = sum(pool.map(fails, files))
    print(f"clang-tidy: {failures} of {len(files)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
