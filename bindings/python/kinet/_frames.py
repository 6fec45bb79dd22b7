"""How the arrays of any library reach the native module, and how results go back to that library."""

import sys
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np

from . import _native
from ._errors import UsageError

Order = Literal["grey", "grey_alpha", "rgb", "bgr", "rgba", "bgra", "nv12", "p010", "yuv420", "yuv422", "yuv444"]
Matrix = Literal["by_size", "bt601", "bt709", "bt2020", "smpte240m"]

# DLPack's numbers for a GPU's own and managed memory, and for CUDA's default stream.
CUDA_DEVICES = (2, 13)
DEFAULT_STREAM = 1


@dataclass(frozen=True)
class Frame:
    """Pixels that are not plain RGB, such as `Frame("nv12", (y, uv))` or `Frame("bgr", array)`.

    `data` is one array, or a tuple with one for each plane of YUV. For 4:2:0 of an even size, one array of
    (1.5 * height, width) may hold all planes. `bits` says how many bits of uint16 samples are in use, if not all.
    """

    order: Order
    data: Any
    _: KW_ONLY
    matrix: Matrix = "by_size"
    full_range: bool = False
    bits: int = 0

    @property
    def planes(self) -> tuple[Any, ...]:
        return tuple(self.data) if isinstance(self.data, tuple | list) else (self.data,)


def capsule_of(array: Any, **options: int) -> Any:
    """Only DLPack 1.0 can say that an array is read-only, and earlier libraries do not take the request for it."""
    try:
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return array.__dlpack__(**options)


def export(array: Any) -> Any:
    """The array's DLPack capsule. On a GPU, the default stream then waits for the work that fills the array."""
    kind, index = array.__dlpack_device__()
    if kind not in CUDA_DEVICES:
        return capsule_of(array)
    torch = sys.modules.get("torch")
    # PyTorch exports only the tensors of its current device.
    with torch.cuda.device(index) if torch and isinstance(array, torch.Tensor) else nullcontext():
        return capsule_of(array, stream=DEFAULT_STREAM)


def borrow(role: str, array: Any, writable: bool = False) -> _native.Array:
    """The array's own memory."""
    if not hasattr(array, "__dlpack__") and not hasattr(array, "__array_interface__"):
        raise UsageError(f"{role} is a {type(array).__name__}. Give a NumPy array, or a tensor that has DLPack.")
    try:
        if not hasattr(array, "__dlpack__"):
            array = np.asarray(array)
        if not isinstance(array, np.ndarray):
            array = export(array)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise UsageError(f"{role} cannot be shared with kinet: {error}") from error
    try:
        return _native.Array.writable(array) if writable else _native.Array.readable(array)
    except TypeError:
        wanted = "a writable array" if writable else "an array"
        raise UsageError(f"{role} must be {wanted} of aligned numbers in the machine's byte order.") from None


def library_of(array: Any) -> Any:
    """The module whose `from_dlpack` makes arrays like this one, or None."""
    if hasattr(array, "__array_namespace__"):
        library = array.__array_namespace__()
        return library if hasattr(library, "from_dlpack") else None
    modules = (sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(array).__mro__)
    return next((module for module in modules if hasattr(module, "from_dlpack")), None)


class Pixels:
    """An argument that is one picture or a batch of them, as the native module sees it."""

    def __init__(self, role: str, given: Any, writable: bool = False) -> None:
        if isinstance(given, Frame):
            self.coding: Frame | None = replace(given, data=() if isinstance(given.data, tuple | list) else None)
            planes = given.planes
            coding: tuple[str | None, str, bool, int] = (given.order, given.matrix, given.full_range, given.bits)
        else:
            self.coding, planes, coding = None, (given,), (None, "by_size", False, 0)
        arrays = [borrow(role, plane, writable) for plane in planes]
        self.shapes = [array.shape for array in arrays]
        self.batched = len(arrays) == 1 and len(self.shapes[0]) == 4
        if self.batched and self.shapes[0][0] == 0:
            raise UsageError(f"{role} is an empty batch. Give it at least one picture.")
        items = [[arrays[0].item(i)] for i in range(self.shapes[0][0])] if self.batched else [arrays]
        self.images = [_native.Image(role, item, *coding) for item in items]
        self.sample = planes[0]
        self.library = library_of(self.sample)

    def single(self, role: str) -> _native.Image:
        if len(self.images) != 1:
            raise UsageError(f"{role} is a batch of {len(self.images)}. Give one picture at a time.")
        return self.images[0]

    def new_array(self, shape: list[int], dtype: str, axes: list[int] | None = None) -> Any:
        """Uninitialised memory on the same device. `axes` reorders its axes, and leaves the memory as it is."""
        axes = axes or list(range(len(shape)))
        gpu = self.images[0].gpu
        if gpu < 0:
            return np.empty(shape, dtype).transpose(axes)
        # This may be the memory of an earlier result that the caller has dropped, but that its current stream still
        # reads. An export puts kinet's writes after that stream's work.
        export(self.sample)
        return _native.gpu_array(shape, dtype, gpu, axes)

    def new_pixels(self) -> Any:
        planes = [self.new_array(shape, self.images[0].type) for shape in self.shapes]
        if self.coding is None:
            return planes[0]
        return replace(self.coding, data=planes[0] if self.coding.data is None else tuple(planes))

    def new_flow(self) -> Any:
        image = self.images[0]
        shape = [len(self.images), image.height, image.width, 2]
        if self.batched:
            return self.new_array(shape, "float32", [0, 3, 1, 2] if image.channels_first else None)
        return self.new_array(shape[1:], "float32", [2, 0, 1] if image.channels_first else None)

    def hand_over(self, made: Any) -> Any:
        """What one of the above gave, as arrays of the argument's own library. Nothing is copied."""
        if isinstance(made, Frame):
            return replace(made, data=self.hand_over(made.data))
        if isinstance(made, tuple):
            return tuple(map(self.hand_over, made))
        return made if self.library in (None, np) else self.library.from_dlpack(made)


def flows_in(role: str, given: Any) -> list[_native.Flow]:
    array = borrow(role, given, writable=True)
    items = [array.item(i) for i in range(array.shape[0])] if len(array.shape) == 4 else [array]
    return [_native.Flow(role, item) for item in items]


def require_count(role: str, count: int, wanted: int) -> None:
    if count != wanted:
        raise UsageError(
            f"{role} holds {count} pictures, but the first frame holds {wanted}. Give batches of one size."
        )


def convert_pixels(image: Any, out: Any) -> None:
    """Copies a picture into `out`, which may have another order, type or device."""
    source, target = Pixels("the picture", image), Pixels("the output", out, writable=True)
    _native.convert(source.single("the picture"), target.single("the output"))
