"""Arithmetic, comparisons and activations."""

import math
from functools import partial, reduce
from typing import Any

import torch

from assay.tracing.rules.table import RULES, rule
from assay.tracing.values import (
    Number,
    Untranslatable,
    Value,
    compare,
    conformed,
    elementwise,
    function,
    promoted,
    where,
)

Operand = Value | Number

for _name in ("exp", "exp2", "expm1", "log", "log1p", "sqrt", "rsqrt", "erf", "tanh", "sin", "cos"):
    RULES[_name] = partial(function, _name)
for _name in ("tan", "sigmoid", "silu"):
    RULES[_name] = partial(function, _name)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    RULES[_name] = partial(compare, _name)
for _name, _ops in {
    "neg": ["neg"],
    "abs": ["abs"],
    "mul": ["mul"],
    "max": ["maximum", "clamp_min", "max.other"],
    "min": ["minimum", "clamp_max", "min.other"],
    "and": ["bitwise_and", "__and__"],
    "or": ["bitwise_or", "__or__"],
    "xor": ["bitwise_xor", "__xor__"],
    "not": ["bitwise_not"],
    "shl": ["bitwise_left_shift", "__lshift__", "shift_left"],
    "shr": ["bitwise_right_shift", "__rshift__", "shift_right_arithmetic"],
}.items():
    rule(*_ops)(partial(elementwise, _name))


def _logical(name: str, *operands: Value) -> Value:
    return elementwise(name, *(x.labelled(torch.bool) for x in operands))


def _whole(name: str, x: Value, decimals: int = 0) -> Value:
    if decimals:
        raise Untranslatable("with decimals")
    return elementwise(name, x) if x.dtype.is_floating_point else x


for _name in ("and", "or", "xor", "not"):
    RULES[f"logical_{_name}"] = partial(_logical, _name)
for _name in ("round", "floor", "ceil"):
    RULES[_name] = partial(_whole, _name)

RULES["where"] = where
RULES["reciprocal"] = lambda x: 1 / x
RULES["log2"] = lambda x: function("log", x) * math.log2(math.e)
RULES["log10"] = lambda x: function("log", x) * math.log10(math.e)
RULES["erfc"] = lambda x: 1 - function("erf", x)
RULES["sinh"] = lambda x: (function("expm1", x) - function("expm1", -x)) * 0.5
RULES["cosh"] = lambda x: (function("exp", x) + function("exp", -x)) * 0.5
RULES["isnan"] = lambda x: compare("ne", x, x)
RULES["isinf"] = lambda x: compare("eq", elementwise("abs", x), math.inf)
RULES["isfinite"] = lambda x: compare("lt", elementwise("abs", x), math.inf)
RULES["fmax"] = lambda a, b: where(compare("ne", a, a) + compare("lt", a, b), b, a)
RULES["fmin"] = lambda a, b: where(compare("ne", a, a) + compare("gt", a, b), b, a)
RULES["hypot"] = lambda a, b: function("sqrt", a * a + b * b)
RULES["atanh"] = lambda x: (function("log1p", x) - function("log1p", -x)) * 0.5
RULES["_assert_async"] = lambda *_: None
RULES["relu"] = lambda x: elementwise("max", x, 0)
RULES["lerp"] = lambda start, end, weight: start + weight * (end - start)
RULES["addcmul"] = lambda x, a, b, value=1: x + a * b * value
RULES["addcdiv"] = lambda x, a, b, value=1: x + a / b * value
RULES["leaky_relu"] = lambda x, slope=0.01: where(compare("gt", x, 0), x, x * slope)
RULES["threshold_backward"] = lambda grad, x, least: where(compare("le", x, least), 0, grad)
RULES["tanh_backward"] = lambda grad, y: grad * (1 - y * y)
RULES["sigmoid_backward"] = lambda grad, y: grad * (1 - y) * y


@rule("add")
def _add(a: Operand, b: Operand, alpha: Number = 1) -> Value:
    return elementwise("add", a, b if alpha == 1 else b * alpha)


@rule("sub")
def _sub(a: Operand, b: Operand, alpha: Number = 1) -> Value:
    return elementwise("sub", a, b if alpha == 1 else b * alpha)


@rule("rsub")
def _rsub(a: Operand, b: Operand, alpha: Number = 1) -> Value:
    return _sub(b, a, alpha)


@rule("trunc")
def _trunc(x: Value) -> Value:
    return where(compare("lt", x, 0), _whole("ceil", x), _whole("floor", x))


@rule("div")
def _div(a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None or promoted((a, b)).is_floating_point:
        quotient = elementwise("div", a, b, in_floats=True)
        return RULES[rounding_mode](quotient) if rounding_mode else quotient
    quotient = elementwise("div", a, b)
    return quotient if rounding_mode == "trunc" else quotient - _is_below(a, b).to(quotient.dtype)


def _is_below(a: Operand, b: Operand) -> Value:
    """Whether the quotient of two integers lies below its truncation."""
    rest = elementwise("rem", a, b)
    return compare("ne", rest, 0) * compare("lt", elementwise("xor", rest, b), 0)


RULES["floor_divide"] = partial(_div, rounding_mode="floor")
RULES["prims.div"] = partial(elementwise, "div")
RULES["remainder"] = lambda a, b: a - _div(a, b, "floor") * b
RULES["fmod"] = lambda a, b: a - _div(a, b, "trunc") * b


@rule("pow")
def _pow(base: Operand, exponent: Operand) -> Value:
    dtype = promoted((base, exponent))
    number = exponent.node.number if isinstance(exponent, Value) else exponent
    if isinstance(base, Value) and number is not None:
        shape = max(base.shape, getattr(exponent, "shape", ()), key=len)
        x = conformed(base, shape, dtype)
        if number in (0.5, -0.5):
            return function("sqrt" if number > 0 else "rsqrt", x)
        if number in range(1, 4 if dtype.is_floating_point else 64):
            return reduce(Value.__mul__, [x] * int(number))
        if number in (-1, -2) and dtype.is_floating_point:
            return 1 / _pow(x, -number)
    if not dtype.is_floating_point:
        if base == 2:
            return elementwise("shl", 1, exponent)
        raise Untranslatable("of integers")
    return elementwise("pow", base, exponent)


@rule("clamp")
def _clamp(x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    x = x if min is None else elementwise("max", x, min)
    return x if max is None else elementwise("min", x, max)


RULES["hardtanh"] = lambda x, least=-1, most=1: _clamp(x, least, most).to(x.dtype)
RULES["hardsigmoid"] = lambda x: _clamp(x + 3, 0, 6) / 6
RULES["hardswish"] = lambda x: x * _clamp(x + 3, 0, 6) / 6


@rule("sign", "sgn")
def _sign(x: Value) -> Value:
    return compare("gt", x, 0).labelled(x.dtype) - compare("lt", x, 0).labelled(x.dtype)


@rule("masked_fill")
def _masked_fill(x: Value, mask: Value, value: Operand) -> Value:
    return where(mask, value, x).to(x.dtype)


@rule("gelu")
def _gelu(x: Value, approximate: str = "none") -> Value:
    return function("gelu" if approximate == "tanh" else "gelu_erf", x)


@rule("softplus")
def _softplus(x: Value, beta: Number = 1, threshold: Number = 20) -> Value:
    scaled = x * beta
    return where(
        compare("gt", scaled, threshold), x, function("log1p", function("exp", scaled)) / beta
    )


RULES["mish"] = lambda x: x * function("tanh", _softplus(x))


@rule("_to_copy")
def _to_copy(x: Value, dtype: torch.dtype | None = None, **_: Any) -> Value:
    return x.to(dtype or x.dtype)


RULES["convert_element_type"] = Value.to
RULES["copy"] = RULES["copy_to"] = lambda x, new, non_blocking=False: new.to(x.dtype).expand(
    x.shape
)
RULES["clone"] = RULES["lift_fresh_copy"] = RULES["device_put"] = lambda x, *_, **__: x
