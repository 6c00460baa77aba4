"""The faults that `simulate` finds, and what it leaves behind."""

from concurrent.futures import ThreadPoolExecutor

import assay
import pytest
import torch
import triton
import triton_kernels as kernels
from torch.utils.checkpoint import checkpoint


def ones(n=100):
    return torch.ones(n, device="cuda")


def finding_in(code, **options):
    with pytest.raises(assay.Failure) as raised, assay.simulate(**options):
        code()
    (finding,) = raised.value.findings
    return finding


def test_a_launcher_runs_and_its_result_stays():
    with assay.simulate() as simulation:
        y = kernels.scale(kernels.scale(ones()) + 1)
    assert y.tolist() == [6] * 100
    assert not y.is_cuda
    assert (simulation.launches, simulation.kernels) == (2, {"scale_kernel"})


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_80"])
def test_triton_compiles_for_the_arch(arch):
    with assay.simulate(arch):
        compiled = kernels.scale_kernel[(1,)](ones(), ones(), 100, 2.0, "", 128)
        assert torch.cuda.get_device_capability() == (int(arch[3]), 0)
    assert f".target {arch}" in compiled.asm["ptx"]
    assert compiled.n_regs > 0


def test_a_view_has_the_bounds_of_its_storage():
    with assay.simulate():
        assert kernels.scale(ones(65)[1:2], fault="no_mask").tolist() == [2]
    finding = finding_in(lambda: kernels.scale(ones(64)[1:2], fault="no_mask"))
    assert finding.kind == "out_of_bounds"
    assert "src[64]" in finding.message


def test_a_fault_that_the_code_catches_is_raised_at_the_end():
    def code():
        with pytest.raises(assay.Failure):
            kernels.scale(ones(), fault="no_mask")

    assert finding_in(code).kind == "out_of_bounds"


@pytest.mark.parametrize(
    "use",
    [
        lambda y: y.tolist(),
        lambda y: y.cpu().numpy(),
        lambda y: y.sum().item(),
        lambda y: bool((y < 0).any()),
        lambda y: y.argmax().item(),
        lambda y: torch.allclose(y, ones()),
        lambda y: y[y > 0],
        lambda y: ones()[y.long()],
        lambda y: kernels.scale(y.flip(0) + 1)[0].item(),
        lambda y: (y[None] @ ones()[:, None]).item(),
    ],
)
def test_poison_is_a_finding_when_the_host_uses_it(use):
    assert (
        finding_in(lambda: use(kernels.scale(ones(), fault="no_tail"))).kind == "uninitialized_read"
    )


def test_poison_that_reaches_nothing_is_no_finding():
    with assay.simulate():
        y = kernels.scale(ones(), fault="no_tail")
        is_written = torch.arange(100, device="cuda") < 64
        assert y.exp().cpu()[:64].log().sum().item() == pytest.approx(128)
        assert torch.where(is_written, y, 0).sum().item() == 128
        assert kernels.scale(y.half()[:64].float()).sum().item() == 256
        y[64:] = 1
        assert kernels.scale(y).sum().item() == 328
        with torch.inference_mode():
            assert torch.empty(4, 4, device="cuda").T.reshape(-1).normal_().isfinite().all()


def test_what_a_kernel_makes_of_poison_is_a_finding_at_the_end():
    kept = []
    finding = finding_in(lambda: kept.append(kernels.scale(ones(), fault="accumulates")))
    assert finding.kind == "uninitialized_read"
    assert "dst[0]" in finding.message


def test_every_config_is_launched():
    assert "BLOCK: 128," in finding_in(lambda: kernels.tuned_double("no_mask")(ones(64))).message


def test_pointers_in_a_table_and_arguments_in_a_tuple():
    with assay.simulate():
        parts = [ones(2) * 3, ones(2) * 5]
        table = torch.tensor([x[1:].data_ptr() for x in parts], device="cuda")
        out = ones(2)
        kernels.gather_kernel[(2,)](table, out, (0.5, (-7, ones(1))))
        assert out.tolist() == [-4.5, -3.5]


def on_side_stream(waits_before, waits_after):
    x, side = ones(), torch.cuda.Stream()
    if waits_before:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = kernels.scale(x)
    if waits_after:
        torch.cuda.current_stream().wait_event(side.record_event())
    assert (y + 1).sum().item() == 300


def test_streams_that_wait_for_each_other_pass():
    with assay.simulate():
        on_side_stream(True, True)
        halves, streams = ones().view(50, 2).T, [torch.cuda.Stream(), torch.cuda.Stream()]
        torch.cuda.synchronize()
        for half, stream in zip(halves, streams, strict=True):
            with torch.cuda.stream(stream):
                half.add_(1)


@pytest.mark.parametrize("waits", [(False, True), (True, False)])
def test_a_missing_wait_is_a_race(waits):
    assert finding_in(lambda: on_side_stream(*waits)).kind == "race"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (lambda: torch.cuda.CUDAGraph(), "CUDA graphs"),
        (lambda: torch.cuda.max_memory_allocated(), "max_memory_allocated"),
        (lambda: triton.testing.do_bench(lambda: None), "time"),
        (lambda: torch.zeros(1 << 33, device="cuda"), "too large"),
        (lambda: kernels.scale(ones(1 << 20)), "more than 10000 steps"),
        (lambda: torch.compile(lambda x: x + 1, fullgraph=True)(ones()), "torch.compile"),
    ],
)
def test_what_cannot_be_imitated_is_undecided(code, words):
    with pytest.raises(assay.Undecided, match=words), assay.simulate(max_steps=10000):
        code()


def test_the_kernels_inside_compiled_code_are_checked():
    with pytest.warns(UserWarning, match="torch.compile"), assay.simulate() as simulation:
        assert torch.compile(lambda x: kernels.scale(x + 1))(ones()).sum().item() == 400
    assert simulation.launches == 1


def test_afterwards_torch_and_triton_are_as_they_were():
    owners = (torch, torch.cuda, torch.accelerator, torch.autograd, torch._C, triton.JITFunction)
    owners += (triton.runtime.driver, triton.runtime.Autotuner, torch.cuda.CUDAGraph)
    with assay.simulate():
        kernels.scale(ones())
    before = [dict(vars(owner)) for owner in owners]
    has_gpu, state = torch.cuda.is_available(), torch.get_rng_state()
    with pytest.raises(assay.Failure), assay.simulate():
        kept = torch.cuda.is_available
        kernels.scale(torch.randn(3, device="cuda"), fault="no_mask")
    assert [dict(vars(owner)) for owner in owners] == before
    assert kept() == has_gpu
    assert torch.equal(torch.get_rng_state(), state)
    assert torch._C._len_torch_function_stack() == torch._C._len_torch_dispatch_stack() == 0


def test_a_wrong_call_names_the_cause():
    with pytest.raises(ValueError, match="sm_80"), assay.simulate("sm_12"):
        pass
    with pytest.raises(ValueError, match="max_steps"), assay.simulate(max_steps=0):
        pass


def _grown():
    return torch.ones(1, device="cuda").resize_(8).sum().item()


@pytest.mark.parametrize(
    "use",
    [
        _grown,
        lambda: torch.empty(8).cuda().sum().item(),
        lambda: (torch.empty(8, dtype=torch.int32, device="cuda") == 7).any().item(),
    ],
)
def test_poison_comes_from_any_memory_that_was_never_written(use):
    assert finding_in(use).kind == "uninitialized_read"


def test_a_copy_that_does_not_block_orders_nothing():
    def read_early():
        ones().to("cpu", non_blocking=True).tolist()

    def use_on_another_stream():
        x = ones()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            y = kernels.scale(x)
            y.to("cpu", non_blocking=True)
        kernels.scale(y)

    assert finding_in(read_early).kind == finding_in(use_on_another_stream).kind == "race"


@pytest.mark.parametrize("is_own_stream", [True, False])
def test_a_backward_step_is_on_the_stream_of_its_forward_step(is_own_stream):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.stream = torch.cuda.current_stream() if is_own_stream else torch.cuda.Stream()
            return kernels.scale(x)

        @staticmethod
        def backward(ctx, grad):
            grad = grad.contiguous()
            with torch.cuda.stream(ctx.stream):
                return kernels.scale(grad)

    def gradient():
        x, side = ones().requires_grad_(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = Double.apply(x)
        torch.cuda.current_stream().wait_stream(side)
        y.sum().backward()
        return x.grad.tolist()

    if is_own_stream:
        with assay.simulate():
            assert gradient() == [2] * 100
    else:
        assert finding_in(gradient).kind == "race"


def test_a_tensor_is_on_the_gpu_again_in_a_later_block():
    with assay.simulate():
        x = ones()
    with assay.simulate():
        assert kernels.scale(x).tolist() == [2] * 100
        assert x.data_ptr() == x.untyped_storage().data_ptr()


def test_a_checkpoint_and_a_file_keep_the_device():
    devices = []

    def step(x):
        devices.append(x.device.type)
        return x.sin().sin()

    with assay.simulate():
        checkpoint(step, ones().requires_grad_(), use_reentrant=False).sum().backward()
        torch.save(ones(), "ones.pt")
        devices.append(torch.load("ones.pt").device.type)
    assert devices == ["cuda"] * 3


def test_another_thread_is_undecided():
    raises = pytest.raises(assay.Undecided, match="another thread")
    with raises, assay.simulate(), ThreadPoolExecutor() as pool:
        pool.submit(torch.sin, ones())
