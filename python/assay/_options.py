"""The options of a check, once they have been found sound."""

import re
from dataclasses import dataclass
from typing import Any

_DEFAULTS = {"accuracy": "fast", "nan": "either", "intermediates": "half", "accumulator": "f32"}


def check_arch(arch: Any) -> None:
    if arch is not None and not (isinstance(arch, str) and re.fullmatch(r"sm_\d{2,3}[af]?", arch)):
        raise ValueError(f'arch must be a name such as "sm_90", not {arch!r}')


@dataclass(frozen=True)
class Options:
    device: str
    arch: str | None
    promises: dict[str, str]
    values: str
    may_modify: frozenset[int | str]
    cases: int | None
    seed: int
    max_elements: int | None
    timeout: float | None
    settings: int
    unchecked: list[str]

    def as_code(self) -> str:
        """Those that a case which is given in full still needs."""
        given: dict[str, Any] = {
            k: word for k, word in self.promises.items() if word != _DEFAULTS[k]
        }
        given |= {"arch": self.arch} if self.arch else {}
        given |= {"values": self.values} if self.values != "moderate" else {}
        given |= {"may_modify": sorted(self.may_modify, key=str)} if self.may_modify else {}
        given |= {"timeout": self.timeout} if self.timeout else {}
        return ", ".join(
            f"{name}={value!r}" for name, value in {"device": self.device, **given}.items()
        )
