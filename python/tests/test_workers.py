"""Workers, which these tests use on the host so that they need no GPU."""

import contextlib
import ctypes
import importlib
import os
import threading
import time
from pathlib import Path

import assay
import pytest
import torch
from assay.workers.pool import Workers
from helpers import check, double, finding_of, trained_matrix

FACTOR = 2


@pytest.fixture(autouse=True)
def in_workers(monkeypatch):
    @contextlib.contextmanager
    def open_device(runner, shares_state):
        with Workers(runner) as workers:
            yield workers.execute, workers.description

    monkeypatch.setattr("assay._request.open_device", open_device)


def scaled(x):
    return x * FACTOR


def test_a_subject_runs_in_another_process_with_its_gradient():
    parent = os.getpid()
    assert (
        check(lambda x: x * (2 if os.getpid() != parent else 0), double, trained_matrix).passed > 0
    )


def test_a_large_case_is_made_in_the_worker():
    result = check(scaled, double, sizes={"rows": (1, 2048), "cols": (1, 2048)}, cases=4)
    assert "of up to 4194304 elements" in str(result)


def test_a_worker_sees_what_the_test_has_changed(monkeypatch):
    monkeypatch.setitem(globals(), "FACTOR", 3)
    monkeypatch.setenv("OFFSET", "1")
    assert check(lambda x: scaled(x) + int(os.environ["OFFSET"]), lambda x: x * 3 + 1).passed > 0
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert check(lambda x: x * (0 if torch.backends.cudnn.allow_tf32 else 2), double).passed > 0


def test_a_worker_finds_the_module_that_registers_an_op(monkeypatch):
    Path("registers.py").write_text(
        "import torch\n"
        "torch.library.define('assay_workers::double', '(Tensor x) -> Tensor')\n"
        "torch.library.impl('assay_workers::double', 'cpu', lambda x: x * 2)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module("registers")
    assert check(lambda x: torch.ops.assay_workers.double(x), double).passed > 0
    torch.library.define("assay_workers::local", "(Tensor x) -> Tensor")
    with pytest.raises(assay.Undecided, match="registers the op assay_workers::local"):
        check(lambda x: torch.ops.assay_workers.local(x), double)


def test_a_compiled_function_runs_compiled():
    def subject(x):
        return x * (2 if torch.compiler.is_compiling() else 3)

    compiled = torch.compile(subject, backend="aot_eager")
    assert check(compiled, double, sizes={"rows": [4], "cols": [8]}, cases=4).passed > 0


def test_a_crash_is_a_finding_that_shrinks():
    def subject(x):
        return ctypes.string_at(0) if x.shape[1] > 2 else x * 2

    finding = finding_of(subject, double)
    assert (finding.kind, finding.sizes) == ("crash", {"rows": 1, "cols": 3})
    assert "SIGSEGV" in finding.message


def test_a_hang_is_a_finding_even_if_it_holds_the_interpreter():
    def subject(x):
        import assay.workers.watchdog as watchdog

        watchdog._LOCKED_SECONDS = 0.1
        time.sleep(0.05)
        return ctypes.PyDLL(None).sleep(100)

    finding = finding_of(subject, double, sizes={"rows": [1], "cols": [1]}, timeout=0.2)
    assert finding.kind == "timeout"


def test_a_subject_that_cannot_be_sent_is_refused_with_the_cure():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="top level of a module"):
        check(lambda x: lock and x * 2, double)


def test_a_subject_that_cannot_be_loaded_is_undecided():
    class Fragile:
        def __call__(self, x):
            return x * 2

        def __reduce__(self):
            return int, ("not a number",)

    with pytest.raises(assay.Undecided, match="not a number"):
        check(Fragile(), double)
