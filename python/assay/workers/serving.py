"""The other end of a pool: a process that has imported PyTorch, and forks a worker on request."""

import os
import pickle
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection

import torch

# Any backward pass imports this, which takes each worker a second or more.
import torch.fx.experimental.symbolic_shapes

from assay._frames import explain
from assay.workers.shipping import pack
from assay.workers.watchdog import Watchdog


def _has_lost_gpu() -> bool:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def _work(connection: Connection) -> None:
    """Answers the shipment with the device's name, and then each case with what came of it."""
    try:
        runner = pickle.loads(connection.recv_bytes()).open()
        is_gpu = runner.device == "cuda"
        if isinstance(runner.subject, torch.nn.Module):
            runner.subject.to(runner.device)
        torch.zeros(1, device=runner.device)
    except Exception as error:
        connection.send_bytes(pack((None, explain(error))))
        return
    connection.send_bytes(pack((torch.cuda.get_device_name() if is_gpu else "cpu", "")))
    watchdog = Watchdog(runner.device)
    is_lost = False
    while not is_lost:
        job, runs, limit = pickle.loads(connection.recv_bytes())
        with watchdog.watching(limit):
            ran = runner.run(job, runs)
            is_lost = is_gpu and bool(ran.faults) and _has_lost_gpu()
        sys.stdout.flush()
        connection.send_bytes(pack((ran, is_lost)))


def _supervise(channel: int, status: int, out: int, err: int) -> None:
    """Starts a worker, and tells its id and then how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    worker = os.fork()
    if worker == 0:
        os.dup2(out, 1)
        os.dup2(err, 2)
        try:
            _work(Connection(channel))
        except (EOFError, ConnectionError):
            pass
        except Exception:
            traceback.print_exc()
            os._exit(1)
        return
    os.close(channel)
    report = Connection(status)
    report.send(worker)
    report.send(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))


def main() -> None:
    requests = socket.socket(fileno=int(sys.argv[1]))
    # An interrupt is for the parent, which ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while files := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                _supervise(*files)
            finally:
                os._exit(0)
        for file in files:
            os.close(file)
    os._exit(0)
