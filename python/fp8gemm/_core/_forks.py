"""Makes a fork wait until no other thread holds one of our locks, or of the library's.

A child has only the thread that forked, so a lock that another held would stay held for ever.
"""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator

_changed = threading.Condition()
# How many `postponed` blocks each thread is in.
_depths: Counter[int] = Counter()
_forking: set[int] = set()


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """No other thread forks during this block. Enter it before taking a lock."""
    thread = threading.get_ident()
    with _changed:
        # A fork goes ahead of new blocks, or busy threads could put it off without end.
        _changed.wait_for(lambda: thread in _depths or not _forking)
        _depths[thread] += 1
    try:
        yield
    finally:
        with _changed:
            _depths[thread] -= 1
            if not _depths[thread]:
                del _depths[thread]
                _changed.notify_all()


def _before_fork() -> None:
    thread = threading.get_ident()
    _changed.acquire()
    _forking.add(thread)
    _changed.wait_for(lambda: _depths.keys() <= {thread})


def _resume_parent() -> None:
    _forking.remove(threading.get_ident())
    _changed.notify_all()
    _changed.release()


def _resume_child() -> None:
    global _changed
    _changed = threading.Condition()
    _forking.clear()


os.register_at_fork(
    before=_before_fork, after_in_parent=_resume_parent, after_in_child=_resume_child
)
