"""What the modes that assay runs PyTorch under have in common."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors
from torch.utils._python_dispatch import TorchDispatchMode


class DispatchMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # The wrapper that this asks for takes seconds to import, and slows each op.
        return False


class OnHost(TorchFunctionMode):
    """Keeps new tensors on the host, whatever device the code names."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in (torch.Tensor.cuda, torch.Tensor.cpu, torch.Tensor.pin_memory):
            return args[0]
        if func is torch.Tensor.to:
            kwargs.pop("device", None)
            if len(args) > 1 and isinstance(args[1], torch.Tensor):
                args = (args[0], args[1].dtype, *args[2:])
            elif len(args) > 1 and not isinstance(args[1], torch.dtype):
                args = (args[0], *args[2:])
        elif "device" in kwargs or func in _device_constructors():
            kwargs["device"] = "cpu"
        kwargs.pop("pin_memory", None)
        kwargs.pop("generator", None)
        return func(*args, **kwargs)
