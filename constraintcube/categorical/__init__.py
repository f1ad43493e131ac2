"""Categorical columns: find their functional dependencies, and fill their holes from them."""

from .dependencies import find_dependencies
from .imputer import FDImputer

__all__ = ["FDImputer", "find_dependencies"]
