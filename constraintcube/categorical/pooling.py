"""Several dependencies as one prediction: a logarithmic opinion pool.

Dependency j gives class c the probability q_jc = (n_jc + a_j p_c) / (N_j + a_j). They combine as

    P(c)  in proportion to  p_c ^ w_0  x  product over j of (q_jc / p_c) ^ w_j.

A missing or new key has q = p and drops out, and a thin one nearly does. With all weights 1 this is
naive Bayes, which counts the same evidence twice where columns overlap. So the weights are those
that best predict each example from all the others, which also calibrates the probabilities.

Arrays are slots x rows, with one slot for each class. With many classes, each row has slots for
its likeliest few only, and one more in which all the rest count as a single class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from ..linear.arrays import Ints, Mask
from .counts import ContingencyTable
from .encoding import HOLE, Floats, Rows

type Tables = Sequence[ContingencyTable]

MOST_CLASSES_IN_FULL = 24
SHORTLIST = 12
SHARE_STEPS = 2**20  # shares are rounded so that a share and a class sort as one integer
RIDGE = 2.0  # the pull towards the starting weights, which decides while examples are few
LEAST_CONTRIBUTION = 0.1  # nats; a dependency that adds less is not worth looking up
AS_IT_IS = np.array([1.0, 1.0, 0.0, 0.0])  # the calibration that changes nothing
LEAST_PROBABILITY = 1e-7  # what float32 can tell from certainty
NEWTON_STEPS = 30
NEWTON_TOLERANCE = 0.05  # nats


@dataclass(frozen=True)
class LogTerms:
    """``terms[0]`` is log p, and ``terms[j]`` is log(q_j / p), for the class in each slot."""

    classes: Ints  # the slot for the rest, where there is one, comes last and is not listed
    terms: Floats

    @classmethod
    def gather(cls, tables: Tables, rows: Rows, prior: Floats, own: Ints | None = None) -> LogTerms:
        """Look the rows up. Rows that the tables counted pass their ``own`` class, to leave out."""
        keys = [table.keys(rows) for table in tables]
        in_full = len(prior) <= MOST_CLASSES_IN_FULL
        if in_full:
            classes = np.broadcast_to(np.arange(len(prior))[:, None], (len(prior), rows.count))
            shares = prior[:, None]
        else:
            classes = _shortlist(tables, keys, prior, own, rows.count)
            shares = _with_rest(prior[classes], 1.0)
        shares = shares.astype(np.float32)
        terms = np.empty((1 + len(tables), len(shares), rows.count), dtype=np.float32)
        terms[0] = np.log(shares)
        for term, table, key in zip(terms[1:], tables, keys, strict=True):
            counts, totals = _without(own, key, classes, table.counts(key, classes), table)
            term[:] = counts if in_full else _with_rest(counts, totals)
            smoothing = np.float32(table.dependency.smoothing)
            term /= smoothing * shares
            np.log1p(term, out=term)
            term -= np.log1p(totals.astype(np.float32) / smoothing)
        return cls(classes, terms)

    def slots_of(self, classes: Ints) -> Ints:
        matches = self.classes == classes
        return np.where(matches.any(axis=0), matches.argmax(axis=0), len(self.classes))


def log_probabilities(terms: Floats, weights: Floats) -> Floats:
    scores: Floats = np.einsum("j,jsr->sr", weights.astype(np.float32), terms)
    scores -= scores.max(axis=0)
    scores -= np.log(np.exp(scores).sum(axis=0))
    return scores


def fit_weights(terms: Floats, truth: Ints, importance: Floats, start: Floats) -> Floats:
    """The weights that make the ``truth`` slots likeliest, with zero for terms that add little.

    Terms with a ``start`` above zero are never dropped.
    """
    weights, curvature = _newton(terms, truth, importance, start, start)
    kept = np.flatnonzero((weights > 0) | (start > 0))
    remaining, covariance = weights[kept], np.linalg.inv(curvature[np.ix_(kept, kept)])
    # Backward elimination on the quadratic model of the loss: forcing weight j to zero costs
    # w_j^2 / (2 V_jj), and moves the others along column j of the covariance V.
    while True:
        costs = np.maximum(remaining, 0) ** 2 / (2 * np.diag(covariance))
        costs[start[kept] > 0] = np.inf
        worst = costs.argmin()
        if costs[worst] >= LEAST_CONTRIBUTION:
            break
        shift, others = covariance[worst] / covariance[worst, worst], kept != kept[worst]
        remaining = (remaining - shift * remaining[worst])[others]
        covariance = (covariance - np.outer(shift, covariance[worst]))[np.ix_(others, others)]
        kept = kept[others]
    weights = np.zeros(len(start))
    weights[kept], _ = _newton(terms[kept], truth, importance, start[kept], remaining.clip(0))
    return weights


def fit_calibration(top: Floats, right: Mask, importance: Floats) -> Floats:
    """The weights with which ``calibrated`` best tells how often the likeliest class is right.

    The largest of several noisy probabilities tends to be too large, most where they are close.
    """
    return fit_weights(_beta_terms(top), np.where(right, 0, 1), importance, AS_IT_IS)


def calibrated(top: Floats, calibration: Floats) -> Floats:
    right: Floats = np.exp(log_probabilities(_beta_terms(top), calibration)[0], dtype=np.float64)
    return right


def _beta_terms(top: Floats) -> Floats:
    # Beta calibration: the odds of being right are top^a / (1 - top)^b x e^(c - d). It is a pool
    # of four terms over two slots, right and wrong, and it rises with top as no weight is negative.
    terms = np.zeros((4, 2, len(top)), dtype=np.float32)
    terms[0, 0], terms[1, 1] = np.log(np.maximum([top, 1 - top], LEAST_PROBABILITY))
    terms[2, 0] = terms[3, 1] = 1
    return terms


def _newton(
    terms: Floats, truth: Ints, importance: Floats, centre: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Minimise -sum(importance x log P(truth)) + RIDGE/2 |w - centre|^2 over w >= 0.

    The loss is convex. Returns the minimum and the Hessian there.
    """
    rows = np.arange(len(truth))

    def evaluate(point: Floats) -> tuple[float, Floats]:
        logs = log_probabilities(terms, point)
        penalty = RIDGE / 2 * ((point - centre) ** 2).sum()
        return float(penalty - (importance * logs[truth, rows]).sum()), logs

    loss, logs = evaluate(weights)
    for _ in range(NEWTON_STEPS):
        probabilities = np.exp(np.maximum(logs, -30))  # denormal numbers would be slow
        spread = terms - np.einsum("jsr,sr->jr", terms, probabilities)[:, None]
        gradient = RIDGE * (weights - centre) - spread[:, truth, rows] @ importance
        spread *= np.sqrt(probabilities * importance.astype(np.float32))
        flat = spread.reshape(len(terms), -1)
        curvature = (flat @ flat.T).astype(np.float64)
        # The small multiple of the diagonal outweighs float32 rounding when terms are collinear.
        curvature += np.diag(RIDGE + 1e-4 * np.diag(curvature))
        # With H = R'R, the quadratic model over w >= 0 is a non-negative least squares problem.
        root = cholesky(curvature)
        step = nnls(root, root @ weights - solve_triangular(root, gradient, trans="T"))[0] - weights
        if -gradient @ step < NEWTON_TOLERANCE:
            break
        for length in 0.5 ** np.arange(10):
            trial = evaluate(weights + length * step)
            if trial[0] < loss:
                weights, (loss, logs) = weights + length * step, trial
                break
        else:
            break
    return weights, curvature


def _without(
    own: Ints | None, keys: Ints, classes: Ints, counts: Ints, table: ContingencyTable
) -> tuple[Ints, Ints]:
    """The counts and the keys' totals, less each row's own part in them."""
    totals = table.totals[keys]
    if own is None:
        return counts, totals
    counted = keys != HOLE
    return counts - ((classes == own) & counted), totals - counted


def _with_rest(listed: Floats | Ints, total: Ints | float) -> Floats:
    return np.vstack([listed, total - listed.sum(axis=0)])


def _shortlist(
    tables: Tables, keys: list[Ints], prior: Floats, own: Ints | None, rows: int
) -> Ints:
    """For each row, the classes with the largest share under any of its keys, or overall."""
    # Each vote is class x SHARE_STEPS + share. The commonest classes always vote, to fill the list.
    fillers = np.arange(SHORTLIST) * SHARE_STEPS + 1 + (prior[:SHORTLIST] * 1024).astype(int)
    ballots = [np.broadcast_to(fillers[:, None], (SHORTLIST, rows))]
    for table, key in zip(tables, keys, strict=True):
        classes, counts = table.commonest(key, SHORTLIST + 1)  # one may go when a row is left out
        counts, totals = _without(own, key, classes, counts, table)
        steps = counts * ((SHARE_STEPS - 1) / (totals + table.dependency.smoothing))
        ballots.append(classes.astype(np.int64) * SHARE_STEPS + steps.clip(0).astype(np.int64))
    votes = np.ascontiguousarray(np.concatenate(ballots).T)
    votes.sort(axis=1)
    classes, shares = votes // SHARE_STEPS, votes & (SHARE_STEPS - 1)
    shares[:, :-1] *= classes[:, :-1] != classes[:, 1:]  # only a class's best vote stands
    votes = classes - shares * len(prior)
    votes.sort(axis=1)
    return np.ascontiguousarray((votes[:, :SHORTLIST] % len(prior)).T)


BY_ROW = ("classes", "probabilities", "rest", "confidence", "reasons", "exact")


@dataclass(frozen=True)
class ClassProbabilities:
    """For each row, some classes and their probabilities (rows x slots).

    What these leave of 1 is ``rest``, which the unlisted classes share in proportion to ``prior``.
    """

    classes: Ints
    probabilities: Floats
    rest: Floats
    confidence: Floats  # the probability that the likeliest class is right
    reasons: NDArray[np.object_]  # the columns that did most for the likeliest class
    exact: Mask  # an exact dependency decided the row
    prior: Floats

    @classmethod
    def join(cls, parts: Sequence[ClassProbabilities]) -> ClassProbabilities:
        if len(parts) == 1:
            return parts[0]
        by_row = {name: np.concatenate([getattr(p, name) for p in parts]) for name in BY_ROW}
        return replace(parts[0], **by_row)

    def take(self, positions: Ints) -> ClassProbabilities:
        return replace(self, **{name: getattr(self, name)[positions] for name in BY_ROW})

    def likeliest(self) -> Ints:
        slots = self.probabilities.argmax(axis=1, keepdims=True)
        return np.take_along_axis(self.classes, slots, axis=1)[:, 0]

    def draw(self, random: np.random.RandomState) -> Ints:
        """One class for each row, at random, unless an exact dependency decides it."""
        slots = (self.probabilities.cumsum(axis=1) <= random.random((len(self.rest), 1))).sum(1)
        width = self.classes.shape[1]
        drawn = self.classes[np.arange(len(slots)), slots.clip(max=width - 1)]
        unlisted = np.flatnonzero((slots == width) & (self.rest > 0))
        # Pick a point in the unlisted classes' share of [0, 1), then step over the listed ones.
        points = random.random(len(unlisted)) * self._unlisted_share()[unlisted]
        ends = self.prior.cumsum()
        for listed in np.sort(self.classes[unlisted], axis=1).T:
            points += self.prior[listed] * (points >= ends[listed] - self.prior[listed])
        drawn[unlisted] = np.searchsorted(ends[:-1], points, side="right")
        return np.where(self.exact, self.likeliest(), drawn)

    def probability_of(self, classes: Ints) -> Floats:
        listed = self.classes == classes[:, None]
        own = (self.probabilities * listed).sum(axis=1)
        return np.where(listed.any(axis=1), own, self._rest_scale() * self.prior[classes])

    def dense(self) -> Floats:
        full = np.outer(self._rest_scale(), self.prior)
        np.put_along_axis(full, self.classes, self.probabilities, axis=1)
        return full

    def _unlisted_share(self) -> Floats:
        share: Floats = 1 - self.prior[self.classes].sum(axis=1)
        return share

    def _rest_scale(self) -> Floats:
        scale = np.zeros(len(self.rest))
        return np.divide(self.rest, self._unlisted_share(), out=scale, where=self.rest > 0)
