"""PyTorch's dtypes as the engine names them, and tensors as the engine holds them."""

import torch

from assay import _engine
from assay._outcomes import Undecided

NAMES = {
    torch.bool: "i1",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.uint32: "u32",
    torch.int64: "i64",
    torch.float8_e4m3fn: "e4m3",
    torch.float8_e5m2: "e5m2",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
HALVES = (torch.float16, torch.bfloat16)
_BY_NAME = {name: dtype for dtype, name in NAMES.items()}


def name_of(dtype: torch.dtype) -> str:
    if dtype not in NAMES:
        raise Undecided(f"the oracle has no dtype for {dtype}")
    return NAMES[dtype]


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """The elements in row-major order. They are the tensor's own if it is contiguous."""
    dense = tensor.detach().contiguous()
    return dense.as_strided((dense.numel(),), (1,)).view(torch.uint8)


def differs(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    pair = [bytes_of(one), bytes_of(other)]
    # Whole words compare several times as fast.
    if all(len(x) % 8 == 0 and x.storage_offset() % 8 == 0 for x in pair):
        pair = [x.view(torch.int64) for x in pair]
    return (pair[0] != pair[1]).any()


def to_array(tensor: torch.Tensor) -> _engine.Array:
    return _engine.Array(name_of(tensor.dtype), tensor.shape, bytes_of(tensor).cpu())


def to_tensor(array: _engine.Array) -> torch.Tensor:
    tensor = torch.empty(array.shape, dtype=_BY_NAME[array.dtype], device="cpu")
    array.copy_to(bytes_of(tensor))
    return tensor


def describe(shape: tuple[int, ...], dtype: torch.dtype) -> str:
    """For example, "bfloat16[2, 8]"."""
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}"
