"""The results of a comparison: judged and saved as they come, and shown as a table at the end."""

import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Result = dict[str, Any]


@dataclass(frozen=True)
class Case:
    model: str
    work: str  # "infer" or "train"
    shape: str
    precision: str  # kinet's, for the ratios

    def __str__(self) -> str:
        return f"`{self.model}`{' training step' * (self.work == 'train')}, {self.shape}"


class Results:
    def __init__(self, device: str, path: Path | None) -> None:
        self.device, self.path = device, path
        self.on_gpu = device != "cpu"
        self.entries: list[tuple[Case, Result]] = []

    def failures(self) -> int:
        return sum(result["status"] not in ("ok", "skipped") for _, result in self.entries)

    def best(self, case: Case, runner: str) -> Result | None:
        """The fastest of the ways that worked, or else the first."""
        ways = [result for each, result in self.entries if each == case and result["runner"] == runner]
        good = [result for result in ways if result["status"] == "ok"]
        return min(good, key=lambda result: result["seconds"]) if good else next(iter(ways), None)

    def verdict(self, figures: Result, rounds: bool) -> Result:
        limit = 1e-1 if self.on_gpu or rounds else 1e-3
        if "status" in figures:
            return {}
        if not figures.get("error", 0) <= limit:
            excused = rounds and "way" in figures and not self.on_gpu  # A peer's 16-bit mode may well be that bad.
            return {
                "status": "skipped" if excused else "differs",
                "detail": f"its result differs by {figures['error']:.1e}",
            }
        if self.on_gpu and not figures.get("captured", True):
            return {"status": "uncaptured", "detail": "it did not run as a CUDA graph"}
        return {"status": "ok"}

    def add(self, case: Case, runner: str, figures: Result, rounds: bool = False) -> None:
        result = {"model": case.model, "work": case.work, "shape": case.shape, "runner": runner}
        result |= figures | self.verdict(figures, rounds)
        self.entries.append((case, result))
        ours = self.best(case, f"kinet {case.precision}")
        if "way" in result and "seconds" in result and ours and "seconds" in ours:
            result["ratio"] = round(float(result["seconds"]) / ours["seconds"], 3)
        way = f" ({result['way']})" if "way" in result else ""
        detail = f": {result['detail']}" if "detail" in result else ""
        print(f"{case}, {runner}{way}: {self.cell(result)}{detail}", file=sys.stderr, flush=True)
        self.save()

    def save(self) -> None:
        def portable(value: object) -> object:
            return None if isinstance(value, float) and not math.isfinite(value) else value

        if self.path:
            rows = [json.dumps({key: portable(value) for key, value in each.items()}) for _, each in self.entries]
            head = f'{{"device": {json.dumps(self.device)}, "failures": {self.failures()}, "results": [\n'
            partial = self.path.with_name(self.path.name + ".part")
            partial.write_text(head + ",\n".join(rows) + "]}\n")
            partial.replace(self.path)

    def cell(self, result: Result | None) -> str:
        if result is None:
            return ""
        if result["status"] not in ("ok", "uncaptured"):
            return str(result["status"])
        parts = [f"{result['seconds'] * 1e3:.4g} ms" if self.on_gpu else f"{result['seconds']:.3g} s"]
        if "ratio" in result:
            parts.append(f"{result['ratio']:.2f}x")
        if "peak_gflops" in result:
            parts.append(f"{result['gflop'] / result['seconds'] / result['peak_gflops']:.0%} of peak")
        if "error" in result:
            parts.append(f"error {result['error']:.0e}")
        return ", ".join(parts + ["uncaptured"] * (result["status"] == "uncaptured"))

    def memory(self, case: Case) -> str:
        both = (self.best(case, f"kinet {case.precision}"), self.best(case, "PyTorch"))
        return " of ".join(f"{result['resident_mb']:.0f}" for result in both if result and "resident_mb" in result)

    def table(self, cases: list[Case], runners: list[str]) -> str:
        rows = [["work", *runners] + ["kinet's memory of PyTorch's, MB"] * (not self.on_gpu)]
        for case in cases:
            cells = [self.cell(self.best(case, runner)) for runner in runners]
            rows.append([str(case), *cells] + [self.memory(case)] * (not self.on_gpu))
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
