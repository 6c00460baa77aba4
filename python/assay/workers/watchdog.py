"""Ends a worker whose subject hangs.

The process is always due to be ended by an alarm, which a thread puts off while it sees progress.
So a hang is caught even if it holds Python's lock.
"""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

#: The seconds that host code gets on top of a case's limit, and that a compile gets in all.
_HOST_SECONDS, _COMPILE_SECONDS = 60.0, 900.0
#: The seconds on top of the limit for which one call may hold Python's lock.
_LOCKED_SECONDS = 10.0
_SECONDS_BETWEEN = 0.02
_COMPILERS = (
    "/triton/compiler/",
    "/triton/runtime/build",
    "/triton/runtime/autotuner",
    "/torch/_inductor/",
    "/torch/_dynamo/convert_frame",
    "/torch/utils/cpp_extension",
    "/assay/_building.py",
    "<frozen importlib",
)


def _is_compiling() -> bool:
    for frame in sys._current_frames().values():
        while frame.f_back and not any(part in frame.f_code.co_filename for part in _COMPILERS):
            frame = frame.f_back
        if frame.f_back:
            return True
    return False


class Watchdog:
    def __init__(self, device: str) -> None:
        self._stream = torch.cuda.default_stream() if device == "cuda" else None
        self._lock = threading.Lock()
        #: Replaced for each case, and None between them.
        self._watch: _Watch | None = None
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        threading.Thread(target=self._patrol, daemon=True).start()

    @contextmanager
    def watching(self, limit: float) -> Iterator[None]:
        self._watch = _Watch(limit, self._stream)
        signal.setitimer(signal.ITIMER_REAL, limit + _LOCKED_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._watch = None
                signal.setitimer(signal.ITIMER_REAL, 0)

    def _patrol(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN)
            if watch := self._watch:
                # The driver may keep this thread waiting for as long as a kernel runs.
                self._arm(watch, watch.limit + _LOCKED_SECONDS)
                self._arm(watch, watch.seconds_left())

    def _arm(self, watch: "_Watch", seconds: float) -> None:
        with self._lock:
            if watch is self._watch:
                signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-6))


class _Watch:
    """The watch over one case."""

    def __init__(self, limit: float, stream: torch.cuda.Stream | None) -> None:
        self.limit = limit
        self._stream = stream
        self._start = self._last_look = time.monotonic()
        self._host_seconds = 0.0
        #: An event behind all that the GPU had been given at some time, and that time.
        self._mark: tuple[torch.cuda.Event, float] | None = None

    def seconds_left(self) -> float:
        now = time.monotonic()
        waited, self._last_look = now - self._last_look, now
        if self._is_gpu_stuck(now):
            return 0
        if _is_compiling():
            return self._start + self.limit + _COMPILE_SECONDS - now
        self._host_seconds += min(waited, 1)
        return self.limit + min(_LOCKED_SECONDS, _HOST_SECONDS - self._host_seconds)

    def _is_gpu_stuck(self, now: float) -> bool:
        # Most cases end before this, and so are spared the events.
        if self._stream is None or now - self._start < self.limit / 4:
            return False
        try:
            if self._mark is None or self._mark[0].query():  # type: ignore[no-untyped-call]
                self._mark = (self._stream.record_event(), now)
        except RuntimeError:
            # The subject's own thread will meet the same fault, and report it.
            return False
        return now - self._mark[1] > self.limit
