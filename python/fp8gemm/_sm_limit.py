"""Keeps matmuls off some of the SMs, to leave room for communication."""

import contextlib
import json
import re
from collections.abc import Iterator

from fp8gemm._compiler import Artifact

# The selector may pair CTAs in a cluster, however few SMs there are.
_FEWEST_SMS = 2
_SM_COUNT = re.compile(r"\bsm_count\b")

# Of the process and not of a thread, because autograd runs a backward pass on threads of its own.
_limit: int | None = None


def get_sm_limit() -> int | None:
    """What `set_sm_limit` last set."""
    return _limit


def set_sm_limit(count: int | None) -> None:
    """Makes every later matmul of this process occupy at most `count` SMs. None lifts the limit.

    Kernels are compiled for each limit, and a CUDA graph keeps the one that it was captured under.
    """
    global _limit
    if count is not None:
        if type(count) is not int:
            raise TypeError(f"the SM limit must be an int or None, not {type(count).__name__}")
        if count < _FEWEST_SMS:
            raise ValueError(f"the SM limit must be at least {_FEWEST_SMS}, not {count}")
    _limit = count


@contextlib.contextmanager
def sm_limit(count: int | None) -> Iterator[None]:
    """Calls `set_sm_limit` for the length of a `with` block."""
    outer = get_sm_limit()
    set_sm_limit(count)
    try:
        yield
    finally:
        set_sm_limit(outer)


def confine(artifact: Artifact, count: int) -> Artifact:
    """The same image, with a launch description that sizes its grids for `count` SMs."""
    description = json.loads(artifact.description)
    description.pop("functions_hash", None)
    for function in description["functions"]:
        for variant in function["variants"]:
            for launch in variant["launches"]:
                # A kernel that starts early would wait on the very SMs that are to stay free.
                launch["dependent"] = False
                launch["grid"], is_persistent = _SM_COUNT.subn(str(count), launch["grid"])
                if is_persistent or launch["cluster"] > 1:
                    # A given schedule may split K, or share an SM, whatever the count is.
                    function["preconditions"].append(
                        {
                            "holds": f"select({variant['when']}, le({launch['grid']}, {count}), 1)",
                            "message": f"the schedule has more CTAs than the SM limit of {count}",
                        }
                    )
    return artifact._replace(description=json.dumps(description).encode())
