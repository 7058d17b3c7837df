"""Shows how far a command or a long call has got."""

import sys
import threading
import time

# Work that a program did not ask to watch shows its progress once it has taken so long.
DELAY_SECONDS = 3
_BAR_WIDTH = 30


class Progress:
    """A bar on stderr. Where that is no terminal, each drawing has a line of its own.

    It waits for `delay` seconds before each drawing but the last.
    """

    def __init__(self, total: int, unit: str, delay: float = 0) -> None:
        self._total, self._done = total, 0
        self._unit = unit
        self._lock = threading.Lock()
        self._delay, self._next_time, self._is_shown = delay, time.monotonic() + delay, False
        self._draw()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            self._draw()

    def finish(self) -> None:
        if self._is_shown and sys.stderr.isatty():
            print(file=sys.stderr)

    def _draw(self) -> None:
        is_last = self._is_shown and self._done == self._total
        if not self._total or (time.monotonic() < self._next_time and not is_last):
            return
        self._next_time, self._is_shown = time.monotonic() + self._delay, True
        fraction = self._done / self._total
        bar = "#" * round(fraction * _BAR_WIDTH)
        end = "\r" if sys.stderr.isatty() else "\n"
        line = f"[{bar:{_BAR_WIDTH}}] {fraction:4.0%}  {self._done} {self._unit}"
        print(line, end=end, file=sys.stderr, flush=True)
