"""What `torch.cuda` and `torch.accelerator` answer for a simulated card."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any

import torch

from assay.simulation.card import Patch, answering, current_card, current_session, refuse
from assay.simulation.generators import Generator
from assay.simulation.operators import MOST_BYTES
from assay.simulation.storages import names_gpu
from assay.simulation.streams import Event, Stream

_AMPERE = 80
#: The registers of a processor, and the shared memory that a block gets unasked.
REGISTERS, _DEFAULT_SHARED = 65536, 48 * 1024


def needs_real_cuda(error: BaseException) -> bool:
    """Whether some call has got past the imitation."""
    signs = ("NVIDIA driver", "CUDA driver", "not compiled with CUDA", "no CUDA-capable")
    return isinstance(error, torch.AcceleratorError) or any(own in str(error) for own in signs)


class _Properties(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        if name in dir(getattr(torch._C, "_CudaDeviceProperties", None)):
            refuse(f"the {name} of a device")
        raise AttributeError(name)


def _properties(device: Any = None) -> _Properties:
    _set_device(device)
    card = current_card().architecture
    return _Properties(
        name=f"NVIDIA {card.card}",
        gcnArchName=f"NVIDIA {card.card}",
        uuid="00000000-0000-0000-0000-000000000000",
        major=card.capability // 10,
        minor=card.capability % 10,
        total_memory=card.memory_bytes,
        L2_cache_size=card.cache_bytes,
        multi_processor_count=card.processors,
        max_threads_per_multi_processor=card.threads_per_processor,
        max_threads_per_block=1024,
        regs_per_multiprocessor=REGISTERS,
        shared_memory_per_block=_DEFAULT_SHARED,
        shared_memory_per_block_optin=card.most_shared,
        shared_memory_per_multiprocessor=card.shared_per_processor,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _capability(device: Any = None) -> tuple[int, int]:
    _set_device(device)
    return divmod(current_card().architecture.capability, 10)


def _set_device(device: Any) -> None:
    if device not in (None, -1) and not names_gpu(getattr(device, "idx", device)):
        raise ValueError(f"Expected a cuda device, but got: {device}")


def _exchange_device(index: int) -> int:
    _set_device(max(index, 0))
    return min(index, 0)


def _current_stream(device: Any = None) -> Stream:
    return current_session().streams.current


def _set_stream(stream: Stream | None) -> None:
    streams = current_session().streams
    streams.switch_to(stream or streams.current)


def _using(stream: Stream | None) -> AbstractContextManager[Any]:
    return nullcontext() if stream is None else stream


def _synchronize(device: Any = None) -> None:
    if session := current_card().session:
        session.streams.wait_on_host(None)


def _memory_info(device: Any = None) -> tuple[int, int]:
    """Little is free, so that a test which asks before it takes many gigabytes skips itself."""
    return 2 * MOST_BYTES, current_card().architecture.memory_bytes


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _on_generator(action: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **_: action(current_card().generator, *args)


def _seed(generator: Any, seed: int) -> None:
    generator.manual_seed(seed)


def _set_state(generator: Any, state: torch.Tensor, device: Any = None) -> None:
    generator.set_state(state)


_COMMON: dict[str, Callable[..., Any]] = {
    "is_available": _constant(True),
    "device_count": _constant(1),
    "synchronize": _synchronize,
    "current_stream": _current_stream,
    "set_stream": _set_stream,
    **dict.fromkeys(
        ("empty_cache", "reset_peak_memory_stats", "reset_accumulated_memory_stats"),
        _constant(None),
    ),
}
_ACCELERATOR: dict[str, Callable[..., Any]] = {
    **_COMMON,
    "current_accelerator": _constant(torch.device("cuda")),
    "get_memory_info": _memory_info,
    **dict.fromkeys(("current_device_index", "current_device_idx"), _constant(0)),
    "set_device_index": _set_device,
    "set_device_idx": _set_device,
}
_CUDA: dict[str, Callable[..., Any]] = {
    **_COMMON,
    "is_initialized": _constant(True),
    "current_device": _constant(0),
    "set_device": _set_device,
    "_exchange_device": _exchange_device,
    "_maybe_exchange_device": _exchange_device,
    "get_device_properties": _properties,
    "get_device_capability": _capability,
    "get_device_name": lambda device=None: _properties(device).name,
    "get_arch_list": lambda: [f"sm_{current_card().architecture.capability}"],
    "is_bf16_supported": lambda including_emulation=True: (
        including_emulation or current_card().architecture.capability >= _AMPERE
    ),
    "is_tf32_supported": lambda: current_card().architecture.capability >= _AMPERE,
    "is_current_stream_capturing": _constant(False),
    "mem_get_info": _memory_info,
    "default_stream": lambda device=None: current_session().streams.default,
    "stream": _using,
    **dict.fromkeys(("manual_seed", "manual_seed_all"), _on_generator(_seed)),
    **dict.fromkeys(("seed", "seed_all"), _on_generator(lambda own: _seed(own, own.seed()))),
    "initial_seed": _on_generator(lambda own: own.initial_seed()),
    "get_rng_state": _on_generator(lambda own, device=None: own.get_state()),
    "get_rng_state_all": _on_generator(lambda own: [own.get_state()]),
    "set_rng_state": _on_generator(_set_state),
    "set_rng_state_all": _on_generator(lambda own, states: _set_state(own, *states)),
    **dict.fromkeys(
        ("init", "ipc_collect", "_sleep", "reset_max_memory_allocated"), _constant(None)
    ),
}


class _DefaultGenerators:
    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> Any:
        return [current_card().generator][index]


def _refusing(what: str) -> Callable[..., Any]:
    return lambda *_, **__: refuse(what)


def _patches_of(module: Any, answers: dict[str, Callable[..., Any]]) -> list[Patch]:
    """Any other function is refused, as on a machine with a GPU it would answer for that."""
    others = [name for name in module.__all__ if inspect.isfunction(getattr(module, name, None))]
    refused = {name: _refusing(f"{module.__name__}.{name}") for name in others}
    return [
        answering(module, name, answer)
        for name, answer in (refused | answers).items()
        if hasattr(module, name)
    ]


def _raw_stream(index: int) -> int:
    return _current_stream().cuda_stream


def patches() -> list[Patch]:
    annotations = ("range_push", "range_pop", "range_start", "range_end", "mark")
    internal = {
        "_cuda_getDeviceCount": _constant(1),
        "_cuda_init": _refusing("this use of CUDA"),
        "_cuda_getCurrentRawStream": _raw_stream,
        "_accelerator_exchangeDevice": _exchange_device,
        "_accelerator_maybeExchangeDevice": _exchange_device,
    }
    return [
        *_patches_of(torch.cuda, _CUDA),
        *_patches_of(torch.accelerator, _ACCELERATOR),
        *(answering(torch.cuda.random, name, _CUDA[name]) for name in torch.cuda.random.__all__),
        *(answering(torch.cuda.nvtx, name, _constant(0)) for name in annotations),
        *(
            answering(torch._C, name, own)
            for name, own in internal.items()
            if hasattr(torch._C, name)
        ),
        *(
            answering(own, method, _refusing(what))
            for own, method, what in (
                (torch.cuda.CUDAGraph, "__new__", "CUDA graphs"),
                (torch.cuda.ExternalStream, "__new__", "a stream of another library's"),
            )
        ),
        Patch(torch.cuda, "Stream", Stream),
        Patch(torch.cuda, "Event", Event),
        Patch(torch.cuda, "default_generators", _DefaultGenerators()),
        Patch(torch, "Generator", Generator),
    ]
