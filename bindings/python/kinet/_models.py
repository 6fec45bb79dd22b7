import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from . import _native
from ._errors import UsageError
from ._frames import Pixels, flows_in, require_count
from ._weights import Weights

WeightsSource = Weights | str | os.PathLike[str] | bytes | bytearray | memoryview
Picture = TypeVar("Picture")
Native = TypeVar("Native", _native.Interpolator, _native.FlowEstimator, _native.Tracker)


class Options(TypedDict, total=False):
    """The keywords that every model takes."""

    device: Any
    """Such as "cpu", "cuda:N" or a `torch.device`. The default is a GPU if there is one."""
    precision: str
    """On a GPU: "fp32", "tf32", "fp16" or "bf16". The default is "fp16", which widens to "tf32" if it overflows."""
    threads: int
    """For the CPU. The default takes every CPU that the process may use."""
    settings: Mapping[str, str | int | float | bool]
    """The model's own, named like the commands' flags: `{"iters": 6}`."""
    graphs: bool
    """False stops a GPU from replaying CUDA graphs."""
    progress: Callable[[float], object] | None
    """Is told the share of a call that is done. An exception that it raises ends the call."""


def native_options(options: Options) -> _native.Options:
    for name in options.keys() - Options.__optional_keys__:
        raise UsageError(f"there is no option {name}. A model's own settings go in `settings`, as a dictionary.")
    settings = {
        name.replace("_", "-"): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in options.get("settings", {}).items()
    }
    return _native.Options(
        str(options.get("device", "auto")),
        options.get("threads", 0),
        options.get("precision", "auto"),
        settings,
        options.get("graphs", True),
        warnings.warn,
        options.get("progress"),
    )


class Model:
    def __init__(self, weights: WeightsSource) -> None:
        self.weights = weights if isinstance(weights, Weights) else Weights(weights)
        self._lock = threading.RLock()
        self._busy = False

    @property
    def model_name(self) -> str:
        return self.weights.model_name

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Threads that share a model take turns."""
        with self._lock:
            if self._busy:
                raise UsageError("a model cannot be called from within its own call. Make a second from its weights.")
            try:
                self._busy = True
                yield
            finally:
                self._busy = False


class Task(Model, Generic[Native]):
    _native: Native

    @property
    def settings(self) -> dict[str, str]:
        """All of the model's settings, as they are in use."""
        return self._native.settings

    def prepare(self, width: int, height: int) -> None:
        """Does the set-up for frames of this size in advance."""
        with self._turn():
            self._native.prepare(width, height)


def pair(first: Any, last: Any) -> tuple[Pixels, Pixels]:
    before, after = Pixels("the first frame", first), Pixels("the last frame", last)
    require_count("the last frame", len(after.images), len(before.images))
    return before, after


class Interpolator(Task[_native.Interpolator]):
    """Makes the frame between two others.

    Motion is estimated on frames resized by `scale`. With `choose_scale` and `keep_still`, the results are those of the
    command `infer`, and without them those of the model's authors.
    """

    def __init__(
        self,
        weights: WeightsSource = "ifrnet-s",
        *,
        scale: float = 1,
        choose_scale: bool = False,
        keep_still: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(weights)
        self._native = _native.Interpolator.create(
            self.weights._native, native_options(options), scale, choose_scale, keep_still
        )

    def interpolate(self, first: Picture, last: Picture, time: float = 0.5, *, out: Picture | None = None) -> Picture:
        """The frame at `time`, from 0 at `first` to 1 at `last`. It is like `first`, unless it is written to `out`."""
        before, after = pair(first, last)
        made: Picture = before.new_pixels() if out is None else out
        target = Pixels("the output", made, writable=True)
        require_count("the output", len(target.images), len(before.images))
        with self._turn():
            self._native.run(before.images, after.images, time, target.images)
        if out is None:
            made = before.hand_over(made)
        return made

    __call__ = interpolate


class FlowEstimator(Task[_native.FlowEstimator]):
    """Estimates optical flow. With `warm_start`, which RPKNet has, each pair starts from the flow of the one before.

    The network gets the frames resized by `scale`. With `choose_scale`, the results are those of the command `infer`,
    and `max_scale` is the largest scale that is chosen.
    """

    def __init__(
        self,
        weights: WeightsSource = "neuflow",
        *,
        warm_start: bool = False,
        scale: float = 1,
        choose_scale: bool = False,
        max_scale: float = 1,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(weights)
        self._native = _native.FlowEstimator.create(
            self.weights._native, native_options(options), warm_start, scale, choose_scale, max_scale
        )

    def estimate(self, first: Any, last: Any, *, out: Any = None) -> Any:
        """How far each pixel of `first` has moved in `last`: float32, with x and y where `first` has its channels."""
        before, after = pair(first, last)
        made = before.new_flow() if out is None else out
        flows = flows_in("the output", made)
        require_count("the output", len(flows), len(before.images))
        with self._turn():
            self._native.run(before.images, after.images, flows)
        return before.hand_over(made) if out is None else out

    __call__ = estimate

    def next(self, frame: Any) -> Any:
        """The flow from the frame before to this one, with each frame encoded once. A sequence's first gives None."""
        pixels = Pixels("the frame", frame)
        image = pixels.single("the frame")
        made = pixels.new_flow()
        with self._turn():
            written = self._native.next(image, flows_in("the output", made)[0])
        return pixels.hand_over(made) if written else None

    def reset(self) -> None:
        """Begins a new sequence."""
        with self._turn():
            self._native.reset()


class Track(NamedTuple):
    """One object in one frame. Ids and categories count from 1, and the box is left, top, right, bottom in pixels."""

    id: int
    category: int
    score: float
    box: tuple[float, ...]
    coasting: bool = False
    """It was not found in this frame, and the box is where it was last seen."""


class Tracker(Task[_native.Tracker]):
    """Finds objects and follows them through a video."""

    def __init__(self, weights: WeightsSource, **options: Unpack[Options]) -> None:
        super().__init__(weights)
        self._native = _native.Tracker.create(self.weights._native, native_options(options))

    @property
    def class_names(self) -> list[str]:
        """Of category 1, 2 and so on. Empty if the weights do not tell."""
        return self._native.class_names

    def next(self, frame: Any, detections: Sequence[Track] | None = None) -> list[Track]:
        """The objects of the video's next frame. With `detections`, only one near such a box may start a track."""
        image = Pixels("the frame", frame).single("the frame")
        with self._turn():
            found = self._native.next(image, detections)
        return [Track(id_, category, score, tuple(box), coasting) for id_, category, score, box, coasting in found]

    __call__ = next

    def reset(self) -> None:
        """Begins a new video, whose ids start from 1."""
        with self._turn():
            self._native.reset()


def draw_tracks(frame: Any, tracks: Sequence[Track]) -> NDArray[np.uint8]:
    """The frame as RGB, with a box and an id for each track that is not coasting."""
    return _native.draw_tracks(Pixels("the frame", frame).single("the frame"), tracks)


class VideoInterpolator(Model):
    """Changes the rate of a video, with the scene cuts and the choice of scale of the command `infer`.

    The keywords mean what that command's flags do. With `scene_threshold=None`, no scene cuts are looked for.
    `max_scale=0.5` is its fast preset.
    """

    def __init__(
        self,
        weights: WeightsSource = "ifrnet-s",
        *,
        input_fps: float,
        factor: float | None = None,
        fps: float | None = None,
        slow: float = 1,
        drop_duplicates: bool = False,
        scene_threshold: float | None = _native.default_scene_threshold,
        plain: bool = False,
        straight: bool = False,
        scale: float = 1,
        max_scale: float = 1,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(weights)
        timing = (input_fps, factor, fps, slow, drop_duplicates, scene_threshold, plain, straight, scale, max_scale)
        self._native = _native.VideoInterpolator.create(self.weights._native, native_options(options), *timing)
        self._video = object()

    @property
    def cuts(self) -> int:
        """The scene cuts so far."""
        return self._native.cuts

    def __call__(
        self, frames: Iterable[Picture], times: Iterable[float] | None = None
    ) -> Iterator[tuple[float, Picture]]:
        """Yields the time in seconds and the picture of each output frame, and reads `frames` only as far as it must.

        Without `times`, the input's frames are evenly spaced. Each call begins a new video.
        """
        video = self._video = object()
        clock = None if times is None else iter(times)
        pixels = None

        def step(work: Callable[[], Any]) -> Any:
            with self._turn():
                if self._video is not video:
                    raise UsageError("this model has begun another video. Make one for each, from the same weights.")
                return work()

        def drain(like: Pixels) -> Iterator[tuple[float, Picture]]:
            while step(self._native.ready):
                made = like.new_pixels()
                time = step(partial(self._native.pull, Pixels("the output", made, writable=True).images[0]))
                yield time, like.hand_over(made)

        step(self._native.reset)
        for frame in frames:
            pixels = Pixels("the frame", frame)
            time = None if clock is None else next(clock, None)
            if clock is not None and time is None:
                raise UsageError("there are fewer times than frames. Give a time for each.")
            step(partial(self._native.push, pixels.single("the frame"), time))
            yield from drain(pixels)
        step(self._native.finish)
        if pixels is not None:
            yield from drain(pixels)
