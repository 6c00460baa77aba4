from collections.abc import Callable
from typing import Any, TypeVar

Rule = TypeVar("Rule", bound=Callable[..., Any])

#: By an op's name, which may have a namespace or an overload. A rule takes the op's arguments, with
#: a value for each tensor. It also serves the op's forms in place and with `out=`.
RULES: dict[str, Callable[..., Any]] = {}


def rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register
