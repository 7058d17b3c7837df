"""Keeps compiled kernels on disk.

One folder holds the variants of one program, each in a file named for the M that it was compiled
for. A file is a SHA-256 of the rest, the description's length, the description and the image.
There are no locks: a rename publishes a file, and one that fails its checksum counts as absent.
"""

import contextlib
import functools
import hashlib
import json
import os
import uuid
from pathlib import Path

from fp8gemm import _capi, _compiler
from fp8gemm._compiler import Artifact, Options

_FORMAT = "v1"
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 32
_LENGTH_BYTES = 8


class DiskCache:
    """The stored variants of one source under one set of options."""

    def __init__(self, source: str, options: Options) -> None:
        self._folder = cache_root() / _FORMAT / _key(source, options)

    def stored_sizes(self) -> list[int]:
        """The values of M that have an entry."""
        try:
            stems = [path.stem for path in self._folder.iterdir() if path.suffix == _SUFFIX]
        except OSError:
            return []
        return [int(stem) for stem in stems if stem.isdecimal()]

    def read(self, m: int) -> Artifact | None:
        try:
            return _decode(self._path(m).read_bytes())
        except OSError:
            return None

    def write(self, m: int, artifact: Artifact) -> None:
        """Stores `artifact` if it can: a full or read-only disk only costs compile time."""
        temporary = self._folder / f"{uuid.uuid4().hex}.partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(_encode(artifact))
            temporary.replace(self._path(m))
        except OSError:
            with contextlib.suppress(OSError):
                temporary.unlink()

    def _path(self, m: int) -> Path:
        return self._folder / f"{m}{_SUFFIX}"


def cache_root() -> Path:
    if override := os.environ.get("FP8GEMM_CACHE_DIR"):
        return Path(override).absolute()
    xdg_cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    # Unlike Path.home(), this does not raise for a user who has no home.
    home = Path(os.path.expanduser("~"))  # noqa: PTH111
    return (xdg_cache if xdg_cache.is_absolute() else home / ".cache") / "fp8gemm"


def _key(source: str, options: Options) -> str:
    assembled = options.image_kind == _capi.CUBIN
    assembler = _compiler.find_assembler(options.target).identity if assembled else None
    inputs = json.dumps([source, options, _library_identity(), assembler])
    return hashlib.sha256(inputs.encode()).hexdigest()


@functools.cache
def _library_identity() -> str:
    """A hash of the contents, which tells apart two builds of one version."""
    digest = hashlib.sha256()
    with _capi.library_path().open("rb") as library:
        while chunk := library.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _encode(artifact: Artifact) -> bytes:
    length = len(artifact.description).to_bytes(_LENGTH_BYTES, "little")
    body = length + artifact.description + artifact.image
    return hashlib.sha256(body).digest() + body


def _decode(entry: bytes) -> Artifact | None:
    checksum, body = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    image_start = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
    return Artifact(image=body[image_start:], description=body[_LENGTH_BYTES:image_start])
