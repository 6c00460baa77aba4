"""A driver for Triton, which compiles as it does for the card and launches in the simulator."""

import inspect
import re
import warnings
from collections import defaultdict
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as nvidia
from triton.compiler import compiler
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from assay import _engine
from assay.simulation import autotuning
from assay.simulation.card import Patch, answering, current_card, current_session, refuse
from assay.simulation.torch_cuda import REGISTERS
from assay.simulation.triton_launcher import Launcher, fill_tensor_map

_OLDEST_TESTED, _NEWEST_TESTED = (3, 6), (3, 9)


def _version_warning() -> str:
    """It is empty for a version that assay has been tested with."""
    version = tuple(int(part) for part in triton.__version__.split(".")[:2])
    if _OLDEST_TESTED <= version <= _NEWEST_TESTED:
        return ""
    oldest, newest = (".".join(map(str, own)) for own in (_OLDEST_TESTED, _NEWEST_TESTED))
    return (
        f"assay has been tested with Triton {oldest} to {newest}, and this is {triton.__version__}"
    )


def _device_properties(device: int) -> dict[str, int]:
    card = current_card().architecture
    return {
        "max_shared_mem": card.most_shared,
        "max_num_regs": REGISTERS,
        "multiprocessor_count": card.processors,
        "warpSize": 32,
    }


class Utils(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *_, **__: refuse(f"{name} of Triton's driver")


class Driver(nvidia.CudaDriver):  # type: ignore[misc]
    def __init__(self) -> None:
        self.utils = Utils(
            get_device_properties=_device_properties,
            fill_tma_descriptor=fill_tensor_map,
            fill_tma_descriptor_tiled=fill_tensor_map,
            set_printf_fifo_size=lambda size: None,
            load_binary=self._load_binary,
        )
        self.get_device_capability = lambda device=None: torch.cuda.get_device_capability(device)
        self.get_current_device = lambda: 0
        self.set_current_device = lambda device: torch.cuda.set_device(device)
        self.get_current_stream = lambda device=None: current_session().streams.current.cuda_stream
        #: Triton gives a driver only the cubin, so `_init_handles` leaves the kernel here.
        self.loading: _engine.Kernel | None = None

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", current_card().architecture.capability, 32)

    def get_empty_cache_for_benchmark(self) -> Any:
        refuse("the time that work takes")

    def launcher_cls(self, source: Any, metadata: Any) -> Launcher:
        assert self.loading is not None
        return Launcher(source, metadata, self.loading)

    def _load_binary(self, *_: Any) -> tuple[None, int, int, int, int]:
        """With no module, Triton has nothing to unload, and a real GPU loads the kernel afresh."""
        assert self.loading is not None
        return None, 0, self.loading.registers, 0, self.loading.most_threads


@lru_cache(maxsize=512)
def _decoded(ptx: str, cubin: bytes, name: str, capability: int) -> _engine.Kernel:
    return _engine.Kernel(ptx, cubin, name, capability)


def _ptx_of(compiled: Any) -> str:
    """Triton's cache may have a kernel from a copy of its file, whose name the PTX then has."""
    ptx: str = compiled.asm["ptx"]
    if (kernel := getattr(compiled.src, "fn", None)) is None:
        return ptx
    name = re.sub(r'["\\\n]', "_", inspect.getfile(kernel.fn))
    return re.sub(r'^\s*\.file\s+1\s+".*"', lambda _: f'.file 1 "{name}"', ptx, flags=re.MULTILINE)


def _simulated_caches(function: Any) -> Any:
    """Triton keeps compiled kernels by the device's number, which says nothing of its kind."""
    by_card = vars(function).setdefault("_assay_caches", {})
    capability = current_card().architecture.capability
    return by_card.setdefault(capability, defaultdict(function.create_binder))


def _set_caches(function: Any, caches: Any) -> None:
    vars(function)["device_caches"] = caches


@cache
def _driver() -> Driver:
    return Driver()


def patches() -> list[Patch]:
    driver = _driver()
    load, run_tuner = compiler.CompiledKernel._init_handles, Autotuner.run
    compile_kernel = JITFunction._do_compile

    def init_handles(compiled: Any) -> None:
        session = current_session()
        if warning := _version_warning():
            warnings.warn(warning, stacklevel=1)
        if "ptx" not in compiled.asm:
            session.refuse("Triton has kept no PTX: unset TRITON_STORE_BINARY_ONLY")
        try:
            driver.loading = _decoded(
                _ptx_of(compiled), compiled.kernel, compiled.name, compiled.metadata.target.arch
            )
        except _engine.Unavailable as error:
            session.refuse(str(error))
        load(compiled)

    def do_compile(function: Any, *args: Any, **kwargs: Any) -> Any:
        session = current_session()
        session.on_code(function)
        session.turn.admit(None)
        with torch._C.DisableTorchFunction():
            return compile_kernel(function, *args, **kwargs)

    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        return autotuning.run(current_session().turn, tuner, run_tuner, args, kwargs)

    own = [
        Patch(triton.runtime.driver, "_active", driver),
        Patch(triton.runtime.driver, "_default", driver),
        Patch(JITFunction, "device_caches", property(_simulated_caches, _set_caches)),
        answering(JITFunction, "_do_compile", do_compile),
        answering(Autotuner, "run", run),
        answering(compiler.CompiledKernel, "_init_handles", init_handles),
        answering(compiler, "max_shared_mem", lambda _: current_card().architecture.most_shared),
    ]
    if triton.knobs.runtime.interpret:
        from triton.runtime.interpreter import GridExecutor

        reason = "TRITON_INTERPRET is set, so Triton compiles nothing for the simulator to check"
        own.append(
            answering(GridExecutor, "__call__", lambda *_, **__: current_session().refuse(reason))
        )
    return own
