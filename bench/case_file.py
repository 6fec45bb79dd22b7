"""Reads what `bench --export` wrote: a safetensors file with the weights, the batch as `in.*`, and the result."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
TYPES = {"F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "U8": "u1"}


def read(case: Path, wanted: Callable[[str], bool]) -> dict[str, Array]:
    arrays = {}
    with case.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        for name, entry in json.loads(file.read(length)).items():
            if name != "__metadata__" and wanted(name):
                begin, end = entry["data_offsets"]
                file.seek(8 + length + begin)
                data = bytearray(file.read(end - begin))
                arrays[name] = np.frombuffer(data, TYPES[entry["dtype"]]).reshape(entry["shape"])
    return arrays


def weights(case: Path) -> dict[str, Array]:
    return read(case, lambda name: name != "out" and not name.startswith("in."))


def batch(case: Path) -> dict[str, Array]:
    return {name[3:]: array for name, array in read(case, lambda name: name.startswith("in.")).items()}


def inputs(case: Path) -> list[Array]:
    """The arguments of inference."""
    arrays = batch(case)
    names = ("frame", "previous", "previous_heatmap") if "frame" in arrays else ("first", "last")
    return [arrays[name] for name in names]


def error(case: Path, result: Array) -> float:
    """The distance of `result` from kinet's, relative to the loss, or to the result's norm about its mean."""
    expected = read(case, lambda name: name == "out")["out"].ravel().astype(np.float64)
    signal = expected - expected.mean() if expected.size > 1 else expected
    return float(np.linalg.norm(np.asarray(result).ravel() - expected) / np.linalg.norm(signal))
