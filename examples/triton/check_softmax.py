"""Checks a Triton softmax against PyTorch's. It needs no GPU."""

import assay
import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(src: tl.tensor, dst: tl.tensor, cols: tl.tensor, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0).to(tl.int64) * cols + column
    x = tl.load(src + at, mask=column < cols, other=-float("inf"))
    weight = tl.exp(x - tl.max(x, 0))
    tl.store(dst + at, weight / tl.sum(weight, 0), mask=column < cols)


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows, cols = x.shape
    y = torch.empty_like(x)
    softmax_kernel[(rows,)](x, y, cols, triton.next_power_of_2(cols))
    return y


result = assay.check(
    softmax,
    lambda x: x.softmax(-1),
    inputs=lambda rows, cols: torch.randn(rows, cols),
    sizes={"rows": (1, 1 << 19), "cols": (1, 8192)},
)
print(result)
