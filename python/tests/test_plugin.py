"""`pytest --assay`, on a suite that knows nothing of assay."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CONFTEST = "import torch\nHAS_GPU = torch.cuda.is_available()\n"
SUITE = """
import pytest
import torch
import triton_kernels as kernels
from conftest import HAS_GPU

pytestmark = pytest.mark.skipif(not HAS_GPU, reason="no GPU")
TWOS = torch.full((100,), 2.0, device="cuda")

@pytest.fixture
def x():
    return torch.ones(100, device="cuda")

def test_right(x):
    assert torch.cuda.get_device_capability() == (8, 0)
    torch.testing.assert_close(kernels.tuned_double()(x.mul_(2)), TWOS * 2)

def test_plain():
    assert TWOS.is_cuda

def test_strays(x):
    try:
        kernels.scale(x, fault="no_mask")
    except Exception:
        pytest.skip("not supported")

def test_one_config_is_wrong(x):
    torch.testing.assert_close(kernels.tuned_double("wrong_value")(x), TWOS)

def test_graph():
    torch.cuda.CUDAGraph()
"""


def run_suite(*arguments):
    Path("conftest.py").write_text(CONFTEST)
    Path("test_suite.py").write_text(SUITE)
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    return subprocess.run(
        [sys.executable, "-m", "pytest", "--assay", "--assay-arch=sm_80", "-rf", *arguments],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("workers", [(), ("-n", "2")])
def test_a_suite_runs_as_it_is(workers):
    run = run_suite(*workers)
    assert run.returncode == 1
    for words in (
        "2 failed, 2 passed, 1 skipped",
        "test_strays - assay.Failure: out_of_bounds",
        "It ran with the config {BLOCK: 64,",
        "9 launches of 2 Triton kernels checked on sm_80",
        "1 test passed with launches checked, 1 passed and launched nothing, and 1 met a fault",
        "test_suite.py::test_graph: the simulator cannot imitate CUDA graphs",
    ):
        assert words in run.stdout


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("-k", "right or graph"), 0),
        (("-k", "right or graph", "--assay-strict"), 1),
        (("-k", "graph"), 1),
        (("--assay-arch=sm_1",), 4),
    ],
)
def test_the_exit_code(arguments, code):
    assert run_suite(*arguments).returncode == code
