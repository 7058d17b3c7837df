"""The schedules that the tuner has found, which outlive the library that it ran with.

Each is a JSON file in a folder for its problem and its GPU, named for its range of M. Another
version may spell the problem in other text, and so use another folder, which is then read too.
"""

import contextlib
import functools
import hashlib
import json
import re
import uuid
import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from fp8gemm._core._cache import cache_root
from fp8gemm._core._compiler import Options

_VERSION = 1
# It goes into a program's text, where anything more could change what is computed.
_SCHEDULE = re.compile(r"#fp8gemm\.schedule<[\w\s=,\[\]]*>", re.ASCII)
_COMMENT_OR_NAME = re.compile(r"//.*|[%@^][\w.$#]+")
_TYPE_OR_SETTING = re.compile(r"tensor<[^>]*>|\b(?:block|expected_m)\s*=\s*(?:\[[^]]*\]|\d+)")
_WORD = re.compile(r"\b[a-z_][\w.]*")


class Winner(NamedTuple):
    rows: range
    schedule: str


def _folder(source: str, options: Options) -> Path:
    key = json.dumps([source, options.target, options.sm_count])
    return cache_root() / "tuned" / hashlib.sha256(key.encode()).hexdigest()


def store(source: str, options: Options, winner: Winner) -> None:
    folder = _folder(source, options)
    folder.mkdir(parents=True, exist_ok=True)
    record = {
        "version": _VERSION,
        "target": options.target,
        "sm_count": options.sm_count,
        "source": source,
        "first_m": winner.rows[0],
        "last_m": winner.rows[-1],
        "schedule": winner.schedule,
    }
    temporary = folder / f"{uuid.uuid4().hex}.partial"
    temporary.write_text(json.dumps(record, indent=2), encoding="utf-8")
    temporary.replace(folder / f"{winner.rows[0]}-{winner.rows[-1]}.json")


def load(source: str, options: Options) -> list[Winner]:
    """This version's come first. It warns of each file that it cannot use, and leaves it as is."""
    own = _folder(source, options)
    wanted = _summarize(source), options.target, options.sm_count
    others = [each for each in _list(own.parent) if each != own and _subject(each) == wanted]
    paths = [path for folder in (own, *others) for path in _list(folder) if path.suffix == ".json"]
    winners = []
    for path in paths:
        try:
            winners.append(_parse(json.loads(path.read_bytes())))
        except (OSError, RecursionError, ValueError) as error:
            warnings.warn(
                f"ignoring the tuning result {path}: {error}", RuntimeWarning, stacklevel=2
            )
    return winners


def _list(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


@functools.cache
def _subject(folder: Path) -> Hashable:
    """The problem and the GPU of a folder's results. Its name is their hash, so they stay."""
    for path in _list(folder):
        with contextlib.suppress(KeyError, OSError, RecursionError, TypeError, ValueError):
            record = json.loads(path.read_bytes())
            return _summarize(record["source"]), record["target"], record["sm_count"]
    return None


def _summarize(source: str) -> Hashable:
    """What a matmul's speed depends on: its types, blocks and keywords, and its epilogue's ops.

    Names, white space, the order of keywords and the epilogue's numbers are left out. A schedule
    that is taken for another problem's can only cost time, since the compiler checks it.
    """
    text = _COMMENT_OR_NAME.sub("", source).partition("fp8gemm.matmul")[2]
    clauses, _, region = text.partition("return")[0].partition("epilogue")
    types = tuple("".join(each.split()) for each in _TYPE_OR_SETTING.findall(clauses))
    ops = {word for word in _WORD.findall(region) if "." in word} - {"arith.constant"}
    # An input may be a number, of type f32. Those that are tensors are among the types.
    words = set(_WORD.findall(_TYPE_OR_SETTING.sub("", clauses))) - {"ins", "f32", "zero_padding"}
    return types, frozenset(words), frozenset(ops)


def _parse(record: object) -> Winner:
    if not isinstance(record, dict) or record.get("version") != _VERSION:
        raise ValueError(f"it is not of version {_VERSION}")
    first, last, schedule = (record.get(key) for key in ("first_m", "last_m", "schedule"))
    if type(first) is not int or type(last) is not int or type(schedule) is not str:
        raise ValueError("it needs the integers first_m and last_m, and a schedule")
    if not _SCHEDULE.fullmatch(schedule):
        raise ValueError("its schedule is not like #fp8gemm.schedule<tile = [64, 64]>")
    return Winner(range(first, last + 1), schedule)
