"""Casts the operands of a call as autocast does on a GPU. PyTorch's own leaves the host's alone."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from assay._dtypes import HALVES


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Ops are listed under every name that Python calls them by.
_TO_HALF = _names("""
    addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d
    conv_transpose2d conv_transpose3d convolution einsum gru_cell linalg_multi_dot linalg_vecdot
    linear lstm_cell matmul mm mv prelu rmatmul rnn_relu_cell rnn_tanh_cell
    scaled_dot_product_attention
""")
_TO_F32 = _names("""
    acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity
    cross_entropy dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss interpolate
    kl_div l1_loss layer_norm log log10 log1p log2 logsumexp margin_ranking_loss mse_loss
    multi_margin_loss multilabel_margin_loss native_layer_norm nll_loss normalize pdist
    poisson_nll_loss pow rdiv reciprocal renorm rms_norm rpow rsqrt rtruediv sinh smooth_l1_loss
    soft_margin_loss softplus square tan triplet_margin_loss
""")
#: These do so unless they are given a dtype.
_TO_F32_BY_DEFAULT = _names("""
    cumprod cumsum linalg_matrix_norm linalg_norm linalg_vector_norm log_softmax norm prod softmax
    softmin sum
""")
_TO_WIDEST = _names("""
    addcdiv addcmul atan2 bilinear cross dot grid_sample index_put scatter_add tensordot vdot
""")


def cast(
    func: Any, args: Any, kwargs: dict[str, Any], is_on_gpu: Callable[[torch.Tensor], bool]
) -> tuple[Any, dict[str, Any]]:
    """For a call with autocast on."""

    def is_eligible(x: Any) -> bool:
        return isinstance(x, torch.Tensor) and x.dtype in (*HALVES, torch.float32) and is_on_gpu(x)

    name = getattr(getattr(func, "overloadpacket", func), "__name__", "")
    name = name[2:-2] if name.startswith("__") else name
    leaves = tree_leaves((args, kwargs))
    names_dtype = any(isinstance(x, torch.dtype) for x in leaves)
    half = torch.get_autocast_dtype("cuda")
    if kwargs.get("out") is not None:
        return args, kwargs
    if name in _TO_HALF:
        dtype = half
    elif name in _TO_F32 or (name in _TO_F32_BY_DEFAULT and not names_dtype):
        dtype = torch.float32
    elif name in _TO_WIDEST:
        dtype = half if all(x.dtype == half for x in leaves if is_eligible(x)) else torch.float32
    else:
        return args, kwargs
    cast_all: tuple[Any, dict[str, Any]] = tree_map_only(
        is_eligible, lambda x: x.to(dtype), (args, kwargs)
    )
    return cast_all


def has_missed(name: str, operands: Sequence[torch.Tensor]) -> bool:
    """Whether a GPU would have cast the operands of an op, which some other has called."""
    if not torch.is_autocast_enabled("cuda"):
        return False
    dtypes = {x.dtype for x in operands}
    if name in _TO_HALF:
        return torch.float32 in dtypes
    return name in _TO_F32 and not dtypes.isdisjoint(HALVES)
