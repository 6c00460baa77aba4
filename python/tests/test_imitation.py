"""Each test here holds on a real GPU and in `simulate` alike."""

import copy
import math

import assay
import pytest
import torch
import torch.nn.functional as F
import triton_kernels as kernels
from torch.utils.checkpoint import checkpoint

GPU = torch.device("cuda", 0)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
pytestmark = pytest.mark.usefixtures("gpu")


@pytest.fixture(params=["sim", pytest.param("cuda", marks=needs_gpu)])
def gpu(request):
    if request.param == "cuda":
        yield
        return
    with assay.simulate():
        yield


def ones(*shape, **options):
    return torch.ones(shape or (4,), device="cuda", **options)


def test_tensors_are_where_they_were_put():
    x, host = ones(), torch.ones(4)
    on_gpu = [
        *(x + 1, x[1:], x.double(), x.new_zeros(2), torch.empty_like(x), x.new_tensor([1])),
        *(host.cuda(), host.to(0), host.to("cuda", torch.half), host.to(x), host.type_as(x)),
        *(torch.tensor([1.0], device=x.device), torch.as_tensor(host.numpy(), device="cuda")),
        *(torch.arange(3, device="cuda"), torch.ones_like(host, device="cuda"), copy.deepcopy(x)),
        *(x * torch.tensor(2.0), x[torch.tensor([0])], x.sort()[1], torch.cat([x, x]), ones(0)),
        *(host.type(torch.cuda.HalfTensor), torch.nn.Linear(2, 2).cuda().weight, x.data),
        torch.nn.Linear(2, 2).to(device="cuda", dtype=torch.half).bias,
    ]
    on_host = [host, host + 1, x.cpu(), x.to("cpu"), x.to(host), x.new_ones(1, device="cpu")]
    on_host += [torch.tensor([1]), torch.empty(4).copy_(x), host.pin_memory()]
    assert [(own.device, own.is_cuda) for own in on_gpu] == [(GPU, True)] * len(on_gpu)
    assert [(own.device.type, own.is_cuda) for own in on_host] == [("cpu", False)] * len(on_host)
    assert (x.type(), x.get_device(), x.to("meta").is_meta) == ("torch.cuda.FloatTensor", 0, True)
    assert x.cuda() is x


def test_a_move_is_a_copy():
    host = torch.zeros(2)
    x = host.cuda()
    x.cpu().add_(1)
    host.add_(2)
    assert x.tolist() == [0, 0]


def test_the_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda
        assert torch.nn.LayerNorm(2).weight.is_cuda
        assert not torch.ones(1, device="cpu").is_cuda
    assert not torch.ones(1).is_cuda


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        (lambda: ones() + torch.ones(4), RuntimeError, "same device"),
        (lambda: ones().numpy(), TypeError, "Tensor.cpu"),
        (lambda: kernels.scale(ones(), out=torch.ones(4)), ValueError, "cpu tensor"),
        (
            lambda: torch.rand(1, device="cuda", generator=torch.Generator()),
            RuntimeError,
            "generator",
        ),
    ],
)
def test_mistakes_about_devices_are_errors(code, error, words):
    with pytest.raises(error, match=words):
        code()


def test_gradients_are_where_their_tensors_are():
    host, x = torch.ones(4, requires_grad=True), ones(requires_grad=True)
    y = checkpoint(lambda z: kernels.Double.apply(z, ""), host.cuda() * x, use_reentrant=False)
    y[:2].sum().backward()
    assert (host.grad.is_cuda, x.grad.is_cuda) == (False, True)
    assert host.grad.tolist() == x.grad.tolist() == [2, 2, 0, 0]


def test_an_optimizer_steps():
    layer = torch.nn.Linear(4, 4).to("cuda")
    before = layer.weight.clone()
    optimizer = torch.optim.AdamW(layer.parameters())
    kernels.Double.apply(layer(ones()), "").sum().backward()
    optimizer.step()
    assert (layer.weight < before).all()


def test_a_custom_op_runs_its_kernel_for_the_gpu():
    with torch.library._scoped_library("imitated", "DEF") as library:
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: x * 0, "CPU")
        library.impl("twice", kernels.scale, "CUDA")
        library.define("whole(Tensor x) -> Tensor")
        library.impl("whole", kernels.scale, "CompositeImplicitAutograd")
        assert torch.ops.imitated.twice(ones()).tolist() == [2] * 4
        assert torch.ops.imitated.whole(ones()).is_cuda
        assert torch.ops.imitated.twice(torch.ones(4)).tolist() == [0] * 4


def test_the_gpu_has_generators_of_its_own():
    torch.manual_seed(1)
    first, host = torch.rand(8, device="cuda"), torch.rand(8)
    torch.manual_seed(1)
    assert torch.equal(torch.rand(8), host)
    state = torch.cuda.get_rng_state()
    assert torch.equal(torch.rand(8, device="cuda"), first)
    assert not torch.equal(torch.rand(8, device="cuda"), first)
    torch.cuda.set_rng_state(state)
    assert torch.equal(ones(8).uniform_(), first)
    own = torch.Generator(device="cuda").manual_seed(1)
    assert isinstance(own, torch.Generator)
    assert own.device.type == "cuda"
    assert torch.equal(torch.rand(8, device="cuda", generator=own), first)


def test_a_long_softmax_keeps_the_digits_of_its_small_terms():
    x = torch.zeros(100_001, dtype=torch.float64, device="cuda")
    x[0] = 37
    rest = 1e5 * math.exp(-37)
    assert 1 - x.softmax(0)[0].item() == pytest.approx(rest, rel=2e-3, abs=0)


def test_queries():
    properties = torch.cuda.get_device_properties(ones().device)
    assert torch.cuda.is_available()
    assert torch.cuda.is_bf16_supported()
    assert (properties.major, properties.minor) == torch.cuda.get_device_capability()
    assert properties.name == torch.cuda.get_device_name(0)
    assert torch.accelerator.current_accelerator().type == "cuda"
    with torch.cuda.device(GPU), torch.cuda.nvtx.range("x"):
        assert torch.cuda.current_device() == torch.cuda.current_stream().cuda_stream == 0
    with torch.cuda.stream(side := torch.cuda.Stream()):
        assert torch.cuda.current_stream() == side != torch.cuda.default_stream()


TO_HALF = [
    lambda x: x @ x,
    lambda x: F.linear(x, x, x[0]),
    lambda x: torch.einsum("ij,jk", x, x),
    lambda x: torch.baddbmm(x[None], x[None], x[None]),
    lambda x: F.conv1d(x[None], x[..., None]),
    lambda x: F.scaled_dot_product_attention(x[None], x[None], x[None]),
    lambda x: torch.linalg.vecdot(x, x),
]
TO_F32 = [
    *(torch.exp, torch.log, torch.rsqrt, torch.sum, torch.square, torch.norm, F.softplus),
    *(lambda x: x**2, lambda x: 2**x, lambda x: 1 / x, lambda x: x.cumsum(0), F.normalize),
    *(lambda x: x.softmax(0), lambda x: F.log_softmax(x, 0), lambda x: x.logsumexp(0)),
    *(lambda x: F.layer_norm(x, (4,)), lambda x: F.group_norm(x, 2), torch.linalg.norm),
    lambda x: F.cross_entropy(x, ones(dtype=torch.int64)),
    lambda x: F.mse_loss(x, x),
    lambda x: torch.addcmul(x, x, x.float()),
]
UNCHANGED = [
    *(torch.sigmoid, torch.sqrt, torch.mean, F.gelu, F.silu, lambda x: x * x),
    *(lambda x: x.sum(dtype=x.dtype), lambda x: x.clone().exp_(), lambda x: x.var()),
]


def test_autocast():
    x = ones(4, 4)
    with torch.autocast("cuda", torch.bfloat16):
        assert [op(x).dtype for op in TO_HALF] == [torch.bfloat16] * len(TO_HALF)
        assert [op(x.bfloat16()).dtype for op in TO_F32] == [torch.float32] * len(TO_F32)
        for dtype in (torch.bfloat16, torch.float32):
            assert [op(x.to(dtype)).dtype for op in UNCHANGED] == [dtype] * len(UNCHANGED)
        assert (x.cpu() @ x.cpu()).dtype == torch.float32
    with torch.autocast("cpu"):
        assert (x @ x).dtype == torch.float32


def test_autocast_around_a_function_and_its_backward_pass():
    class Cast(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cuda")
        def backward(ctx, grad):
            return grad

    x = ones(4, 4, requires_grad=True)
    with torch.autocast("cuda"):
        y = Cast.apply(x @ x)
        y.sum().backward()
    assert (y.dtype, x.grad.dtype, x.grad[0, 0].item()) == (torch.float32, torch.float32, 8)
