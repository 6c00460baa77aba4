"""A Triton kernel that doubles a vector, with a choice of faults."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["n"])
def _double(x, out, flag, n, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    block = tl.program_id(0) if FAULT == "narrow_index" else tl.program_id(0).to(tl.int64)
    at = block * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, mask=(at < n) & (at >= 0)) * 2
    if FAULT == "wild_store" and n > 40:
        at += 1 << 40
    if FAULT == "hang" and n > 40:
        while tl.atomic_add(flag, 0) == 0:
            pass
    if FAULT == "changes_input":
        tl.store(x + at, values, mask=at < n)
    if FAULT == "no_mask" or FAULT == "wild_store":
        tl.store(out + at, values, mask=(at < n) | (at > 1 << 39) | (FAULT == "no_mask"))
    else:
        tl.store(out + at, values, mask=(at < n) & (at >= 0))


def double(x, fault=""):
    out = torch.empty_like(x)
    blocks = len(x) // 1024 if fault == "no_tail" else triton.cdiv(len(x), 1024)
    flag = torch.zeros(1, dtype=torch.int32, device=x.device)
    _double[(blocks,)](x, out, flag, len(x), FAULT=fault, BLOCK=1024)
    return out
