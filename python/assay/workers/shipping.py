"""Sends a subject, its surroundings and its cases to a worker."""

import contextlib
import importlib.util
import io
import marshal
import os
import pickle
import sys
import threading
import types
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import CustomOpDef

from assay._dtypes import bytes_of
from assay._frames import is_installed
from assay.workers.custom_ops import CustomOps

#: The switches of PyTorch's that change which kernels run, each as an owner's path and a name.
_SWITCHES = [
    *(
        ("backends.cuda.matmul", name)
        for name in ("allow_tf32", "fp32_precision", "allow_fp16_accumulation")
    ),
    *(
        ("backends.cuda.matmul", f"allow_{half}_reduced_precision_reduction")
        for half in ("fp16", "bf16")
    ),
    *(("backends.cudnn", name) for name in ("enabled", "benchmark", "deterministic", "allow_tf32")),
    ("backends.cudnn.conv", "fp32_precision"),
]
_ATTENTION = ("flash", "mem_efficient", "math", "cudnn")


def _tensor_from(data: bytearray, dtype: torch.dtype, shape: tuple[int, ...]) -> torch.Tensor:
    if not data:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer(data, dtype=dtype).view(shape)


class _CasePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """PyTorch's own way with a tensor takes longer than a small case does."""

    def reducer_override(self, thing: Any) -> Any:
        if type(thing) is not torch.Tensor:
            return super().reducer_override(thing)
        data = bytearray(thing.nbytes)
        if data:
            torch.frombuffer(data, dtype=torch.uint8).copy_(bytes_of(thing))
        return _tensor_from, (data, thing.dtype, tuple(thing.shape))


def pack(message: Any) -> bytes:
    file = io.BytesIO()
    _CasePickler(file).dump(message)
    return file.getvalue()


def _global(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _op(path: str) -> Any:
    return attrgetter(path)(torch.ops)


def _jit(function: Any, options: dict[str, Any]) -> Any:
    return importlib.import_module("triton").jit(function, **options)


class _SubjectPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A Triton kernel holds locks and compiled code, so it is found or made again."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            return _op, (str(thing),)
        if isinstance(thing, torch._ops._OpNamespace):
            return attrgetter(thing.name), (torch.ops,)
        # cloudpickle drops the name of the file, where Triton looks for a kernel's source.
        if isinstance(thing, types.CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        # cloudpickle takes only plain modules, and PyTorch's settings are not those.
        if isinstance(thing, types.ModuleType) and sys.modules.get(thing.__name__) is thing:
            return importlib.import_module, (thing.__name__,)
        # torch.compile's wrappers refer to such an object, of which each process has its own.
        if isinstance(thing, threading.local):
            module = type(thing).__module__
            for name, value in vars(sys.modules[module]).items():
                if value is thing:
                    return _global, (module, name)
        is_kernel = type(thing).__module__.startswith("triton.runtime") and hasattr(thing, "fn")
        if not is_kernel and not isinstance(thing, CustomOpDef):
            return super().reducer_override(thing)
        function = thing if is_kernel else thing._init_fn
        while hasattr(function, "fn"):
            function = function.fn
        module, name = function.__module__, function.__name__
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is thing:
            return _global, (module, name)
        if type(thing).__name__ != "JITFunction":
            return NotImplemented
        names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
        return _jit, (thing.fn, {name: getattr(thing, name) for name in names})


def _pack_subject(thing: Any) -> bytes:
    file = io.BytesIO()
    _SubjectPickler(file).dump(thing)
    return file.getvalue()


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return _is_plain([*value.items()])
    return value is None or type(value) in (bool, int, float, str, torch.dtype)


def _settings_in(module: types.ModuleType) -> bytes:
    """The globals that a test may have changed since the module was imported."""
    kept = {}
    for name, value in vars(module).items():
        is_replaced = isinstance(value, types.FunctionType) and (
            value.__module__,
            value.__qualname__,
        ) != (module.__name__, name)
        if not name.startswith("__") and (_is_plain(value) or is_replaced):
            # One that cannot be sent is made again by the import.
            with contextlib.suppress(pickle.PicklingError, TypeError):
                kept[name] = _pack_subject(value)
    return pickle.dumps(kept)


class _Finder:
    """Finds the modules that the parent loaded from a path, as pytest loads a test."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: Any) -> Any:
        return (
            importlib.util.spec_from_file_location(name, self._files[name])
            if name in self._files
            else None
        )


def _owner(path: str) -> Any:
    return attrgetter(path)(torch)


@dataclass
class Shipment:
    """An object, with what a new process needs to make it behave as it does in this one."""

    contents: bytes
    environment: dict[str, str]
    folder: str
    path: list[str]
    files: dict[str, str]
    #: For each of the user's own modules.
    settings: dict[str, bytes]
    switches: dict[tuple[str, str], Any]
    calls: list[Any]
    ops: CustomOps

    @classmethod
    def of(cls, thing: Any, device: str) -> "Shipment":
        modules = {
            name: module
            for name, module in [*sys.modules.items()]
            if isinstance(module, types.ModuleType)
        }
        files = {
            name: vars(module).get("__file__")
            for name, module in modules.items()
            if name != "__main__"
        }
        own = {
            name: file
            for name, file in files.items()
            if isinstance(file, str) and os.path.isabs(file) and not is_installed(file)
        }
        switches = {}
        for path, name in _SWITCHES:
            # The old switch for tf32 cannot be read once the new one has been set.
            with contextlib.suppress(RuntimeError):
                switches[path, name] = getattr(_owner(path), name)
        calls = [
            partial(torch.set_num_threads, torch.get_num_threads()),
            partial(torch.set_default_dtype, torch.get_default_dtype()),
            partial(torch.set_autocast_enabled, device, torch.is_autocast_enabled(device)),
            partial(torch.set_autocast_dtype, device, torch.get_autocast_dtype(device)),
            partial(torch.set_autocast_cache_enabled, False),
            *(
                partial(
                    getattr(torch.backends.cuda, f"enable_{kind}_sdp"),
                    getattr(torch.backends.cuda, f"{kind}_sdp_enabled")(),
                )
                for kind in _ATTENTION
            ),
        ]
        if torch.are_deterministic_algorithms_enabled():
            calls.append(partial(torch.use_deterministic_algorithms, True))
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            calls.append(partial(torch.cuda.set_device, torch.cuda.current_device()))
        if (usual := torch.get_default_device().type) != "cpu":
            calls.append(partial(torch.set_default_device, usual))
        settings = {name: _settings_in(modules[name]) for name in own}
        return cls(
            _pack_subject(thing),
            dict(os.environ),
            os.getcwd(),
            [*sys.path],
            own,
            settings,
            switches,
            calls,
            CustomOps.here(own, files),
        )

    def open(self) -> Any:
        os.environ.clear()
        os.environ.update(self.environment)
        os.chdir(self.folder)
        sys.path[:] = self.path
        sys.meta_path.insert(0, _Finder(self.files))
        self.ops.serve()
        thing = pickle.loads(self.contents)
        for name in [name for name in self.settings if name in sys.modules]:
            for key, value in pickle.loads(self.settings[name]).items():
                _restore(sys.modules[name], key, pickle.loads(value))
        for (path, name), value in self.switches.items():
            with contextlib.suppress(RuntimeError):
                if getattr(_owner(path), name) == value:
                    continue
            setattr(_owner(path), name, value)
        for call in self.calls:
            call()
        return thing


def _restore(module: types.ModuleType, name: str, value: Any) -> None:
    own = vars(module).get(name)
    is_same_function = (
        getattr(own, "__code__", 0) == getattr(value, "__code__", 1) and not value.__closure__
    )
    # A table that is empty in the parent may be one that this process has filled for itself.
    if not is_same_function and (not _is_plain(value) or _is_plain(own)) and own != value:
        setattr(module, name, value)
