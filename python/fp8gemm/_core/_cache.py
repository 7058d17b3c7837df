"""Keeps compiled kernels on disk.

One folder holds the variants of one program, each in a file named for the M that it was compiled
for. A file is a SHA-256 of the rest, then a label, the description and the image, with lengths.
There are no locks: a rename publishes a file, and one that fails its checksum counts as absent.
So any process may evict any file. A file's modification time is that of its last use.
"""

import contextlib
import functools
import glob
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fp8gemm._core import _capi, _compiler
from fp8gemm._core._compiler import Artifact, Options

_FORMAT = "v2"
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 32
_LENGTH_BYTES = 8
_PARTS = 3
_DEFAULT_MAX_BYTES = 2**30
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}
# Eviction frees this share of the limit, so that few writes have to look at every file.
_HEADROOM = 0.1
_OWN_FILE = re.compile(r"v\d+/[0-9a-f]{64}/(\d+\.kernel|[0-9a-f]{32}\.partial)")


class Label(NamedTuple):
    """What an entry was compiled from, and by which library."""

    source: str
    target: str
    sm_count: int
    library: str


class Entry(NamedTuple):
    """A file of the cache. One that is damaged, or of another format, has only a path."""

    path: Path
    label: Label | None = None
    artifact: Artifact | None = None

    @property
    def is_current(self) -> bool:
        return self.label is not None and self.label.library == _library_identity()


class DiskCache:
    """The stored variants of one source under one set of options."""

    def __init__(self, source: str, options: Options) -> None:
        self._root = cache_root()
        self._folder = self._root / _FORMAT / _key(source, options)
        self._options = options
        self._label = Label(source, options.target, options.sm_count, _library_identity())
        self._max_bytes = max_bytes()

    def stored_sizes(self) -> list[int]:
        """The values of M that have an entry."""
        try:
            stems = [path.stem for path in self._folder.iterdir() if path.suffix == _SUFFIX]
        except OSError:
            return []
        return [int(stem) for stem in stems if stem.isdecimal()]

    def read(self, m: int) -> Artifact | None:
        with contextlib.suppress(OSError):  # It is absent, or the folder is only for reading.
            os.utime(self._path(m))
        return _read_entry(self._path(m)).artifact

    def read_or_compile(self, m: int) -> Artifact:
        artifact = self.read(m)
        if artifact is None:
            artifact = _compiler.compile_variant(self._label.source, self._options, m)
            self.write(m, artifact)
        return artifact

    def list_variants(self) -> list[list[range]]:
        return _compiler.list_variants(self._label.source, self._options)

    def ensure(self, ranges: list[range]) -> int:
        """Compiles a variant unless it is stored, and gives the M that names its entry."""
        # A call names an entry by its own M, which may be any that the variant serves.
        served = (m for m in self.stored_sizes() if any(m in rows for rows in ranges))
        m = next(filter(self.read, served), max(ranges[0].start, 1))
        self.read_or_compile(m)
        return m

    def write(self, m: int, artifact: Artifact) -> None:
        """Stores `artifact` if it can: a full or read-only disk only costs compile time."""
        temporary = self._folder / f"{uuid.uuid4().hex}.partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            label = json.dumps(self._label).encode()
            size = temporary.write_bytes(_encode(label, artifact.description, artifact.image))
            temporary.replace(self._path(m))
            _count_write(self._root, self._max_bytes, size)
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


def max_bytes() -> int:
    text = os.environ.get("FP8GEMM_CACHE_MAX_SIZE")
    if not text:
        return _DEFAULT_MAX_BYTES
    if not (size := re.fullmatch(r"([0-9]+)([KMG]?)", text.upper())):
        raise ValueError(
            f"FP8GEMM_CACHE_MAX_SIZE must be a number of bytes, or like 500M or 4G, not {text!r}"
        )
    return int(size[1]) * _UNITS[size[2]]


def entries() -> Iterator[Entry]:
    return (_read_entry(Path(path)) for path in sorted(_own_files(cache_root())))


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # Other entries are left.
        path.parent.rmdir()


def _own_files(root: Path) -> Iterator[str]:
    """Only files that are named as the cache names its own, since the folder may hold others."""
    # Unlike Path.glob, this goes on when another process removes a folder under it.
    names = glob.iglob("v*/*/*", root_dir=root)  # noqa: PTH207
    return (f"{root}/{name}" for name in names if _OWN_FILE.fullmatch(name))


# For each folder and limit, the bytes that this process may write before it evicts again.
_allowances: dict[tuple[Path, int], float] = {}


def _count_write(root: Path, limit: int, size: int) -> None:
    allowance = _allowances.get((root, limit), 0) - size
    if allowance < 0:
        allowance = limit * _HEADROOM
        _evict(root, limit - allowance)
    _allowances[root, limit] = allowance


def _evict(root: Path, room: float) -> None:
    """Keeps the most recently used files that fit in `room` bytes."""
    files = []
    for path in _own_files(root):
        with contextlib.suppress(OSError):  # Another process was quicker.
            status = os.stat(path)  # noqa: PTH116 (a Path for each would double the time)
            files.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):  # It is another user's.
                remove(Path(path))


def _read_entry(path: Path) -> Entry:
    is_readable = path.parents[1].name == _FORMAT and path.suffix == _SUFFIX
    parts = _read_parts(path) if is_readable else None
    if parts is None or (label := _parse_label(parts[0])) is None:
        return Entry(path)
    return Entry(path, label, Artifact(image=parts[2], description=parts[1]))


def _parse_label(text: bytes) -> Label | None:
    try:
        fields = json.loads(text)
    except (RecursionError, ValueError):
        return None
    is_label = isinstance(fields, list) and [*map(type, fields)] == [str, str, int, str]
    return Label(*fields) if is_label else None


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


def _encode(*parts: bytes) -> bytes:
    body = b"".join(len(part).to_bytes(_LENGTH_BYTES, "little") + part for part in parts)
    return hashlib.sha256(body).digest() + body


def _read_parts(path: Path) -> list[bytes] | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, body = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    parts: list[bytes] = []
    while body:
        end = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
        if end > len(body) or len(parts) == _PARTS:
            return None
        parts.append(body[_LENGTH_BYTES:end])
        body = body[end:]
    return parts if len(parts) == _PARTS else None
