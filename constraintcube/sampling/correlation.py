"""How the errors of cells are correlated: one random effect for each group that they share."""

import numpy as np
from scipy.optimize import nnls

from ..linear.arrays import Floats, Ints
from ..priors.design import Grouping, Layout

SPANS = (2, 4, 8, 24)  # periods; effects of several spans add up to a decaying autocorrelation
MOST_SHARED = 0.98  # of an error's variance


def error_terms(layout: Layout, cells: Ints, measures: Ints, count: int) -> list[list[Ints]]:
    """For each term, the columns of codes on which the cells of one of its groups agree.

    A term crosses a set of series with a span of time. ``measures`` tells apart the same cell in
    ``count`` measures, and each term is there with and without it.
    """
    columns = [[column[cells] for column in each] for each in layout.columns]
    spans: list[list[Ints]] = [[]]
    if (at := layout.time) is not None:
        periods = columns.pop(at)[-1]
        spans += [[periods // span] for span in (1, *SPANS) if span < layout.shape[at]]
        spans += [] if layout.seasons is None else [[layout.seasons[cells]]]
    labels = [each[-1] for each in columns]
    series: list[list[Ints]] = [[], *([column] for each in columns for column in each[-2:])]
    series += [labels] * (len(labels) > 1)
    if len(labels) > 2:
        series += [labels[:skip] + labels[skip + 1 :] for skip in range(len(labels))]
    terms = [[*some, *span] for some in series for span in spans]
    across = [[*labels, *span] for span in spans] if count > 1 else []
    return [[measures, *term] for term in terms] + across


class VarianceComponents:
    """Haseman-Elston regression: products of errors in pairs, on the groups that pairs share."""

    def __init__(self, terms: list[list[Ints]], weights: Floats) -> None:
        self.count, self._weights = len(terms), weights * len(weights) / (weights.sum() or 1.0)
        self._terms = [Grouping.by(columns, len(weights)) for columns in terms]
        self._gram = np.zeros((len(terms),) * 2)
        for at, one in enumerate(self._terms):
            for to, other in enumerate(self._terms[: at + 1]):
                both = Grouping.by([one.of_cell, other.of_cell], len(weights))
                self._gram[at, to] = self._gram[to, at] = _over_pairs(both, self._weights)

    def moments(self, errors: Floats) -> Floats:
        """For each term, the weighted sum over its pairs of the product of standardised errors."""
        errors = errors.clip(*np.quantile(errors, [0.01, 0.99]))
        scaled = self._weights * errors / (np.sqrt(np.mean(self._weights * errors**2)) or 1.0)
        return np.array([_over_pairs(term, scaled) for term in self._terms])

    def updated(self, variances: Floats, shortfall: Floats) -> Floats:
        """The variances that would add ``shortfall`` to the moments, as far as any can."""
        # The penalty is worth a few pairs that show no correlation.
        gram = self._gram + np.diag(1e-3 * np.diag(self._gram) + 10)
        root = np.linalg.cholesky(gram)
        found: Floats = nnls(root.T, np.linalg.solve(root, self._gram @ variances + shortfall))[0]
        return found / max(1.0, found.sum() / MOST_SHARED)


def _over_pairs(groups: Grouping, values: Floats) -> float:
    """The sum of products over the ordered pairs of distinct cells in one group."""
    sums = groups.sums(values)
    return float(sums @ sums - values @ values)
