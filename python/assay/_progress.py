"""One line on the terminal, redrawn in place and wiped at the end."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: A check that ends sooner than this shows nothing.
_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN = 0.1


def _open_terminal() -> int | None:
    """pytest captures both streams, so under it the terminal is opened by itself."""
    if os.isatty(2):
        return os.dup(2)
    if "PYTEST_CURRENT_TEST" not in os.environ or "PYTEST_XDIST_WORKER" in os.environ:
        return None
    try:
        return os.open("/dev/tty", os.O_WRONLY)
    except OSError:
        return None


@contextmanager
def progress(name: str) -> Iterator[Callable[[str, int], None]]:
    """Gives a function that shows the step under way, and its cases so far."""
    terminal = _open_terminal()
    next_draw = time.monotonic() + _QUIET_SECONDS
    has_drawn = False

    def draw(line: str) -> None:
        # The cursor goes back to where it was, and long lines do not wrap, so pytest's dots stay.
        if terminal is not None:
            os.write(terminal, f"\0337\033[?7l\033[K{line}\033[?7h\0338".encode())

    def show(step: str, done: int) -> None:
        nonlocal next_draw, has_drawn
        if time.monotonic() >= next_draw:
            next_draw, has_drawn = time.monotonic() + _SECONDS_BETWEEN, True
            draw(f" assay: {name}: {step}{f', {done} done' if done else ''}")

    try:
        yield show
    finally:
        if has_drawn:
            draw("")
        if terminal is not None:
            os.close(terminal)
