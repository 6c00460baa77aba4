"""The oracle's true value of each trace is what PyTorch computes, and so is each gradient."""

import functools
import inspect

import assay
import pytest
import torch
import torch.nn.functional as F
from assay import _engine
from assay._arguments import Inputs
from assay._draws import Drawing
from assay._dtypes import to_array, to_tensor
from assay.tracing.trace import trace
from helpers import check, finding_of
from torch.utils._pytree import tree_leaves


def through_views(x):
    y = x * 1
    y[:, 1::2] = -y[:, ::2]
    y[0].mul_(3)
    y.T[2, 1:] += x[1:, 0]
    y.diagonal().zero_()
    return y


def copy_is_apart(x):
    y = x * 1
    y.T.contiguous().mul_(2)
    y.view(-1)[3:5].add_(1)
    return y


def by_parts(x):
    out = torch.empty_like(x)
    for row in range(len(x)):
        out[row] = x[row] * row
    return out


def put(x):
    y = x.clone()
    y[torch.tensor([2, -1]), 1:3] = x[:2, :2]
    y[y > 1] = 0.5
    return y.index_put((torch.tensor([0, 0, 1]),), x[1], accumulate=True)


def image(x):
    return x.repeat(3, 4).reshape(2, 4, 6, 6) * torch.arange(1, 289).reshape(2, 4, 6, 6).cos()


def packed(x):
    codes = (x.detach() * 40).to(torch.int32)
    return (
        (codes >> 2) & 7,
        codes // 3,
        codes % 5,
        codes.to(torch.int8) * 9,
        codes.to(torch.uint8) > 9,
    )


LABELS = torch.tensor([1, -100, 5, 0])
FORMULAS = {
    "arithmetic": lambda x: (2 - x) / (x * x + 1) - torch.add(x, x[0], alpha=3) ** 3,
    "functions": lambda x: x.exp().log1p() + x.erf() * x.sinh() + (x.abs() + 1).log2().rsqrt(),
    "rounding": lambda x: (x * 3).trunc() + x.floor() + x.round() + x.sign() + x.remainder(0.7),
    "activations": lambda x: (
        F.gelu(x) + F.silu(x) + F.mish(x) + F.hardswish(x) + F.elu(x) + x.relu()
    ),
    "reductions": lambda x: (x.sum(0), x.mean(), x.amax(1, True), x.var(1), x.std(), x.prod(0)),
    "norms": lambda x: (x.norm(dim=1), x.norm(1), x.logsumexp(0), F.normalize(x)),
    "running": lambda x: (x.cumsum(1), x.detach().cumprod(0)),
    "ranking": lambda x: (*x.topk(2), *x.sort(0, descending=True), *x.min(1), x.argmax()),
    "layout": lambda x: torch.cat([x.flip(0).roll(2, 1), *x.T.chunk(2)[0].reshape(2, 1, 6)]).tril(
        1
    ),
    "padding": lambda x: (
        F.pad(x, (2, -1, 0, 1), value=3),
        x.unfold(1, 3, 2),
        torch.stack([x, -x], -1),
    ),
    "strides": lambda x: x.as_strided((3, 3), (5, 2), 1),
    "views updated": through_views,
    "copies updated": copy_is_apart,
    "filled by parts": by_parts,
    "indexing": lambda x: (
        x[LABELS % 4, LABELS % 6],
        x[:, LABELS[[0, 2]]],
        image(x)[:, LABELS % 4, :, [2]],
    ),
    "gather": lambda x: (x.gather(1, LABELS[:3, None] % 6), F.embedding(LABELS % 4, x)),
    "scatter": lambda x: (
        x.scatter_add(0, LABELS[None] % 4, x[:1, :4]),
        x.scatter(1, LABELS[:, None] % 6, 2.0),
    ),
    "put": put,
    "products": lambda x: (
        x @ x.T,
        x @ x[0],
        F.linear(x, x, x[:, 0]),
        torch.einsum("ij,kj,il->kl", x, x, x),
    ),
    "softmax": lambda x: (x.softmax(0), x.log_softmax(-1)),
    "normalization": lambda x: (F.layer_norm(x, (6,), x[0], x[1]), F.rms_norm(x, (6,), x[2], 1e-5)),
    "group norm": lambda x: (
        F.group_norm(image(x), 2, x[:, 0], x[:, 1]),
        F.instance_norm(image(x)),
    ),
    "cross entropy": lambda x: (
        F.cross_entropy(x, LABELS),
        F.nll_loss(x, LABELS, x[0].detach(), reduction="none"),
    ),
    "attention": lambda x: F.scaled_dot_product_attention(*image(x).unbind(1)[:3], is_causal=True),
    "convolution": lambda x: F.conv2d(
        image(x), x.reshape(2, 2, 3, 2), x[0, :2], (2, 1), 1, (1, 2), groups=2
    ),
    "transposed convolution": lambda x: F.conv_transpose2d(
        image(x), x.reshape(4, 1, 3, 2), None, 2, 1, 1, 2
    ),
    "max pool": lambda x: F.max_pool2d(image(x), 3, 2, 1, ceil_mode=True, return_indices=True),
    "average pool": lambda x: (
        F.avg_pool3d(image(x), (2, 5, 4), (2, 3, 2), 1, True),
        F.avg_pool1d(x, 3, 2, 1, False, False),
    ),
    "adaptive pool": lambda x: (
        F.adaptive_avg_pool2d(image(x), (4, 3)),
        F.adaptive_avg_pool2d(image(x), 2),
    ),
    "integers": packed,
    "bits": lambda x: (x.detach().view(torch.int32) & -65536).view(torch.float32),
    "values read": lambda x: (
        x[x.detach() > 0],
        x[: int((x[0] > 0).sum())],
        torch.bucketize(x.detach(), LABELS[[1, 3, 0]] * 1.0),
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_trace_computes_what_pytorch_does(name):
    formula = FORMULAS[name]
    inputs = Inputs(lambda: torch.randn(4, 6, requires_grad=True), {}, ["x"], {})
    signature, tensors = inputs.make({}, Drawing())
    traced = trace(formula, signature, tensors)
    tensors += [torch.randn(shape) for shape, _ in traced.effects.upstream_forms()]
    arguments = [to_array(tensors[x] if isinstance(x, int) else x) for x in traced.sources]

    expected = tree_leaves(formula(tensors[0]))
    if outputs := [x for x in expected if x.requires_grad]:
        expected += torch.autograd.grad(outputs, tensors[0], tensors[1:])
    results = [to_tensor(x) for x in _engine.evaluate(traced.program, arguments)]
    torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)


def test_an_op_that_the_oracle_lacks_is_named_with_its_line():
    def reference(x):
        return torch.lgamma(x)

    with pytest.raises(assay.Undecided) as raised:
        check(reference, reference)
    assert "aten.lgamma" in str(raised.value)
    assert f"test_tracing.py:{inspect.getsourcelines(reference)[1] + 1}" in str(raised.value)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: F.dropout(x), "random"),
        (lambda x: x / x.square().sum().item(), "rounds in its own way"),
        (lambda x: torch.from_numpy(x.numpy()), "numpy"),
        (lambda x: x.topk(2, sorted=False), "sorted=False"),
    ],
)
def test_a_reference_with_no_one_answer_is_undecided(reference, words):
    with pytest.raises(assay.Undecided, match=words):
        check(reference, reference, sizes={"rows": (1, 4), "cols": (2, 8)})


def test_a_table_that_the_reference_caches_still_serves_the_subject():
    table = functools.cache(lambda cols: torch.arange(cols).cos())
    assert check(lambda x: table(x.shape[1]) * x, lambda x: x * table(x.shape[1])).passed > 0


def test_a_reference_that_reads_lengths_is_traced_for_each_case():
    def inputs(batch):
        lengths = torch.randint(1, 6, (batch,))
        return torch.randn(int(lengths.sum()), 4), lengths

    def sums(x, lengths):
        return torch.stack([part.sum(0) for part in x.split(lengths.tolist())])

    def drops_fifth(x, lengths):
        return torch.stack([part[:4].sum(0) for part in x.split(lengths.tolist())])

    assert check(sums, sums, inputs, {"batch": (1, 5)}).passed > 0
    assert finding_of(drops_fifth, sums, inputs, {"batch": (1, 5)}).arguments[1].tolist() == [5]


def test_a_scaled_product_of_fp8():
    def inputs(m):
        a, b = (torch.randn(rows, 32).to(torch.float8_e4m3fn) for rows in (m, 16))
        return a, b.T, torch.rand(m, 1) + 1, torch.rand(1, 16) + 1

    def reference(a, b, scale_a, scale_b):
        return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.float32)

    def subject(a, b, scale_a, scale_b):
        return a.float() @ b.float() * scale_a * scale_b

    assert check(subject, reference, inputs, {"m": (1, 8)}).passed
    wrong = finding_of(lambda *args: subject(*args[:3], 1), reference, inputs, {"m": (1, 8)})
    assert wrong.kind == "mismatch"
