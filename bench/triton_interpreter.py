"""Times a launch in assay's simulator, with all its checks, beside Triton's own interpreter.

Triton chooses between the two when it is imported, so each runs in a process of its own, in turn.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

ROUNDS, LAUNCHES = 3, 3


@triton.jit
def softmax_kernel(src: tl.tensor, dst: tl.tensor, cols: tl.tensor, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * cols + column
    x = tl.load(src + at, mask=column < cols, other=-float("inf"))
    weight = tl.exp(x - tl.max(x, 0))
    tl.store(dst + at, weight / tl.sum(weight, 0), mask=column < cols)


@triton.jit
def matmul_kernel(
    lhs: tl.tensor, rhs: tl.tensor, dst: tl.tensor, n: tl.tensor, tile: tl.constexpr
) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    cols = tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, n, 32):
        k = start + tl.arange(0, 32)
        a = tl.load(lhs + rows[:, None] * n + k[None, :], mask=k[None, :] < n, other=0.0)
        b = tl.load(rhs + k[:, None] * n + cols[None, :], mask=k[:, None] < n, other=0.0)
        total = tl.dot(a, b, total)
    tl.store(dst + rows[:, None] * n + cols[None, :], total.to(tl.float16))


Problem = tuple[Callable[[], Any], Any, Any]


def softmax(device: str, rows: int, cols: int) -> Problem:
    x = torch.randn(rows, cols, device=device)
    y = torch.empty_like(x)
    block = triton.next_power_of_2(cols)
    return lambda: softmax_kernel[(rows,)](x, y, cols, block), y, x.softmax(-1)


def matmul(device: str, n: int, tile: int) -> Problem:
    a, b = torch.randn(2, n, n, device=device, dtype=torch.float16)
    c = torch.empty_like(a)
    grid = (n // tile, n // tile)
    return lambda: matmul_kernel[grid](a, b, c, n, tile), c, (a.float() @ b.float()).half()


PROBLEMS: dict[str, Callable[[str], Problem]] = {
    "softmax, 1024 x 1000": lambda device: softmax(device, 1024, 1000),
    "f16 matmul, 512^3 in tiles of 64": lambda device: matmul(device, 512, 64),
    "f16 matmul, 512^3 in tiles of 128": lambda device: matmul(device, 512, 128),
}


def measure(engine: str) -> dict[str, float]:
    """The least seconds of a launch, after one that has compiled it."""
    import assay

    is_simulated = engine != "interpreter"
    times = {}
    with assay.simulate(engine) if is_simulated else contextlib.nullcontext():
        for name, make in PROBLEMS.items():
            launch, result, expected = make("cuda" if is_simulated else "cpu")
            launch()
            torch.testing.assert_close(result, expected, atol=2e-2, rtol=2e-3)
            seconds = []
            for _ in range(LAUNCHES):
                start = time.perf_counter()
                launch()
                seconds.append(time.perf_counter() - start)
            times[name] = min(seconds)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    if engine := parser.parse_args().engine:
        print(json.dumps(measure(engine)))
        return
    runs: dict[str, list[dict[str, float]]] = {"interpreter": [], "sm_80": [], "sm_90": []}
    for _ in range(ROUNDS):
        for engine, own in runs.items():
            environment = {**os.environ, "TRITON_INTERPRET": str(int(engine == "interpreter"))}
            command = [sys.executable, __file__, "--engine", engine]
            own.append(json.loads(subprocess.check_output(command, env=environment)))
    for name in PROBLEMS:
        best = {engine: min(times[name] for times in own) for engine, own in runs.items()}
        peer = best.pop("interpreter")
        parts = [f"{arch} {1e3 * own:.0f} ms ({peer / own:.1f}x)" for arch, own in best.items()]
        print(f"{name}: interpreter {1e3 * peer:.0f} ms, {', '.join(parts)}")


if __name__ == "__main__":
    main()
