"""Runs each op of PyTorch's on the host, and notes what it does to tensors on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import torch

from assay._dtypes import describe
from assay._frames import calling_place
from assay._memory import Fault
from assay._modes import DispatchMode
from assay.simulation import autocast
from assay.simulation.generators import GpuGenerator
from assay.simulation.lazy import LazyOps
from assay.simulation.poison import poison_in, poison_new, run_with_twins
from assay.simulation.schemas import Schema, schema_of
from assay.simulation.storages import (
    DeviceError,
    ensure_record,
    has_storage,
    is_whole,
    record_of,
)

if TYPE_CHECKING:
    from assay.simulation.session import Session

_Key = torch._C.DispatchKey
#: The largest tensor that is made on the host, outside a large case.
MOST_BYTES = 1 << 30


def tensors_in(result: Any) -> list[torch.Tensor]:
    parts = result if isinstance(result, list | tuple) else (result,)
    return [x for x in parts if isinstance(x, torch.Tensor) and has_storage(x)]


class Operators(DispatchMode):
    supports_higher_order_operators = True

    def __init__(self, session: Session) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._session = session
        self.lazy = LazyOps(session.gpu, session.memory)
        #: Whether the call from Python that is under way makes its tensors on the GPU. With no such
        #: call, as in a backward pass, an op's operands decide, or else `usual_place` does.
        self.place: bool | None = None
        self.usual_place = False
        self.generator: GpuGenerator | None = None

    @contextmanager
    def placing(self, place: bool | None) -> Iterator[None]:
        before, self.place = self.place, place
        try:
            yield
        finally:
            self.place = before

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload):
            self._session.refuse(f"the simulator cannot imitate the higher-order op {func}")
        if any(own.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for own in types):
            # The subclass takes it apart into ops on plain tensors, which come here.
            return NotImplemented
        schema = schema_of(func)
        with torch._C.DisableTorchFunction():
            if schema.is_composite:
                with self:
                    return func._op_dk(_Key.CompositeImplicitAutograd, *args, **kwargs)
            if schema.is_view:
                return self._view(schema, args, kwargs)
            if not schema.is_custom:
                return self._run(schema, args, kwargs)
            keys = self._keys_for(schema, args, kwargs)
            if keys is None:
                return self._run(schema, args, kwargs)
        with self, torch._C._EnableTorchFunction():
            return func.redispatch(keys, *args, **kwargs)

    def _keys_for(self, schema: Schema, args: Any, kwargs: Any) -> Any:
        """What leads to a custom op's own kernel, which may launch others. None if it has no
        operand on the GPU."""
        if not any(self._session.is_on_gpu(x) for x, _ in schema.operands(args, kwargs)):
            return None
        name = schema.func.name().replace("::", "/")
        if schema.has_kernel(_Key.CUDA) and f"{name}/CUDA" not in torch.library._impls:
            self._session.refuse(f"{schema.func} is compiled code, which the simulator cannot run")
        return torch._C.DispatchKeySet(_Key.CUDA)

    def _view(self, schema: Schema, args: Any, kwargs: Any) -> Any:
        is_resize = schema.name.startswith("resize") and has_storage(args[0])
        before = args[0].untyped_storage().nbytes() if is_resize else 0
        result = schema.func(*args, **kwargs)
        if schema.name == "lift_fresh" and has_storage(result):
            ensure_record(result, bool(self.place))
        elif is_resize and result.untyped_storage().nbytes() != before:
            self.poison(result, before)
        return result

    def poison(self, tensor: torch.Tensor, kept: int = 0) -> None:
        """For new memory, or all of a storage but its first bytes. The host's is left alone."""
        if self._session.is_on_gpu(tensor):
            label = f"the {describe(tensor.shape, tensor.dtype)} allocated{calling_place()}"
            poison_new(tensor.untyped_storage(), kept, tensor.dtype, label)
            self._session.poisoned.add(ensure_record(tensor, None))
        elif record := record_of(tensor):
            record.poison = None

    def _run(self, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        session = self._session
        operands = [*schema.operands(args, kwargs)]
        on_gpu = [session.is_on_gpu(x) for x, _ in operands]
        place = self.place
        if place is None:
            place = any(on_gpu) if operands else self.usual_place
        elif any(on_gpu):
            self._check_operands(schema, [x for x, _ in operands])
        if schema.is_factory and place and "out" not in kwargs:
            result = self._make(schema, args, kwargs)
            session.streams.note_op(schema, [] if schema.is_empty else [(result, True)], False)
            return result

        operands = [] if schema.is_blind else operands
        written = [x for x, is_written in operands if is_written]
        tensors = [x for x, _ in operands]
        session.streams.require_arrived(tensors)
        if not self.lazy.fetch(tensors):
            return self.lazy.stand_in(schema, args, kwargs, tensors, written, place)
        result = self._compute(schema, args, kwargs, tensors, written, place)
        if place and getattr(result, "layout", torch.strided) != torch.strided:
            session.refuse("the simulator cannot imitate a sparse tensor on its GPU")
        for x in written:
            record = ensure_record(x, None)
            record.version, record.was_empty = record.version + 1, False
        made = [x for x in tensors_in(result) if not any(x is own for own, _ in operands)]
        for x in (*made, *written):
            if (record := ensure_record(x, place)).poison:
                session.poisoned.add(record)
        if schema.is_empty and not written:
            for x in made:
                ensure_record(x, place).was_empty = True
        if place or any(on_gpu):
            on_host = [x for x in (*made, *written) if not session.is_on_gpu(x)]
            may_overlap = schema.name == "copy_" and (*args[2:], kwargs.get("non_blocking"))[0]
            is_late = may_overlap and on_host and ensure_record(on_host[0], None).is_pinned
            waits = schema.waits or bool(on_host and operands and not is_late)
            session.streams.note_op(schema, [*operands, *((x, True) for x in made)], waits)
            if is_late:
                session.streams.expect(on_host[0])
        return result

    def _check_operands(self, schema: Schema, operands: list[torch.Tensor]) -> None:
        session = self._session
        if autocast.has_missed(schema.name, operands):
            session.refuse(f"the simulator cannot imitate autocast for {schema.name} in this call")
        # Indices may be on the host.
        is_indexed = schema.name == "index" and session.is_on_gpu(operands[0])
        if (
            is_indexed
            or not schema.needs_one_device
            or all(x.ndim == 0 or session.is_on_gpu(x) for x in operands)
        ):
            return
        if any(record and record.is_on_gpu for record in map(record_of, operands)):
            raise DeviceError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                "cuda:0 and cpu!"
            )

    def _make(self, schema: Schema, args: Any, kwargs: dict[str, Any]) -> torch.Tensor:
        session = self._session
        if session.is_large and (lazy := self.lazy.make(schema, args, kwargs)) is not None:
            return lazy
        self._check_size(args, kwargs)
        result: torch.Tensor = schema.func(*args, **kwargs)
        if not has_storage(result):
            return result
        ensure_record(result, True)
        if schema.is_empty:
            self.poison(result)
        return result

    def _check_size(self, args: Any, kwargs: dict[str, Any]) -> None:
        """A GPU has more memory than the host may."""
        shape = next((x for x in args[:3] if isinstance(x, list)), None)
        if shape is None or not all(isinstance(n, int) for n in shape):
            return
        dtype = kwargs.get("dtype") or getattr(args[0], "dtype", torch.get_default_dtype())
        if torch.Size(shape).numel() * dtype.itemsize > MOST_BYTES:
            self._session.refuse(f"a {describe((*shape,), dtype)} is too large for the simulator")

    def _compute(
        self,
        schema: Schema,
        args: Any,
        kwargs: dict[str, Any],
        operands: list[torch.Tensor],
        written: list[torch.Tensor],
        place: bool,
    ) -> Any:
        session = self._session
        if place and not operands:
            self._check_size(args, kwargs)
        if schema.overwrites and operands and is_whole(first := operands[0]):
            is_read = any(x.untyped_storage() is first.untyped_storage() for x in operands[1:])
            if not is_read and (record := record_of(first)):
                record.poison = None
        generator = self.generator or session.card.generator
        run = schema.as_on_gpu(args) if place else schema.func
        try:
            with generator.drawing() if schema.is_random and place else nullcontext():
                if not any(map(poison_in, operands)):
                    return run(*args, **kwargs)
                return run_with_twins(
                    run,
                    args,
                    kwargs,
                    operands,
                    written,
                    place,
                    lambda: f"what PyTorch works out{calling_place()}",
                )
        except Fault as fault:
            session.end(*fault.args)
        except RuntimeError as error:
            is_missing = isinstance(error, NotImplementedError) or "not implemented for" in str(
                error
            )
            if place and is_missing:
                reason = str(error).partition(". ")[0]
                session.refuse(f"on sim PyTorch's ops run on the CPU, which lacks one: {reason}")
            raise
