"""The arguments of one call, and how the user's `inputs` makes them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map_only

from assay._draws import Drawing

#: How an upstream gradient may lie in memory, each with what gives it that layout.
UPSTREAM_LAYOUTS = (
    "contiguous",
    "a slice of a wider tensor, as after torch.cat",
    "transposed",
    "one value with strides of 0, as after .sum()",
)


@dataclass(frozen=True)
class Hole:
    """Stands for the tensor with this index."""

    index: int


@dataclass(frozen=True)
class Signature:
    """A call without its tensors. Each tensor has a name, and the position of its argument."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: What replaces a module's parameters and buffers.
    state: dict[str, Hole]
    names: tuple[str, ...]
    positions: tuple[int | str | None, ...]

    def filled(self, tensors: Sequence[torch.Tensor]) -> tuple[Any, Any, Any]:
        holes = (self.args, self.kwargs, self.state)
        return tree_map_only(Hole, lambda hole: tensors[hole.index], holes)  # type: ignore[no-any-return]

    def call(self, function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Any:
        args, kwargs, state = self.filled(tensors)
        if isinstance(function, torch.nn.Module) and state:
            return torch.func.functional_call(function, state, args, kwargs)
        return function(*args, **kwargs)


class Argument(torch.autograd.Function):
    """Makes a tensor require a gradient without making it a leaf, which could not be updated."""

    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor, held: list[torch.Tensor]) -> torch.Tensor:
        return held.pop()

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, None]:
        return grad, None


def parameter_names(function: Callable[..., Any]) -> list[str]:
    """What the function calls its first arguments."""
    try:
        own = inspect.signature(
            function.forward if isinstance(function, torch.nn.Module) else function
        )
    except ValueError:
        own = inspect.Signature()
    return [p.name for p in own.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def _tensors_in(thing: Any) -> list[torch.Tensor]:
    attributes = tree_leaves(getattr(thing, "__dict__", {}))
    return [x for x in attributes if isinstance(x, torch.Tensor)]


def _state_of(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


def shared_state(subject: Any, reference: Any) -> dict[str, torch.Tensor]:
    """The reference's parameters and buffers, if the subject can be given those for its own."""
    if not isinstance(subject, torch.nn.Module) or not isinstance(reference, torch.nn.Module):
        return {}
    own, wanted = _state_of(subject), _state_of(reference)
    forms = [{name: (x.shape, x.dtype) for name, x in state.items()} for state in (own, wanted)]
    registered = set(map(id, own.values()))
    # Any other tensor may have been worked out from a parameter, and would not follow it.
    has_others = any(
        id(x) not in registered for part in subject.modules() for x in _tensors_in(part)
    )
    if forms[0] != forms[1] or has_others:
        return {}
    return {name: x.detach().cpu().requires_grad_(x.requires_grad) for name, x in wanted.items()}


class Inputs:
    """The user's function, and the state that modules are given with its results."""

    def __init__(
        self,
        function: Callable[..., Any],
        setting: Mapping[str, Any],
        names: Sequence[str],
        state: Mapping[str, torch.Tensor],
    ) -> None:
        self.function = function
        self.setting = setting
        self._names = names
        self._state = state
        # A kernel that ignores a weight is right as long as that is all ones.
        self._constant = {
            name
            for name, x in state.items()
            if x.is_floating_point() and x.numel() > 0 and x.min() == x.max()
        }

    def make(
        self, sizes: Mapping[str, int], drawing: Drawing, seed: int = 0
    ) -> tuple[Signature, list[torch.Tensor]]:
        with drawing.seeded(seed), torch.enable_grad():
            given = self.function(**sizes, **self.setting)
            is_training = any(getattr(x, "requires_grad", False) for x in tree_leaves(given))
            state = {}
            for name, x in self._state.items():
                varied = x.detach() + torch.rand_like(x) if name in self._constant else x.detach()
                state[name] = varied.requires_grad_(is_training and x.requires_grad)
        if isinstance(given, torch.Tensor):
            given = (given,)
        if not isinstance(given, tuple | list | dict):
            raise BadInputs(f"inputs must return a tuple of arguments, not {type(given).__name__}")
        return self._signature(
            *(((), given) if isinstance(given, dict) else ((*given,), {})), state
        )

    def _signature(
        self, args: Any, kwargs: Any, state: Any
    ) -> tuple[Signature, list[torch.Tensor]]:
        paths, structure = tree_flatten_with_path((args, kwargs, state))
        holes: dict[int, Hole] = {}
        tensors: list[torch.Tensor] = []
        leaves, names, positions = [], [], []
        for (part, argument, *rest), leaf in paths:
            position = argument.idx if part.idx == 0 else argument.key  # type: ignore[attr-defined]
            name = self._name_at(position) + keystr((*rest,))
            if not isinstance(leaf, torch.Tensor):
                if _tensors_in(leaf) or hasattr(leaf, "__array__") and leaf.shape:
                    raise BadInputs(
                        f"inputs gives a {type(leaf).__name__} for {name}, whose contents assay "
                        "cannot follow: give tensors, or tuples, lists or dicts of them"
                    )
                leaves.append(leaf)
                continue
            if leaf.layout != torch.strided or leaf.is_nested:
                raise BadInputs(f"inputs gives a sparse or nested tensor for {name}")
            if id(leaf) not in holes:
                holes[id(leaf)] = Hole(len(tensors))
                tensors.append(leaf)
                names.append(name)
                positions.append(position if part.idx < 2 else None)  # type: ignore[attr-defined]
            leaves.append(holes[id(leaf)])
        args, kwargs, state = structure.unflatten(leaves)
        return Signature(args, kwargs, state, (*names,), (*positions,)), tensors

    def _name_at(self, position: int | str) -> str:
        if isinstance(position, str):
            return position
        return self._names[position] if position < len(self._names) else f"arg{position}"


class BadInputs(TypeError):
    """`inputs` has returned something that is not a call's arguments."""


def laid_out(grad: torch.Tensor, layout: int) -> torch.Tensor:
    """An upstream gradient in one of `UPSTREAM_LAYOUTS`."""
    if layout == 0 or grad.ndim == 0 or grad.numel() == 0:
        return grad
    if layout == 3:
        return grad.reshape(-1)[0].clone().expand(grad.shape)
    if grad.ndim == 1:
        return torch.stack([grad, -grad], 1)[:, 0]
    if layout == 2:
        return grad.transpose(-1, -2).contiguous().transpose(-1, -2)
    return torch.cat([grad, -grad], -1)[..., : grad.shape[-1]]
