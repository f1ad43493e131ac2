"""Estimates: methods, priors and whole numbers."""

from .options import Options
from .stages import Estimate, estimate

__all__ = ["Estimate", "Options", "estimate"]
