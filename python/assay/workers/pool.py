"""Keeps a worker for a subject, and replaces it when a fault or a hang has ended it."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import Any

from assay._calls import Call, Ran, Sample
from assay._frames import explain
from assay._outcomes import Undecided
from assay._running import Runner
from assay.workers.shipping import Shipment, pack


@cache
def _server(owner: int) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    """One for each process. It ends with that, and spares each worker the import of PyTorch."""
    ours, theirs = socket.socketpair()
    with theirs:
        start = "from assay.workers.serving import main; main()"
        process = subprocess.Popen(
            [sys.executable, "-c", start, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
    return ours, process


class _Worker:
    def __init__(self, shipment: bytes) -> None:
        self.channel, channel = Pipe()
        self._status, status = Pipe()
        with channel, status:
            socket.send_fds(
                _server(os.getpid())[0], [b"w"], [channel.fileno(), status.fileno(), 1, 2]
            )
        self._id: int = self._status.recv()
        self.channel.send_bytes(shipment)

    def wait_until_ready(self) -> str:
        try:
            description, error = pickle.loads(self.channel.recv_bytes())
        except (EOFError, ConnectionError):
            description, error = None, f"it ended with the status {self.exit_code()}"
        if description is None:
            raise Undecided(f"a new process could not load the subject: {error}")
        return str(description)

    def exit_code(self) -> int:
        return int(self._status.recv())

    def end(self) -> None:
        # Until its end has been reported, its id cannot have gone to another process.
        if not self._status.closed and not self._status.poll():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._id, signal.SIGKILL)
        self.channel.close()
        self._status.close()


class Workers:
    def __init__(self, runner: Runner) -> None:
        try:
            self._shipment = pack(Shipment.of(runner, runner.device))
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise TypeError(
                "on a GPU the subject and inputs run in another process, and cannot be sent there: "
                f"{explain(error)}\nDefine what they use at the top level of a module."
            ) from None
        self._current: _Worker | None = None
        #: After the first loss, others get ready while one works.
        self._spares: list[_Worker] = []
        self.description = ""

    def __enter__(self) -> Workers:
        try:
            self._take(spares=0)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: Any) -> None:
        for worker in filter(None, [self._current, *self._spares]):
            worker.end()

    def _take(self, spares: int) -> Connection:
        self._spares += [_Worker(self._shipment) for _ in range(spares + 1 - len(self._spares))]
        self._current = self._spares.pop(0)
        self.description = self._current.wait_until_ready()
        return self._current.channel

    def execute(self, job: Call | Sample, runs: int, time_limit: float) -> Ran:
        channel = self._current.channel if self._current else self._take(spares=2)
        assert self._current is not None
        ran: Ran
        try:
            channel.send_bytes(pack((job, runs, time_limit)))
            ran, is_lost = pickle.loads(channel.recv_bytes())
        except (EOFError, ConnectionError):
            ran, is_lost = _ending(self._current.exit_code(), time_limit), True
        if is_lost:
            self._current.end()
            self._current = None
        return ran


def _ending(code: int, time_limit: float) -> Ran:
    if code == -signal.SIGALRM:
        return Ran(faults=[("timeout", f"it did not end within {time_limit:.2g} s")])
    if code == -signal.SIGKILL:
        return Ran(obstacle="the system ended its process, as it does when memory runs out")
    how = f"the signal {signal.Signals(-code).name}" if code < 0 else f"the status {code}"
    return Ran(faults=[("crash", f"its process ended with {how}")])
