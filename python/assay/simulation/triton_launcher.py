"""Turns the arguments of a Triton kernel into the words of a launch."""

import ctypes
import inspect
import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from triton.backends.nvidia import driver as nvidia
from triton.runtime import _allocation

from assay import _engine
from assay._frames import calling_place
from assay.simulation.card import current_session
from assay.simulation.session import LaunchShape, Session
from assay.simulation.storages import record_of, unobserved

#: Triton gives an element's type as the driver numbers it, and the simulator takes PTX's number.
_TYPES_IN_PTX = {host: device for device, host in nvidia.TMA_DTYPE_DEVICE_TO_HOST.items()}
#: From Triton 3.7 on it has a third parameter, which it does not use.
_SPARE_ARGUMENTS = [None] * (len(inspect.signature(nvidia.make_tensordesc_arg).parameters) - 2)


class TensorMap(NamedTuple):
    words: list[int]


def fill_tensor_map(
    address: int,
    swizzle: int,
    element_bytes: int,
    element_type: int,
    box: Sequence[int],
    shape: Sequence[int],
    strides: Sequence[int],
    padding: int,
) -> TensorMap:
    return TensorMap(
        current_session().gpu.tensor_map(
            address,
            _TYPES_IN_PTX[element_type],
            [*reversed(shape)],
            [stride * element_bytes for stride in reversed(strides[:-1])],
            [*reversed(box)],
            swizzle,
            bool(padding),
            calling_place(),
        )
    )


def _bits_of(value: Any, kind: str) -> int:
    if kind == "fp64":
        packed = struct.pack("<d", value)
    elif kind == "fp16":
        with unobserved():
            return int(torch.tensor(value, dtype=torch.float16, device="cpu").view(torch.int16))
    else:
        packed = bytes(ctypes.c_float(value))
    # Triton truncates a bf16.
    return int.from_bytes(packed, "little") >> (16 if kind == "bf16" else 0)


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{index}]", *pair)
    elif kind != "constexpr":
        yield name, kind, value


class Launcher:
    def __init__(self, source: Any, metadata: Any, kernel: _engine.Kernel) -> None:
        self._source = source
        self._metadata = metadata
        self._kernel = kernel

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: Any,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Any,
        exit_hook: Any,
        *args: Any,
    ) -> None:
        session, metadata = current_session(), self._metadata
        session.turn.admit(metadata.hash)
        session.on_code(getattr(self._source, "fn", None))
        grid = (operator.index(x) * metadata.num_ctas, operator.index(y), operator.index(z))
        blocks = grid[0] * grid[1] * grid[2]
        scratch = None
        if size := metadata.global_scratch_size * blocks:
            scratch = _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        if metadata.profile_scratch_size:
            session.refuse("the simulator cannot run a kernel that Triton has instrumented")
        packer = _Packer(session, getattr(metadata, "tensordesc_meta", None))
        for (name, kind), value in zip(self._source.signature.items(), args, strict=True):
            for argument in _flattened(str(name), kind, value):
                packer.add(*argument)
        packer.add("Triton's scratch", "*i8", scratch)
        packer.add("", "*i8", None)
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if blocks > 0:
            shape = LaunchShape(
                grid,
                32 * metadata.num_warps,
                metadata.shared,
                metadata.num_ctas,
                bool(metadata.launch_cooperative_grid),
                bool(metadata.launch_pdl),
            )
            place = calling_place() + session.turn.describe_launch() + packer.describe()
            session.launch(self._kernel, shape, packer.words_for(self._kernel), stream or 0, place)
        if exit_hook is not None:
            exit_hook(launch_metadata)


class _Packer:
    def __init__(self, session: Session, descriptors: Sequence[Any] | None) -> None:
        self._session = session
        self._descriptors = iter(descriptors or ())
        self._values: list[int | TensorMap] = []
        #: The parameters that take each storage, by its address, with the name that a check has.
        self._names: dict[int, tuple[str, list[str]]] = {}

    def add(self, name: str, kind: str, value: Any) -> None:
        if kind.startswith("*"):
            self._values.append(self._address_of(name, value))
        elif kind.startswith("tensordesc"):
            self._address_of(name, value.base)
            layout = next(self._descriptors, None)
            for part in nvidia.make_tensordesc_arg(value, layout, *_SPARE_ARGUMENTS):
                is_base = part is value.base
                self._values.append(self._address_of(name, part) if is_base else part)
        elif kind[0] in "iu":
            self._values.append(operator.index(value))
        else:
            self._values.append(_bits_of(value, kind))

    def _address_of(self, name: str, value: Any) -> int:
        if value is None or isinstance(value, int):
            return value or 0
        # Triton's `reinterpret` wraps a tensor so.
        tensor = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
        if not isinstance(tensor, torch.Tensor):
            return int(value.data_ptr())
        with unobserved():
            if tensor.untyped_storage().nbytes() == 0:
                return 0
            record = record_of(tensor)
            if record and record.is_pinned:
                self._session.refuse(f"{name} is pinned memory, which sim cannot give to a kernel")
            if not self._session.is_on_gpu(tensor):
                raise ValueError(
                    f"Pointer argument {name} cannot be accessed from Triton (cpu tensor?)"
                )
            memory = self._session.memory
            own = record.name if record else ""
            _, names = self._names.setdefault(memory.copy_of(tensor).address, (own, []))
            names += [name] * (name not in names)
            return memory.address_of(tensor, names[0])

    def describe(self) -> str:
        """Which parameters are the arguments of a check, and which are views of one storage."""
        parts = [
            f"{' and '.join(names)} {'is' if len(names) == 1 else 'are in'} {own or 'one storage'}"
            for own, names in self._names.values()
            if len(names) > 1 or own not in ("", names[0])
        ]
        return f" ({', '.join(parts)})" if parts else ""

    def words_for(self, kernel: _engine.Kernel) -> list[int]:
        sizes = kernel.parameter_bytes
        if len(sizes) != len(self._values):
            self._session.refuse(
                f"the kernel has {len(sizes)} parameters, where assay expects {len(self._values)}: "
                "this version or mode of Triton's passes them in a way that it does not know"
            )
        words = []
        for value, size in zip(self._values, sizes, strict=True):
            words += value.words if isinstance(value, TensorMap) else [value % (1 << 8 * size)]
        return words
