"""Ranges, audits and estimates of small random models, against LPs in exact fractions.

CONSTRAINTCUBE_MODELS sets how many models are tried.
"""

import itertools
import os
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.bounds.rational import ExactLP
from tests.random_tables import random_tree

SEEDS = sorted(
    {
        *range(int(os.environ.get("CONSTRAINTCUBE_MODELS", 28))),
        151,
        179,
        383,
        443,
        885,
        1402,
        1608,
        1643,
        1720,
        1741,
    }
)
SHAPES = [(6,), (2, 3), (3, 3), (3, 4), (4, 4), (2, 2, 2), (2, 2, 3), (2, 3, 3)]
# Each kind draws exact values. The first four are written exactly by the numbers in the table.
KINDS = {
    "counts": lambda random: Fraction(int(random.lognormal(2, 1.5))),
    "cents": lambda random: Fraction(int(random.lognormal(6, 2)), 100),
    "giants": lambda random: Fraction(int(10 ** random.choice([1.2, 1.2, 13]) * random.random())),
    "money": lambda random: Fraction(int(10 ** random.uniform(0, 13)), 100),
    "reals": lambda random: Fraction(random.lognormal(2, 1.5)),
    "wild": lambda random: Fraction(10 ** random.uniform(-9, 13)),
    "mixed": lambda random: KINDS[random.choice(["counts", "cents", "giants", "wild"])](random),
}
EPS = Fraction(1, 2**52)


@dataclass(eq=False)
class Case:
    """Row i of the frame is ``members[i] @ truth``; the first rows are the finest cells."""

    frame: pd.DataFrame
    options: dict
    members: np.ndarray
    truth: np.ndarray
    weighted: list  # added constraints: weights of the cells, and their exact total
    kind: str
    exact: bool  # whether the model's numbers say exactly what the fractions do

    def model(self, order=slice(None)):
        model = cc.Model(cube := cc.Cube(self.frame.iloc[order], measure="v", **self.options))
        cells = self.frame.iloc[: len(self.truth)].set_index(self.options["dims"]).index
        for weights, total in self.weighted:
            model.add(cube.sum(weights=pd.Series(weights.astype(float), cells)) == float(total))
        return model

    @property
    def hidden(self):
        return self.frame["hide"].to_numpy()

    def published(self):
        """Each published sum, with its exact limits."""
        rows = [(weights, total, total) for weights, total in self.weighted]
        unit = Fraction(self.options.get("rounding", 0))
        for row in self.members[~self.hidden]:
            shown = round(row @ self.truth / unit) * unit if unit else row @ self.truth
            rows.append((row, shown - unit / 2, shown + unit / 2))
        return rows

    @cache  # noqa: B019
    def ranges(self, roundoff=0):
        """The exact ranges, if each sum may be off by that many units of its own precision."""
        rows = [
            (row, low - error, high + error)
            for row, low, high in self.published()
            for error in [roundoff * EPS * (abs(row) @ abs(self.truth) + high - low)]
        ]
        program = ExactLP(rows, len(self.truth), free="lower" in self.options)
        assert program.feasible
        return [program.range(row) for row in self.members[self.hidden]]


@cache
def case_of(seed):
    random = np.random.default_rng(seed)
    kind, shape = list(KINDS)[seed % len(KINDS)], SHAPES[random.integers(len(SHAPES))]
    dims = list("xyz"[: len(shape)])
    trees, unders = zip(*map(partial(random_tree, random), dims, shape, strict=True), strict=True)
    cells = list(itertools.product(*map(range, shape)))
    truth = np.array([KINDS[kind](random) * int(random.random() > 0.12) for _ in cells])
    options = {"dims": dims, "hierarchies": dict(zip(dims, trees, strict=True)), "hide": "hide"}
    if random.random() < 0.25:
        truth, options["lower"] = truth * random.choice([1, 1, -1], len(cells)).tolist(), None

    nodes = sorted(itertools.product(*unders), key=lambda labels: not "".join(labels).islower())
    kept = min(random.uniform(0.6, 1.5), 24 / (len(nodes) - len(cells)))
    nodes = [labels for at, labels in enumerate(nodes) if at < len(cells) or random.random() < kept]
    under = [[each[label] for each, label in zip(unders, row, strict=True)] for row in nodes]
    members = np.array([[int(c in set(itertools.product(*u))) for c in cells] for u in under], "O")
    shares = random.uniform([0.4, 0], [1, 0.3])
    hide = random.random(len(nodes)) < np.where(np.arange(len(nodes)) < len(cells), *shares)
    hide[0], values = True, members @ truth
    if random.random() < 0.25:
        unit = options["rounding"] = int(random.choice([1, 5, 1000]))
        values = np.where(hide, values, [round(value / unit) * unit for value in values])
    factors = [Fraction(text) for text in ("0", "0", "1", "1", "2", "-1", "7", "0.3", "0.125")]
    weights = [random.choice(factors, len(cells)) for _ in range(random.choice([0, 0, 1, 2]))]
    weighted = [(row, row @ truth) for row in weights if row.any()]
    frame = pd.DataFrame(nodes, columns=dims).assign(v=values.astype(float), hide=hide)
    exact = list(KINDS).index(kind) < 4 and not weighted
    return Case(frame, options, members, truth, weighted, kind, exact)


def ends(frame):
    return frame[["lower", "upper"]].to_numpy()


def shuffled(case):
    return np.random.default_rng(0).permutation(len(case.frame))


@pytest.mark.parametrize("seed", SEEDS)
def test_ranges_and_audits_claim_no_more_than_is_so(seed, strategies):
    case = case_of(seed)
    table, exact = cc.audit(case.model()).table, case.ranges()
    # Inexact data cannot tell the truth from tables that differ within their own precision.
    widest = exact if case.exact else case.ranges(roundoff=20_000)
    # A sum that loses a term altogether, or a decimal by chance, is beyond any reader.
    lost = 0 if case.exact else float(2 * EPS * abs(case.truth).sum())
    for row, (least, most), (low, high) in zip(table.itertuples(), exact, widest, strict=True):
        assert row.lower - lost <= float(least) <= row.value <= float(most) <= row.upper + lost
        if row.tight:
            np.testing.assert_allclose(
                [min(row.lower, float(low)), max(row.upper, float(high))],
                [float(low), float(high)],
                rtol=float(4 * EPS),
                atol=1e-9 if case.exact else 16 * lost,  # what outward rounding may add
            )
        assert row.status != "safe" or least < most
        if least == most and case.kind == "reals":
            assert row.status == "exact"
        if case.exact:
            assert (row.tight, row.status) == (True, "safe" if least < most else "exact")


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_changes_no_range(seed):
    case = case_of(seed)
    dims = case.options["dims"]
    first, second = (
        case.model(order).bounds().sort_values(dims, ignore_index=True)
        for order in (slice(None), shuffled(case))
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_estimates_lie_in_their_ranges_and_meet_the_totals(seed):
    case = case_of(seed)
    solution, other = case.model().solve(), case.model(shuffled(case)).solve()
    table = solution.with_bounds()
    hidden = table[case.hidden]
    assert ((hidden["lower"] <= hidden["v"]) & (hidden["v"] <= hidden["upper"])).all()
    adjusted = solution.adjusted["v"].to_numpy()[: len(case.truth)]
    cells = np.array([Fraction(value) for value in adjusted])
    for row, low, high in case.published():
        error = 256 * EPS * (abs(row) @ (abs(cells) + abs(case.truth)))
        assert low - error <= row @ cells <= high + error
    np.testing.assert_allclose(other.table["v"].sort_index(), table["v"], rtol=1e-9)
