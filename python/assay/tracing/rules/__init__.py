"""A rule for each ATen op that is a few operations of a tensor program."""

from assay.tracing.rules import factories, indexing, layers, pointwise, reductions, sliding
from assay.tracing.rules.table import RULES

__all__ = ["RULES", "factories", "indexing", "layers", "pointwise", "reductions", "sliding"]
