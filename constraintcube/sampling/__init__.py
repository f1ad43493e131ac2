"""Multiple imputation: tables that all meet the totals, and spread as the truth might."""

from .draws import Draws, Interval, sample

__all__ = ["Draws", "Interval", "sample"]
