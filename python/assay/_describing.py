"""Writes a failing case out: as an account, and as lines to paste into a test."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from assay._arguments import UPSTREAM_LAYOUTS, Hole
from assay._calls import Call, Layout
from assay._dtypes import describe

#: The most values of one tensor that are written into code, and that are shown in an account.
_MOST_WRITTEN, _MOST_SHOWN = 128, 16
#: A tensor with more elements is given by its usual value and its exceptions, if it can be.
_MOST_PLAIN = 6


class _Code(str):
    """Text that goes into a tuple's repr as it is."""

    def __repr__(self) -> str:
        return str(self)


def _number(value: float, dtype: torch.dtype) -> _Code:
    """The fewest digits that give the same value in this dtype."""
    if not dtype.is_floating_point:
        return _Code(repr(value))
    if not math.isfinite(value):
        return _Code(f'float("{value}")')
    tried = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    same = (
        x
        for x in tried
        if torch.tensor(x, dtype=torch.float64, device="cpu").to(dtype).item() == value
    )
    return _Code(repr(next(same)))


def _nested(tensor: torch.Tensor) -> str:
    return repr(
        tree_map_only((bool, int, float), lambda x: _number(x, tensor.dtype), tensor.tolist())
    )


def _exceptions(tensor: torch.Tensor) -> tuple[str, list[str]] | None:
    """A value that all but a few elements have, and "[2, 3] = 1.0" for each of those."""
    wide = tensor.to(torch.float64 if tensor.is_floating_point() else torch.int64)
    for usual in (wide.new_zeros(()), *wide.reshape(-1)[:1]):
        places = (wide != usual).nonzero()
        if len(places) <= min(_MOST_SHOWN, tensor.numel() // 4):
            entries = [
                f"{at} = {_number(tensor[(*at,)].item(), tensor.dtype)}" for at in places.tolist()
            ]
            return _number(usual.to(tensor.dtype).item(), tensor.dtype), entries
    return None


def _values(tensor: torch.Tensor) -> str:
    if tensor.numel() > _MOST_PLAIN and (sparse := _exceptions(tensor)):
        return f"{sparse[0]} throughout" + (f", but {', '.join(sparse[1])}" if sparse[1] else "")
    if tensor.numel() <= _MOST_SHOWN:
        return _nested(tensor)
    wide = tensor.to(torch.float64)
    return f"values from {wide.min().item():g} to {wide.max().item():g}"


def describe_call(call: Call) -> list[str]:
    """A line for each tensor."""
    lines = []
    for name, tensor in zip(call.names(), call.tensors(), strict=True):
        strides = "" if tensor.is_contiguous() else f" with strides {tensor.stride()}"
        lines.append(f"{name}: {describe(tensor.shape, tensor.dtype)}{strides} = {_values(tensor)}")
    return lines


def in_python_terms(text: str) -> str:
    """The engine's words, with those for the command line replaced."""
    text = re.sub(r"upstream_layout >= \d", "an upstream gradient is not contiguous", text)
    text = re.sub(
        r"upstream_layout <= ([0-2])", lambda _: "no upstream gradient has strides of 0", text
    )
    for old, new in (
        ("--max-elements", "max_elements"),
        ("use another back end", "use another device"),
        ("its source, manifest or reference", "its source or its reference"),
        ("a sum_depth, ", ""),
        ("python:", ""),
    ):
        text = text.replace(old, new)
    return text


def describe_variants(variants: Mapping[str, float]) -> list[str]:
    layout = int(variants.get("upstream_layout", 0))
    return [f"each upstream gradient is {UPSTREAM_LAYOUTS[layout]}"] if layout else []


def _identifiers(names: tuple[str, ...], taken: set[str]) -> list[str]:
    words = []
    for name in names:
        word = re.sub(r"\W+", "_", name).strip("_")
        while word in taken or not word.isidentifier():
            word = f"{word}_" if word.isidentifier() else f"x{word}"
        taken.add(word)
        words.append(word)
    return words


def _construction(word: str, own: Layout, memory: torch.Tensor) -> list[str] | None:
    """Lines that make the tensor, if a few can."""
    tensor = own.within(memory)
    is_dense = tensor.is_contiguous() and own.offset == 0
    whole = tensor if is_dense else memory.view(own.dtype)
    if not 0 < whole.numel() <= _MOST_PLAIN and (sparse := _exceptions(whole)):
        lines = [f"{word} = torch.full({(*whole.shape,)}, {sparse[0]}, dtype={own.dtype})"]
        lines += [word + entry for entry in sparse[1]]
    elif whole.numel() <= _MOST_WRITTEN:
        lines = [f"{word} = torch.tensor({_nested(whole)}, dtype={own.dtype})"]
    else:
        return None
    if not is_dense:
        lines.append(f"{word} = {word}.as_strided({own.shape}, {own.strides}, {own.offset})")
    return lines + [f"{word}.requires_grad_()"] * own.requires_grad


def arguments_of(call: Call) -> Any:
    tensors = [
        x.requires_grad_(own.requires_grad)
        for x, own in zip(call.tensors(), call.layouts, strict=True)
    ]
    args, kwargs, _ = call.signature.filled(tensors)
    return kwargs or args


def reproducer(call: Call, functions: str, options: str, file: Path) -> str:
    """Lines that check `functions` on this call alone. Large arguments are read from the file."""
    signature = call.signature
    words = _identifiers(signature.names, {"torch", "assay", *re.findall(r"\w+", functions)})
    made = [
        _construction(word, own, call.storages[own.storage])
        for word, own, position in zip(words, call.layouts, signature.positions, strict=False)
        if position is not None
    ]
    given = repr(
        tree_map_only(
            Hole, lambda hole: _Code(words[hole.index]), signature.kwargs or signature.args
        )
    )
    lines = [line for each in made for line in each or ()]
    if None in made or len(lines) > 2 * _MOST_SHOWN or "<" in given:
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(arguments_of(call), file)
        lines, given = [f"arguments = torch.load({str(file)!r})"], "arguments"
    return "\n".join([*lines, f"assay.check({functions}, inputs=lambda: {given}, {options})"])
