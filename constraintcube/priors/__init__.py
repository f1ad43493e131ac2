"""Priors: first guesses at the missing cells, which the estimate then moves to meet the totals."""

from .select import PRIORS, Evidence, Prior, fit_prior

__all__ = ["PRIORS", "Evidence", "Prior", "fit_prior"]
