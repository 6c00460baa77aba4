import functools
import subprocess
import sys
from pathlib import Path

import assay
import pytest
import torch
from helpers import check, double, finding_of, matrix, trained_matrix

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(autouse=True)
def gpu_in_use():
    """The test's own process has used the GPU, and still can afterwards."""
    ones = torch.ones(4, device="cuda")
    yield
    assert ones.sum().item() == 4


def kernel(fault=""):
    import gpu_kernels

    return functools.partial(gpu_kernels.double, fault=fault)


def vector(n):
    return (torch.randn(n, device="cuda", dtype=torch.bfloat16),)


def test_a_right_kernel_passes_on_the_default_device():
    result = assay.check(kernel(), double, inputs=vector, sizes={"n": (1, 1 << 22)})
    assert "passed on cuda" in str(result)


@pytest.mark.parametrize(
    ("fault", "kind", "n"),
    [
        ("no_tail", "unwritten_output", 1),
        ("no_mask", "out_of_bounds", 1),
        ("changes_input", "input_modified", 1),
        ("wild_store", "out_of_bounds", 41),
    ],
)
def test_a_fault_is_a_finding_that_shrinks(fault, kind, n):
    finding = finding_of(kernel(fault), double, vector, {"n": (1, 64)}, device="cuda")
    assert (finding.kind, finding.device) == (kind, "cuda")
    assert n <= finding.sizes["n"] <= 1.25 * n


def test_a_hang_is_a_finding():
    finding = finding_of(kernel("hang"), double, vector, {"n": (1, 64)}, device="cuda", timeout=0.5)
    assert finding.kind == "timeout"
    assert finding.sizes["n"] > 40


def test_an_index_that_wraps_is_found_without_the_tensor_on_the_host():
    finding = finding_of(
        kernel("narrow_index"), double, vector, {"n": (1, 3 << 30)}, device="cuda", cases=4
    )
    assert finding.sizes["n"] > 1 << 31
    assert finding.arguments is None


def test_a_module_on_the_gpu_is_judged_with_its_gradients():
    layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)).cuda()
    assert (
        check(layer, layer, trained_matrix, {"rows": (1, 64), "cols": [8]}, device="cuda").passed
        > 0
    )


def test_a_function_may_use_weights_that_are_on_the_gpu():
    layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)).cuda()
    options = (layer, trained_matrix, {"rows": (1, 64), "cols": [8]})
    assert check(lambda x: layer(x), *options, device="cuda", cases=8).passed > 0


def test_autocast_in_the_reference_is_undecided():
    with pytest.raises(assay.Undecided, match="autocast"), torch.autocast("cuda"):
        check(double, double, device="cuda")


def test_tf32_needs_its_own_accuracy(request):
    def gram(x):
        return x @ x.T

    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", False))
    torch.backends.cuda.matmul.allow_tf32 = True
    options = {
        "inputs": matrix,
        "sizes": {"rows": [64], "cols": [64]},
        "device": "cuda",
        "cases": 20,
    }
    assert finding_of(gram, gram, **options).kind == "mismatch"
    assert check(gram, gram, accuracy="tf32", **options).passed > 0


def test_a_kernel_in_a_script_is_sent_to_the_worker():
    source = (Path(__file__).parent / "gpu_kernels.py").read_text()
    Path("script.py").write_text(
        f"{source}\nimport assay\ndouble(torch.ones(4, device='cuda'))\n"
        "assay.check(double, lambda x: x * 2, inputs=lambda n: torch.randn(n),"
        " sizes={'n': (1, 9)}, cases=8)\n"
    )
    subprocess.run([sys.executable, "script.py"], check=True)
