"""Writes values out as the text of a tensor program."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from assay import _engine
from assay._dtypes import HALVES, to_array, to_tensor
from assay.tracing.values import Node, Value, computed_in, narrowing


class NeedsValues(Exception):
    """The reference reads the values of a tensor that has none."""


class Program(NamedTuple):
    text: str
    #: The tensor that each of its inputs stands for.
    parameters: list[torch.Tensor]


def _stored(value: Value) -> Node:
    """The value in its own dtype. A conversion to that dtype and back is undone, not repeated."""
    if value.dtype == computed_in(value.dtype):
        return value.node
    code = narrowing(value.dtype)
    node = value.node
    if node.code == narrowing(computed_in(value.dtype)) and node.operands[0].code == code:
        node = node.operands[0].operands[0]
    return Node(code, [node])


def _reachable(outputs: Sequence[Node]) -> list[Node]:
    seen = set(outputs)
    pending = list(outputs)
    while pending:
        for operand in pending.pop().operands:
            if operand not in seen:
                seen.add(operand)
                pending.append(operand)
    return sorted(seen, key=lambda node: node.serial)


def write(values: Sequence[Value]) -> Program:
    """A program that has these outputs. It computes nothing else, and nothing twice."""
    outputs = [_stored(value) for value in values]
    nodes = _reachable(outputs)
    parameters = [node.source for node in nodes if node.source is not None]
    # A kernel whose inputs are halves may keep the digits that the reference rounds away.
    optional = {narrowing(x.dtype) for x in parameters if x.dtype in HALVES}
    lines = ["program reference"]
    names: dict[Node, str] = {}
    written: dict[str, str] = {}
    for node in nodes:
        name = f"v{len(lines)}"
        if node.source is not None:
            lines.append(f"input {name}: {node.code}")
            names[node] = name
            continue
        code = node.code.format(*(names[operand] for operand in node.operands))
        if node.code in optional and node not in outputs:
            code = code.removesuffix(")") + ", rounding=optional)"
        names[node] = written.setdefault(code, name)
        if names[node] == name:
            lines.append(f"{name} = {code}")
    lines.append(f"output {', '.join(names[node] for node in outputs)}\n")
    return Program("\n".join(lines), parameters)


def evaluate(value: Value) -> torch.Tensor:
    """The true value, as the oracle has it."""
    text, parameters = write([value])
    if any(parameter.is_meta for parameter in parameters):
        raise NeedsValues
    return to_tensor(_engine.evaluate(text, [to_array(x) for x in parameters])[0])
