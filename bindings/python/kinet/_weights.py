import os
from pathlib import Path

from . import _native
from ._commands import PACKAGE, fetch
from ._errors import Error, UsageError

BUNDLED = PACKAGE / "share" / "kinet" / "weights"


def bundled_weights(model: str = "ifrnet-s") -> Path:
    """The file of the weights that come with kinet, for "ifrnet-s", "rpknet" or "neuflow"."""
    return _native.bundled_weights(BUNDLED, model)


def locate(source: str | os.PathLike[str]) -> Path:
    if not isinstance(source, str) or os.path.exists(source):
        return Path(source)
    if source.lower().replace("_", "-") in _native.model_names():
        return bundled_weights(source)
    if "\0" in source:
        raise Error("the name of the weights holds a null character. Give a file's contents as bytes.")
    return fetch(source)


class Weights:
    """Weights that have been read once. The models that are made from them share one copy on each device.

    `source` is a file, a training run's folder, the bytes of a file, or a name. The name is that of a bundled model
    such as "neuflow", or anything that the commands download, such as "rpknet-sintel".
    """

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            self._native = _native.Weights.decode(memoryview(source).cast("B"))
        elif isinstance(source, str | os.PathLike):
            self._native = _native.Weights.open(locate(source))
        else:
            raise UsageError(f"the weights are a {type(source).__name__}. Give a path, a name, or a file's bytes.")

    @property
    def model_name(self) -> str:
        return self._native.model_name
