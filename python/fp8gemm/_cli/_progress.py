"""Shows how far a command has got."""

import sys
import threading

_BAR_WIDTH = 30


class Progress:
    """A bar on stderr. Where that is no terminal, each step has a line of its own."""

    def __init__(self, total: int, unit: str) -> None:
        self._total, self._done = total, 0
        self._unit = unit
        self._lock = threading.Lock()
        self._draw()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            self._draw()

    def finish(self) -> None:
        if sys.stderr.isatty():
            print(file=sys.stderr)

    def _draw(self) -> None:
        fraction = self._done / self._total
        bar = "#" * round(fraction * _BAR_WIDTH)
        end = "\r" if sys.stderr.isatty() else "\n"
        line = f"[{bar:{_BAR_WIDTH}}] {fraction:4.0%}  {self._done} {self._unit}"
        print(line, end=end, file=sys.stderr, flush=True)
