"""Fuzzes the readers of the kernel cache and of tuning results.

An input's first byte says what the rest is: `t`, a tuning result; `k`, a cache entry; `b`, one that
lacks its checksum; anything else, an entry's label. The last two get past the checksum.
"""

import hashlib
import os
import sys
import tempfile
import warnings
from pathlib import Path

from fp8gemm._core import _cache, _capi, _tuned
from fp8gemm._core._compiler import Options

OPTIONS = Options("sm_90a", _capi.PTX, 132)


def try_input(data: bytes) -> bool:
    """Whether the file was accepted. An exception is the only failure."""
    kind, contents = data[:1], data[1:]
    if kind == b"t":
        return try_tuning_result(contents)
    if kind == b"b":
        contents = hashlib.sha256(contents).digest() + contents
    elif kind != b"k":
        contents = _cache._encode(contents, b"{}", b"image")
    return try_entry(contents)


def write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # Overwriting makes some file systems flush.
    path.write_bytes(contents)


def try_entry(contents: bytes) -> bool:
    cache = _cache.DiskCache("source", OPTIONS)
    write(cache._path(1), contents)
    (entry,) = _cache.entries()
    assert entry.artifact == cache.read(1)
    assert entry.label is None or [*map(type, entry.label)] == [str, str, int, str]
    return entry.artifact is not None


def try_tuning_result(contents: bytes) -> bool:
    write(_tuned._folder("source", OPTIONS) / "1-1.json", contents)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        winners = _tuned.load("source", OPTIONS)
    assert len(winners) + len(caught) == 1
    for winner in winners:
        # It becomes part of a program's text, and must not reach past its clause.
        assert winner.schedule.isascii()
        assert not set(winner.schedule) & set('()"/')
    return bool(winners)


def main() -> None:
    import atheris

    for module in (_cache, _tuned):
        for name, value in vars(module).items():
            if getattr(value, "__module__", None) == module.__name__ and hasattr(value, "__code__"):
                setattr(module, name, atheris.instrument_func(value))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FP8GEMM_CACHE_DIR"] = folder
        atheris.Setup(sys.argv, try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
