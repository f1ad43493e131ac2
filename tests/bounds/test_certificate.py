"""Certificates and outward rounding hold in exact arithmetic, whatever they are given."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from constraintcube.bounds.certificate import certify
from constraintcube.bounds.precision import Precision
from constraintcube.linear.exactness import add_down, divide_down, least, product_down
from constraintcube.linear.polytope import Polytope

exactly = np.vectorize(Fraction, otypes="O")


def numbers(random, kind, *shape):
    """Whole numbers, eighths near the end of exact sums, or reals of very different sizes."""
    if kind == "reals":
        return random.normal(size=shape) * 10 ** random.uniform(-9, 13, shape)
    return random.integers(-9, 10, shape) * (1.0 if kind == "whole" else 2.0**47 + 0.125)


@pytest.mark.parametrize("kind", ["whole", "large", "reals"])
def test_sums_and_quotients_are_rounded_down_and_whole_ones_are_exact(kind):
    random = np.random.default_rng(0)
    left, right = numbers(random, kind, 2, 400)
    factors = numbers(random, "reals" if kind == "reals" else "whole", 50, 400)
    matrix, divisor = sparse.csr_array(factors), random.choice([1.0, 2, 8], 400)
    if kind != "whole":
        divisor = random.choice([1, 3, 0.1, 7.5], 400)
    low, high = np.minimum(left, right), np.maximum(left, right)
    for found, exact in (
        (add_down(left, right), exactly(left) + exactly(right)),
        (divide_down(left, divisor), exactly(left) / exactly(divisor)),
        (product_down(matrix, left), exactly(factors) @ exactly(left)),
        (
            least(matrix, low, high),
            (exactly(factors) * exactly(np.where(factors > 0, low, high))).sum(axis=1),
        ),
    ):
        assert (exactly(found) == exact if kind == "whole" else exactly(found) <= exact).all()
        np.testing.assert_allclose(found, exact.astype(float), rtol=1e-9)


@pytest.mark.parametrize("kind", ["whole", "large", "reals"])
@pytest.mark.parametrize("seed", range(10))
def test_any_multipliers_give_no_more_than_their_exact_bound(kind, seed):
    random = np.random.default_rng(seed)
    matrix = random.choice([0, 1, -1, 0.3 if seed % 2 else 2], (5, 8))
    rows, box = (np.sort(numbers(random, kind, 2, count), axis=0) for count in (5, 8))
    polytope = Polytope(sparse.csr_array(matrix.astype(float)), *rows, *box, np.zeros(5))
    costs = numbers(random, "whole", 6, 8)
    duals = random.normal(size=(6, 5)) if seed % 3 else numbers(random, "whole", 6, 5)
    found, _ = certify(Precision(polytope), sparse.csr_array(costs), sparse.csr_array(duals))
    reduced = exactly(costs) - exactly(duals) @ exactly(matrix.astype(float))
    exact = sum(
        (factors * exactly(np.where(factors > 0, *limits))).sum(axis=1)
        for factors, limits in ((exactly(duals), rows), (reduced, box))
    )
    assert (exactly(found) <= exact).all()
    np.testing.assert_allclose(found, exact.astype(float), rtol=1e-9)


def test_duals_near_simple_fractions_give_an_exact_bound():
    pairs = sparse.csr_array([[1.0, 1, 0], [0, 1, 1], [1, 0, 1]])
    totals = np.array([1e13, 3, 1e13 + 1])
    polytope = Polytope(pairs, totals, totals, np.zeros(3), np.full(3, np.inf), np.zeros(3))
    duals = sparse.csr_array([[0.5 + 1e-12, -0.5, 0.5 - 1e-13]])
    found, tolerance = certify(Precision(polytope), sparse.csr_array([[1.0, 0, 0]]), duals)
    assert found == 1e13 - 1
    assert tolerance < 0.01
