"""What a long run shows while it lasts. Nothing that a job printed can act on the terminal."""

import os
import sys
import time

_BAR = 20
_REDRAW_SECONDS = 0.1


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


class Progress:
    """A bar on standard error, drawn only if that is a terminal. Lines that are to stay go above it."""

    def __init__(self, total: int) -> None:
        self.live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._total, self._done = total, 0
        self._start, self._drawn = time.monotonic(), 0.0
        self._shown = -1

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if self.live:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{line[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)

    def advance(self) -> None:
        self._done += 1

    def show(self, label: str) -> None:
        """Draws each new step, but not every label within one."""
        now = time.monotonic()
        if now - self._drawn > _REDRAW_SECONDS or self._shown != self._done:
            bar = "#" * (_BAR * self._done // self._total)
            self._draw(
                f"[{bar:.<{_BAR}}] {self._done}/{self._total} {now - self._start:.0f} s  {printable(label)}"
            )
            self._drawn, self._shown = now, self._done

    def say(self, text: str, alarm: bool = False, error: bool = False) -> None:
        stream = sys.stderr if error else sys.stdout
        red = alarm and stream.isatty() and not os.environ.get("NO_COLOR")
        first, gap, rest = printable(text).partition(" ")
        self._draw("")
        print((f"\x1b[1;31m{first}\x1b[0m" if red else first) + gap + rest, file=stream, flush=True)
        self._drawn = 0.0
