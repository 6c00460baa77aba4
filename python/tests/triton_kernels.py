"""Triton kernels with their launchers, most with a choice of faults."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

BLOCK = 64


@triton.jit(do_not_specialize=["n"])
def scale_kernel(src, dst, n, factor, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    block = tl.program_id(0) if FAULT == "narrow_index" else tl.program_id(0).to(tl.int64)
    at = block * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(src + at, mask=(at < n) | (FAULT == "no_mask"))  # the load
    if FAULT == "accumulates":
        values += tl.load(dst + at, mask=at < n)
    if FAULT == "shifts":
        tl.store(dst + at + 1, values * factor, mask=at + 1 < n)  # the shifted store
    else:
        tl.store(dst + at, values * factor, mask=at < n)


def scale(x, factor=2.0, fault="", out=None, block=BLOCK):
    assert x.is_cuda
    out = torch.empty_like(x) if out is None else out
    blocks = len(x) // block if fault == "no_tail" else triton.cdiv(len(x), block)
    scale_kernel[(blocks,)](x, out, len(x), factor, FAULT=fault, BLOCK=block)
    return out


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, fault):
        ctx.fault = fault
        return scale(x, block=4096)

    @staticmethod
    def backward(ctx, grad):
        return scale(grad.contiguous(), fault=ctx.fault, block=4096), None


@triton.jit(do_not_specialize=["n"])
def _tuned_kernel(src, dst, n, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 32 or FAULT != "unfit")
    is_narrow: tl.constexpr = FAULT == "narrow_index" and BLOCK == 128
    block = tl.program_id(0) if is_narrow else tl.program_id(0).to(tl.int64)
    at = block * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(src + at, mask=(at < n) | (FAULT == "no_mask" and BLOCK == 128))
    factor = 3 if FAULT == "wrong_value" and BLOCK == 64 else 2
    tl.store(dst + at, values * factor, mask=at < n)


def tuned_double(fault="", **options):
    configs = [triton.Config({"BLOCK": block}) for block in (32, 64, 128)]
    kernel = triton.autotune(configs, key=["n"], **options)(_tuned_kernel)

    def run(x):
        out = x.clone() if fault == "in_place" else torch.empty_like(x)
        src = out if fault == "in_place" else x
        kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](src, out, len(x), fault)
        return out

    run.kernel = kernel
    return run


@triton.jit
def _tile_kernel(src, dst, rows, cols, ON_DEVICE: tl.constexpr):
    if ON_DEVICE:
        src = tl.make_tensor_descriptor(src, [rows, cols], [cols, 1], [8, 32])
        dst = tl.make_tensor_descriptor(dst, [rows, cols], [cols, 1], [8, 32])
    corner = [tl.program_id(0) * 8, tl.program_id(1) * 32]
    dst.store(corner, src.load(corner) * 2)


def double_by_descriptors(x, on_device):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    out = torch.empty_like(x)
    ends = [own if on_device else TensorDescriptor.from_tensor(own, [8, 32]) for own in (x, out)]
    grid = (triton.cdiv(x.shape[0], 8), triton.cdiv(x.shape[1], 32))
    _tile_kernel[grid](*ends, *x.shape, ON_DEVICE=on_device)
    return out


@triton.jit
def gather_kernel(table, dst, extra):
    src = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(dst + tl.program_id(0), tl.load(src) * extra[0] + extra[1][0] + tl.load(extra[1][1]))


@triton.jit
def block_sums_kernel(x, sums, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(sums + tl.program_id(0), tl.sum(tl.load(x + offsets, mask=offsets < n, other=0)))
