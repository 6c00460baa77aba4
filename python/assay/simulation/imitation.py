"""The little of `torch.cuda` that a caller of CUDA launchers needs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch.utils._device import _device_constructors

from assay._modes import OnHost
from assay._running import NotHere

_READS_ON_HOST = (torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.cpu)
_IS_CUDA = torch.Tensor.is_cuda.__get__  # type: ignore[attr-defined]


class AsOnGpu(OnHost):
    """Every tensor seems to be on the GPU, unless the code has put it on the host."""

    def __init__(self, synchronize: Callable[[], None]) -> None:
        super().__init__()
        self._synchronize = synchronize
        #: By their storages' addresses.
        self._on_host: dict[int, torch.Tensor] = {}

    def is_on_host(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage().data_ptr() in self._on_host

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == _IS_CUDA:
            return not self.is_on_host(args[0])
        if func is torch.Tensor.data_ptr:
            raise NotHere("on sim a tensor has no address in Python: pass the tensor itself")
        result = super().__torch_function__(func, types, args, kwargs)
        if func in _READS_ON_HOST:
            self._synchronize()
        is_moved = func in (torch.Tensor.cuda, torch.Tensor.to) and self.is_on_host(args[0])
        if is_moved or func is torch.Tensor.cpu:
            result = result.clone()
        names_no_device = func in _device_constructors() and not (kwargs or {}).get("device")
        if (names_no_device or func is torch.Tensor.cpu) and result.numel() > 0:
            self._on_host[result.untyped_storage().data_ptr()] = result
        return result

    @contextmanager
    def imitating(self) -> Iterator[None]:
        def synchronize(*_: Any, **__: Any) -> None:
            self._synchronize()

        def default_stream(*_: Any, **__: Any) -> Any:
            return SimpleNamespace(cuda_stream=0, synchronize=synchronize)

        def refuse(*_: Any, **__: Any) -> None:
            raise NotHere("on sim only host code in C++ can make a stream")

        answers = {
            "synchronize": synchronize,
            "current_stream": default_stream,
            "default_stream": default_stream,
            "Stream": refuse,
        }
        with ExitStack() as stack, self:
            for name, answer in answers.items():
                stack.enter_context(mock.patch.object(torch.cuda, name, answer))
            yield
