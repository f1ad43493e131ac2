"""Estimates: methods, priors and whole numbers."""

from .estimate import Estimate, estimate
from .options import SolveOptions

__all__ = ["Estimate", "SolveOptions", "estimate"]
