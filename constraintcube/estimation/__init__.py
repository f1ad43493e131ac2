"""Estimates: methods, priors and whole numbers."""

from .estimate import Estimate, estimate
from .options import Options

__all__ = ["Estimate", "Options", "estimate"]
