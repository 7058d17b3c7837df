"""The schedules that the tuner has found, which outlive the library that it ran with.

Each is a JSON file in a folder for its problem and its GPU, named for its range of M.
"""

import hashlib
import json
import re
import uuid
import warnings
from pathlib import Path
from typing import NamedTuple

from fp8gemm._cache import cache_root
from fp8gemm._compiler import Options

_VERSION = 1
# It goes into a program's text, where anything more could change what is computed.
_SCHEDULE = re.compile(r"#fp8gemm\.schedule<[\w\s=,\[\]]*>", re.ASCII)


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
    """Warns of each file that it cannot use, and leaves it as it is."""
    try:
        paths = sorted(
            path for path in _folder(source, options).iterdir() if path.suffix == ".json"
        )
    except OSError:
        return []
    winners = []
    for path in paths:
        try:
            winners.append(_parse(json.loads(path.read_bytes())))
        except (OSError, RecursionError, ValueError) as error:
            warnings.warn(
                f"ignoring the tuning result {path}: {error}", RuntimeWarning, stacklevel=2
            )
    return winners


def _parse(record: object) -> Winner:
    if not isinstance(record, dict) or record.get("version") != _VERSION:
        raise ValueError(f"it is not of version {_VERSION}")
    first, last, schedule = (record.get(key) for key in ("first_m", "last_m", "schedule"))
    if type(first) is not int or type(last) is not int or type(schedule) is not str:
        raise ValueError("it needs the integers first_m and last_m, and a schedule")
    if not _SCHEDULE.fullmatch(schedule):
        raise ValueError("its schedule is not like #fp8gemm.schedule<tile = [64, 64]>")
    return Winner(range(first, last + 1), schedule)
