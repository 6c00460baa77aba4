"""Matrix products, softmax, normalization and cross entropy."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from assay.tracing.along_axes import product, reduced
from assay.tracing.rules.indexing import gather
from assay.tracing.rules.reductions import var_mean
from assay.tracing.rules.table import RULES, rule
from assay.tracing.values import (
    Number,
    Untranslatable,
    Value,
    axis,
    compare,
    computed_in,
    conformed,
    full,
    function,
    iota,
    names,
    where,
)

_NONE, _MEAN = 0, 1


@rule("mm", "mv", "dot", "bmm")
def _matmul(a: Value, b: Value, out_dtype: torch.dtype | None = None) -> Value:
    batch = range(a.rank - 2)
    return product(a, b, [(a.rank - 1, len(batch))], batch).labelled(out_dtype or a.dtype)


RULES["_int_mm"] = lambda a, b: _matmul(a.labelled(torch.int32), b.labelled(torch.int32))


@rule("_scaled_mm")
def _scaled_mm(
    a: Value,
    b: Value,
    scale_a: Value,
    scale_b: Value,
    bias: Value | None = None,
    scale_result: Value | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Value:
    forms = ((scale_a.shape, (a.shape[0], 1)), (scale_b.shape, (1, b.shape[1])))
    if scale_result is not None or any(math.prod(own) != 1 and own != form for own, form in forms):
        raise Untranslatable("_scaled_mm with scales by block, or a scale for its result")
    scaled = _matmul(a.to(torch.float32), b.to(torch.float32)) * scale_a * scale_b
    return (scaled if bias is None else scaled + bias.to(torch.float32)).to(out_dtype or a.dtype)


@rule("addmm", "addmv", "baddbmm")
def _addmm(x: Value, a: Value, b: Value, beta: Number = 1, alpha: Number = 1) -> Value:
    if not a.dtype.is_floating_point:
        alpha, beta = int(alpha), int(beta)
    scaled = _matmul(a, b) * alpha
    return scaled if beta == 0 else scaled + x * beta


def _softmax(name: str, x: Value, dim: int, half_to_float: bool = False) -> Value:
    rows = x if x.shape else x.flat()
    result = rows.apply(f"{name}({{0}}, over={names([rows.dim(dim)])})", rounds=True)
    return result.reshape(x.shape).labelled(torch.float32 if half_to_float else x.dtype)


RULES["_softmax"] = partial(_softmax, "softmax")
RULES["_log_softmax"] = partial(_softmax, "log_softmax")


@rule("_safe_softmax")
def _safe_softmax(x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    is_masked = reduced("min", compare("eq", x, -math.inf), [x.dim(dim)])
    return where(is_masked, 0, _softmax("softmax", x.to(dtype or x.dtype), dim))


@rule("_softmax_backward_data")
def _softmax_backward(grad: Value, y: Value, dim: int, dtype: torch.dtype) -> Value:
    return (y * (grad - reduced("sum", grad * y, [y.dim(dim)]))).to(dtype)


@rule("_log_softmax_backward_data")
def _log_softmax_backward(grad: Value, y: Value, dim: int, dtype: torch.dtype) -> Value:
    return (grad - function("exp", y) * reduced("sum", grad, [y.dim(dim)])).to(dtype)


def _normalized(x: Value, dims: Sequence[int], eps: float, *affine: Value) -> tuple[Value, ...]:
    """With the mean and the reciprocal of the deviation, which a gradient needs."""
    operands = [
        full((), eps, computed_in(x.dtype)),
        *(conformed(a, x.shape, x.dtype) for a in affine),
    ]
    places = ", ".join(f"{{{i}}}" for i in range(len(operands) + 1))
    variance, mean = var_mean(x, dims, correction=0, keepdim=True)
    y = x.apply(f"layernorm({places}, over={names(dims)})", *operands, rounds=True)
    return y, mean, function("rsqrt", variance + eps)


@rule("native_layer_norm")
def _layer_norm(
    x: Value, shape: Sequence[int], weight: Value | None, bias: Value | None, eps: float
) -> Any:
    if x.shape[x.rank - len(shape) :] != tuple(shape):
        raise RuntimeError(f"the shape {list(x.shape)} does not end with {list(shape)}")
    affine = [] if weight is None else [a for a in (weight, bias) if a is not None]
    y, mean, scale = _normalized(x, range(x.rank - len(shape), x.rank), eps, *affine)
    return (y + bias).labelled(x.dtype) if weight is None and bias is not None else y, mean, scale


@rule("native_group_norm")
def _group_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> Any:
    y, mean, scale = _normalized(x.reshape((batch, groups, channels // groups * area)), [2], eps)
    y = y.reshape((batch, channels, area))
    y = y if weight is None else y * weight.reshape((channels, 1))
    y = y if bias is None else y + bias.reshape((channels, 1))
    return y.reshape(x.shape).labelled(x.dtype), *(
        m.reshape((batch, groups)) for m in (mean, scale)
    )


def _class_weights(x: Value, target: Value, weight: Value | None, ignored: int) -> Value:
    """The weight of each target, which is 0 where it is ignored."""
    each = full(target.shape, 1, x.dtype) if weight is None else RULES["index"](weight, [target])
    return where(compare("ne", target, ignored), each, 0)


@rule("nll_loss_forward")
def _nll_loss(x: Value, target: Value, weight: Value | None, reduction: int, ignored: int) -> Any:
    is_counted = compare("ne", target, ignored)
    classes = where(is_counted, target, 0)
    last = x.rank - 1
    # The oracle has a rule for the pair, which knows how fused kernels work it out.
    if x.node.code == f"log_softmax({{0}}, over={names([last])})":
        logits = Value(x.node.operands[0], x.shape, x.dtype)
        code = f"sparse_cross_entropy({{0}}, {{1}}, axis={axis(last)})"
        losses = logits.apply(code, classes, shape=target.shape, rounds=True)
    else:
        losses = -gather(x, last, classes.reshape((*target.shape, 1))).reshape(target.shape)
    weights = _class_weights(x, target, weight, ignored)
    losses = where(is_counted, losses if weight is None else losses * weights, 0)
    dims = range(target.rank)
    total_weight = reduced("sum", weights, dims, keeps_dims=False)
    if reduction != _NONE:
        losses = reduced("sum", losses, dims, keeps_dims=False)
    return losses / total_weight if reduction == _MEAN else losses, total_weight


@rule("nll_loss_backward")
def _nll_loss_backward(
    grad: Value,
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignored: int,
    total_weight: Value,
) -> Value:
    grad = grad / total_weight if reduction == _MEAN else grad
    grad = grad if weight is None else grad * _class_weights(x, target, weight, ignored)
    column = (*target.shape, 1)
    target = target.reshape(column)
    is_target = compare("eq", iota(x.shape, x.rank - 1), target) * compare("ne", target, ignored)
    return where(is_target, -grad.expand(column[:-1]).reshape(column), 0)
