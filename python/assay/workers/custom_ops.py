"""Gives a worker the custom ops of its parent, which no function refers to but by their names."""

import contextlib
import importlib
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from assay._running import NotHere


def _is_for_a_call() -> bool:
    """PyTorch, or a module that is being imported, asks for an op to learn whether to define it."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2))]
    is_torchs = files[0].startswith(torch.__path__[0])
    return not is_torchs and not any("<frozen importlib" in file for file in files)


@dataclass
class CustomOps:
    names: set[str]
    libraries: list[str]
    #: Any of these may register one when it is imported.
    modules: list[str]

    @classmethod
    def here(cls, own_modules: Iterable[str], all_modules: Iterable[str]) -> "CustomOps":
        names = {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}
        others = [
            name for name in all_modules if name.partition(".")[0] not in sys.stdlib_module_names
        ]
        modules = [*dict.fromkeys([*own_modules, *others])]
        return cls(
            {name for name in names if not name.startswith("aten::")},
            [*torch.ops.loaded_libraries],
            modules,
        )

    def serve(self) -> None:
        """From now on, an op that is missing is sought among the parent's modules."""
        usual = torch._ops._OpNamespace.__getattr__

        def find(namespace: Any, name: str) -> Any:
            if (wanted := f"{namespace.name}::{name}") in self.names and _is_for_a_call():
                self._register(wanted)
            return usual(namespace, name)

        torch._ops._OpNamespace.__getattr__ = find  # type: ignore[method-assign]

    def _register(self, name: str) -> None:
        while not torch._C._jit_get_schemas_for_operator(name):
            if not self.libraries and not self.modules:
                raise NotHere(f"no module that can be imported registers the op {name}")
            # A module that is not the one may well be unfit to import here.
            with contextlib.suppress(Exception):
                if self.libraries:
                    torch.ops.load_library(self.libraries.pop())  # type: ignore[no-untyped-call]
                else:
                    importlib.import_module(self.modules.pop(0))
