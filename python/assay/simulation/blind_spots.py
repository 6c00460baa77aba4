"""Patches for the places that PyTorch's modes do not reach."""

import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._pytree import tree_leaves

from assay._frames import is_machinery
from assay.simulation.card import Patch, answering, attributes, cards, current_card
from assay.simulation.storages import (
    GPU,
    bytes_in,
    ensure_record,
    is_marked,
    names_gpu,
    record_of,
    unobserved,
)
from assay.simulation.streams import Event, Stream


def _backward() -> Patch:
    """A function mode is off within any call that it has seen, and so in a backward pass."""
    usual = torch.autograd._engine_run_backward  # type: ignore[attr-defined]

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        session = current_card().session
        if session is None:
            return usual(*args, **kwargs)
        session.streams.begin_backward()
        place = session.operators.place
        with attributes(session.operators, place=None, usual_place=bool(place)), session.functions:
            return usual(*args, **kwargs)

    return answering(torch.autograd, "_engine_run_backward", run_backward)


def _saved_tensor_hooks() -> Patch:
    """The same holds for these, which `checkpoint` uses."""
    name = "_push_saved_tensors_default_hooks"
    usual = getattr(torch._C._autograd, name)

    def in_mode(hook: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def run(saved: Any) -> Any:
            session = cards[-1] and cards[-1].session
            if not session:
                return hook(saved)
            is_on = session.functions in _get_current_function_mode_stack()  # type: ignore[no-untyped-call]
            with nullcontext() if is_on else session.functions, session.operators.placing(None):
                return hook(saved)

        return run

    return answering(torch._C._autograd, name, lambda *hooks: usual(*map(in_mode, hooks)))


class _Trespass(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        session = cards[-1] and cards[-1].session
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if session and any((record := record_of(x)) and record.is_on_gpu for x in tensors):
            session.refuse("the simulator cannot follow what another thread does on its GPU")
        return func(*args, **(kwargs or {}))


def _threads() -> Patch:
    """Modes hold for one thread."""
    usual = threading.Thread.start

    def start(thread: Any) -> None:
        run = thread.run

        def guarded() -> None:
            with _Trespass():
                run()

        thread.run = guarded
        usual(thread)

    return answering(threading.Thread, "start", start)


def _storages() -> list[Patch]:
    """A storage's methods are no torch functions. PyTorch's own code must get the true answers."""
    base: Any = torch._C.StorageBase

    def is_asked_by_user(storage: Any) -> bool:
        return not is_machinery(sys._getframe(2).f_code.co_filename) and is_marked(storage)

    def device(storage: Any) -> Any:
        return GPU if is_asked_by_user(storage) else base.device.__get__(storage)

    def data_ptr(storage: Any) -> int:
        if not is_asked_by_user(storage):
            return int(base.data_ptr(storage))
        with unobserved():
            memory = bytes_in(storage)
        return memory.data_ptr()

    def resize(storage: Any, size: int) -> Any:
        before = storage.nbytes()
        base.resize_(storage, size)
        if is_marked(storage) and (session := current_card().session) and size != before:
            with unobserved():
                session.operators.poison(bytes_in(storage), before)
        return storage

    return [
        Patch(torch.UntypedStorage, "device", property(device)),
        Patch(torch.UntypedStorage, "data_ptr", data_ptr),
        Patch(torch.UntypedStorage, "resize_", resize),
    ]


def _files() -> list[Patch]:
    serialization: Any = torch.serialization
    usual_tag, usual_restore = serialization.location_tag, serialization.default_restore_location

    def location_tag(storage: Any) -> str:
        return str(GPU if is_marked(_untyped(storage)) else usual_tag(storage))

    def restore_location(storage: Any, location: str) -> Any:
        if not (location.startswith("cuda") and names_gpu(location)):
            return usual_restore(storage, location)
        with unobserved():
            ensure_record(bytes_in(_untyped(storage)), True).is_on_gpu = True
        return storage

    return [
        answering(serialization, "location_tag", location_tag),
        answering(serialization, "default_restore_location", restore_location),
    ]


def _untyped(storage: Any) -> Any:
    return getattr(storage, "_untyped_storage", storage)


def patches() -> list[Patch]:
    return [_backward(), _saved_tensor_hooks(), _threads(), *_storages(), *_files()]


def forget_answers() -> None:
    """For when a card comes or goes: PyTorch keeps some of what it has learnt of the machine."""
    for function in vars(sys.modules.get("torch.utils._triton", object)).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()
    if module := sys.modules.get("torch._dynamo.device_interface"):
        for name, own in (("Stream", Stream), ("Event", Event)):
            if getattr(module.CudaInterface, name) is own:
                setattr(module.CudaInterface, name, getattr(torch.cuda.streams, name))
