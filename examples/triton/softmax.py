"""Run this, with Triton and a GPU, to compile a softmax into softmax.ptx beside it."""

from pathlib import Path

import triton
import triton.language as tl
from triton.compiler import ASTSource

WIDTH = 4096
WARPS = 8


@triton.jit
def softmax(
    dst: tl.tensor,
    src: tl.tensor,
    dst_stride: tl.tensor,
    src_stride: tl.tensor,
    cols: tl.tensor,
    width: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    column = tl.arange(0, width)
    x = tl.load(src + row * src_stride + column, mask=column < cols, other=-float("inf"))
    weight = tl.exp(x - tl.max(x, axis=0))
    tl.store(dst + row * dst_stride + column, weight / tl.sum(weight, axis=0), mask=column < cols)


def main() -> None:
    # Compiled from types and not from a call, so that Triton assumes nothing of the values.
    signature = {
        "dst": "*fp32",
        "src": "*fp32",
        "dst_stride": "i32",
        "src_stride": "i32",
        "cols": "i32",
        "width": "constexpr",
    }
    source = ASTSource(softmax, signature, constexprs={"width": WIDTH})
    kernel = triton.compile(source, options={"num_warps": WARPS})
    Path(__file__).with_suffix(".ptx").write_text(kernel.asm["ptx"])
    print(f"block {32 * WARPS}, shared_bytes {kernel.metadata.shared}")


if __name__ == "__main__":
    main()
