"""The jobs of jobs.py through the Python package: `python_jobs.py TASK WEIGHTS FOLDER PICTURE...`, as in jobs.cpp.

`python_jobs.py formats PICTURE FLOW FOLDER` prints the seconds that each format takes to read and write, as JSON.
"""

import json
import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import kinet
import numpy as np

# What is written, and the functions that write and read it.
Codec = tuple[object, Callable[..., object], Callable[..., object]]


def run(task: str, weights: str, folder: str, *names: str) -> None:
    pictures = map(kinet.read_image, names)
    if task == "tracking":
        tracker = kinet.Tracker(weights, threads=2, settings={"input-size": "frame"})
        print([len(tracker.next(picture)) for picture in pictures])
    elif task == "flow":
        model = kinet.FlowEstimator(weights, threads=2, choose_scale=True)
        for i, flow in enumerate(map(model.next, pictures)):
            if flow is not None:
                kinet.write_flow(f"{folder}/{i}.flo", flow)
    elif len(names) == 2:
        interpolator = kinet.Interpolator(weights, threads=2, choose_scale=True, keep_still=True)
        kinet.write_image(f"{folder}/0.png", interpolator.interpolate(next(pictures), next(pictures)))
    else:
        for i, (_, picture) in enumerate(kinet.VideoInterpolator(weights, input_fps=25, threads=2)(pictures)):
            kinet.write_image(f"{folder}/{i}.png", picture)


def least(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=5))


def time_formats(picture_name: str, flow_name: str, folder: str) -> None:
    """The peer is NumPy for its own format, and otherwise OpenCV if that is installed."""
    picture, flow = kinet.read_image(picture_name), kinet.read_flow(flow_name)
    ours: dict[str, Codec] = {}
    ours |= {name: (picture, kinet.write_image, kinet.read_image) for name in ("a.png", "a.jpg", "a.ppm", "a.bmp")}
    ours |= {name: (flow, kinet.write_flow, kinet.read_flow) for name in ("a.flo", "a.pfm", "a.npy", "kitti.png")}
    peers: dict[str, Codec] = {"a.npy": (flow, np.save, np.load)}
    if find_spec("cv2"):
        cv2 = import_module("cv2")
        read = partial(cv2.imread, flags=cv2.IMREAD_UNCHANGED)
        padded = np.dstack([flow, np.ones_like(flow[..., 0])])
        peers |= {name: (picture, cv2.imwrite, read) for name in ("a.png", "a.jpg", "a.ppm", "a.bmp")}
        peers["a.flo"] = (flow, cv2.writeOpticalFlow, cv2.readOpticalFlow)
        peers["a.pfm"] = (padded, cv2.imwrite, read)
        peers["kitti.png"] = ((64 * padded + 32768).astype(np.uint16), cv2.imwrite, read)
    seconds: dict[str, list[float]] = {}
    for name, own in ours.items():
        path = str(Path(folder, name))
        kind = name.removeprefix("a.").removesuffix(".png")
        for values, write, load in [own, *([peers[name]] if name in peers else [])]:
            seconds.setdefault(f"write {kind}", []).append(least(partial(write, path, values)))
            own[1](path, own[0])  # Both read the same file.
            seconds.setdefault(f"read {kind}", []).append(least(partial(load, path)))
    print(json.dumps(seconds))


if __name__ == "__main__":
    time_formats(*sys.argv[2:]) if sys.argv[1] == "formats" else run(*sys.argv[1:])
