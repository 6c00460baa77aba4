"""Makes the tensors that were put on the GPU say so, and keeps their memory on the host."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._pytree import tree_leaves

from assay._frames import calling_place
from assay.simulation import autocast
from assay.simulation.card import cards, current_session
from assay.simulation.generators import GpuGenerator
from assay.simulation.poison import is_undefined, poison_in
from assay.simulation.storages import (
    GPU,
    DeviceError,
    ensure_record,
    has_storage,
    names_gpu,
    record_of,
    unobserved,
)

if TYPE_CHECKING:
    from assay.simulation.session import Session


def _getter(name: str) -> Any:
    return getattr(Tensor, name).__get__


#: What a tensor on the GPU answers.
_ANSWERS = {
    _getter("device"): GPU,
    _getter("is_cuda"): True,
    _getter("is_cpu"): False,
    Tensor.get_device: 0,
}
#: These give the same on any device. Most are asked often, and two take a device only to name it.
_PLAIN = {
    *(torch.device, torch._C._nn._parse_to),
    *map(_getter, ("shape", "dtype", "ndim", "requires_grad")),
    *(
        Tensor.size,
        Tensor.stride,
        Tensor.dim,
        Tensor.numel,
        Tensor.element_size,
        Tensor.is_contiguous,
    ),
}
#: These fill their results unseen by any mode.
_FROM_DATA = {torch.tensor, Tensor.new_tensor, Tensor.new, Tensor.__deepcopy__}
_EXPORTS = {_getter("__cuda_array_interface__"), Tensor.__dlpack__}


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, to_gpu: bool, non_blocking: bool) -> Tensor:
        ctx.to_gpu = to_gpu
        operators = current_session().operators
        with torch._C.DisableTorchFunction(), operators.placing(to_gpu):
            moved = torch.empty_like(x)
            if to_gpu and (record := record_of(x)) and record.was_empty:
                return moved
            ensure_record(moved, to_gpu).is_pinned = non_blocking and not to_gpu
            return moved.copy_(x, non_blocking)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        # After a simulation, every tensor is on the host.
        return (_Move.apply(grad, not ctx.to_gpu, False) if cards[-1] else grad), None, None


class AsOnGpu(TorchFunctionMode):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._special: dict[Any, Callable[..., Any]] = {
            Tensor.to: self._to,
            Tensor.cuda: self._cuda,
            Tensor.cpu: lambda x, *_, **kwargs: self._to(x, "cpu", **kwargs),
            Tensor.type_as: self._to,
            Tensor.type: self._type,
            Tensor.data_ptr: self._data_ptr,
            Tensor.tolist: lambda x: self._read(x).tolist(),
            Tensor.numpy: self._numpy,
            Tensor.__array__: lambda x, *args, **kwargs: self._numpy(x).__array__(*args, **kwargs),
            Tensor.pin_memory: lambda x, *_, **__: self._pinned(x.clone()),
            Tensor.is_pinned: lambda x, *_, **__: bool((own := record_of(x)) and own.is_pinned),
            Tensor.record_stream: lambda x, stream: None,
            torch.as_tensor: lambda *args, **kwargs: self._wrap(torch.as_tensor, *args, **kwargs),
            torch.asarray: lambda *args, **kwargs: self._wrap(torch.asarray, *args, **kwargs),
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _PLAIN:
            return func(*args, **kwargs)
        if func in _ANSWERS:
            return _ANSWERS[func] if self.session.is_on_gpu(args[0]) else func(*args)
        if func in self._special:
            return self._special[func](*args, **kwargs)
        if func in _EXPORTS and self.session.is_on_gpu(args[0]):
            self.session.refuse("the simulator cannot lend a tensor on its GPU to another library")
        if isinstance(func, torch._ops.OpOverload | torch._ops.OpOverloadPacket) and (
            str(func).partition(".")[0] not in ("aten", "prims", "profiler")
        ):
            return self._call_custom(func, args, kwargs)
        return self._call(func, args, dict(kwargs))

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        session = self.session
        device = kwargs.get("device")
        if device is None and func in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if device is None:
            place = self._makes_on_gpu(func, args, kwargs)
        elif place := names_gpu(device):
            kwargs["device"] = "cpu"
        is_pinned = kwargs.pop("pin_memory", False)
        generator = self._take_generator(kwargs, place)
        operators = session.operators
        before = operators.place, operators.generator
        operators.place, operators.generator = place, generator
        try:
            if place and torch.is_autocast_enabled("cuda"):
                args, kwargs = autocast.cast(func, args, kwargs, session.is_on_gpu)
            is_host_cast = place and torch.is_autocast_enabled("cpu")
            context: AbstractContextManager[Any] = nullcontext()
            if is_host_cast:
                context = torch.autocast("cpu", enabled=False)
            elif place and func is torch.nn.functional.scaled_dot_product_attention:
                # The code may have allowed only a kernel that the CPU lacks.
                context = sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH])
            with context:
                result = func(*args, **kwargs)
        finally:
            operators.place, operators.generator = before
        if func in _FROM_DATA and has_storage(result):
            lists = [own for own in args if isinstance(own, list | tuple)]
            for x in tree_leaves(lists):
                if isinstance(x, Tensor):
                    self._read(x)
            ensure_record(result, place).is_on_gpu = place
        return self._pinned(result) if is_pinned else result

    def _makes_on_gpu(self, func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
        """For a call that names no device. A scalar on the GPU may stand for a mere number."""
        is_on_gpu = self.session.is_on_gpu
        first = kwargs.get("out", args[0] if args else None)
        if isinstance(first, Tensor) and (func is torch.tensor or "out" in kwargs):
            return is_on_gpu(first)
        if func in _device._device_constructors():
            return False
        least = int(isinstance(first, Tensor) and first.ndim > 0)
        return any(
            isinstance(x, Tensor) and x.ndim >= least and is_on_gpu(x)
            for value in (*args, *kwargs.values())
            for x in (value if isinstance(value, list | tuple) else (value,))
        )

    def _take_generator(self, kwargs: dict[str, Any], place: bool) -> GpuGenerator | None:
        generator = kwargs.get("generator")
        if generator is not None and isinstance(generator, GpuGenerator) != place:
            wanted, found = ("cuda", "cpu") if place else ("cpu", "cuda")
            raise DeviceError(
                f"Expected a '{wanted}' device type for generator but found '{found}'"
            )
        return kwargs.pop("generator", None) if place else None

    def _call_custom(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Its body is the user's Python, which must run under this mode."""
        if isinstance(func, torch._ops.OpOverloadPacket):
            overload = torch._C._jit_resolve_packet(func._qualified_op_name, *args, **kwargs)
            func = getattr(func, overload)
        with self, self.session.operators.placing(None):
            return torch._C._dispatch_call_boxed(func._handle, *args, **kwargs)

    def _to(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        source = self.session.is_on_gpu(x)
        device: Any
        other = args[0] if args else kwargs.pop("other", None)
        if isinstance(other, Tensor):
            device = GPU if self.session.is_on_gpu(other) else other.device
            args = (other.dtype, *args[1:])
        elif isinstance(other, str | int | torch.device):
            device, args = other, args[1:]
        else:
            device, args = kwargs.pop("device", None), args[other is None :]
        target = source if device is None else names_gpu(device)
        with self.session.operators.placing(source):
            if device is not None and not target and torch.device(device).type != "cpu":
                return x.to(device, *args, **kwargs)
            converted = x.to("cpu" if device is not None else x.device, *args, **kwargs)
        if target == source:
            return converted
        is_late = kwargs.get("non_blocking") or any(own is True for own in args[:2])
        moved: Tensor = _Move.apply(converted, target, bool(is_late))
        return moved

    def _cuda(
        self, x: Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any
    ) -> Tensor:
        return self._to(x, GPU if device is None else device, **kwargs)

    def _type(self, x: Tensor, dtype: Any = None, *_: Any, **__: Any) -> Any:
        if dtype is None:
            return (
                x.type().replace("torch.", "torch.cuda.") if self.session.is_on_gpu(x) else x.type()
            )
        if isinstance(dtype, torch.dtype):
            return self._to(x, dtype)
        name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
        kind = getattr(torch, name.rpartition(".")[2])
        return self._to(x, GPU if ".cuda." in name else "cpu", kind.dtype)

    def _wrap(self, func: Any, data: Any, *args: Any, device: Any = None, **kwargs: Any) -> Tensor:
        """For the functions that share their argument's memory where they can."""
        if len(args) == 2:
            args, device = args[:1], args[-1]
        device = _device.CURRENT_DEVICE if device is None else device
        needs_grad = kwargs.pop("requires_grad", None)
        with self.session.operators.placing(
            isinstance(data, Tensor) and self.session.is_on_gpu(data)
        ):
            result: Tensor = func(data, *args, device="cpu", **kwargs)
        result = result if device is None else self._to(result, device)
        return result.requires_grad_() if needs_grad else result

    def _data_ptr(self, x: Tensor) -> int:
        session = self.session
        if not session.is_on_gpu(x):
            return self._lent(x).data_ptr()
        with unobserved():
            address = session.memory.address_of(x)
            # Triton asks so as to learn the alignment, and keeps nothing.
            if address and sys._getframe(2).f_code.co_name != "dynamic_func":
                copy = session.memory.copy_of(x)
                session.card.addresses[x.untyped_storage()] = (copy.address, copy.dtype)
        return address

    def _lent(self, x: Tensor) -> Tensor:
        """For a tensor on the host, which other code may go on to write unseen."""
        if record := record_of(x):
            record.was_empty = False
        return x

    def _pinned(self, x: Tensor) -> Tensor:
        ensure_record(x, False).is_pinned = True
        return x

    def _read(self, x: Tensor) -> Tensor:
        """Gives a tensor on the host, all of whose values leave PyTorch."""
        host = self._to(x, "cpu")
        with unobserved():
            if (record := record_of(host)) and record.is_unknown:
                self.session.operators.lazy.end_run()
            self.session.streams.require_arrived([host])
            if (poison := poison_in(host)) and is_undefined(host):
                self.session.end(*poison.cause.fault(f"what the host reads{calling_place()}").args)
        return host

    def _numpy(self, x: Tensor, *, force: bool = False) -> Any:
        if not force and (record := record_of(x)) and record.is_on_gpu:
            raise TypeError(
                "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the "
                "tensor to host memory first."
            )
        return self._lent(self._read(x)).numpy(force=force)
