from math import inf, nan

import numpy as np
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed
from tests.tables_by_hand import line, paper


def test_cube(cube):
    assert repr(cube).splitlines() == [
        "<Cube of units: 12 cells, 0 missing>",
        "  store (3): s1, s2, s10 | city (3) | region (2)",
        "  product (2): rum, tea",
        "  month (2): 2026-01-01, 2026-02-01",
    ]


def test_cube_with_a_subtotal_and_many_labels():
    cube = keyed([*"abcdefg", "All"], [nan, *range(6), nan], total_labels={"k": "All"})
    assert repr(cube).splitlines() == [
        "<Cube of v: 7 cells, 1 missing; 1 subtotal, 1 hidden>",
        "  k (7): a, b, c, d, e and 2 more",
    ]


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda c: c.sum(), "<Expression sum()>\n  v[a] + v[b]"),
        (lambda c: 5 - 2 * c.sum(k="a"), "<Expression 5 - 2 * sum(k=a)>\n  -2 v[a] + 5"),
        (lambda c: c.avg() - 1, "<Expression avg() - 1>\n  (v[a] + v[b]) / 2 - 1"),
        (lambda c: c.max(k=slice("a", None)), "<Expression max(k=a:)>\n  max(v[a], v[b])"),
        (lambda c: c.sum(k=iter("ab")), "<Expression sum(k=[a, b])>\n  v[a] + v[b]"),
        (
            lambda c: c.sum(k="a") / (2 * c.sum()),
            "<Expression sum(k=a) / (2 * sum())>\n  (v[a]) / (2 v[a] + 2 v[b])",
        ),
        (
            lambda c: c.sum(by={"k": ["a", "b"]}),
            "<Expression sum(by={k: [a, b]}), 2 groups by k>\n  [k=a] v[a]\n  [k=b] v[b]",
        ),
        (
            lambda c: c.sum() == 1200,
            "<Constraint sum() == 1,200, 1 figure>\n  v[a] + v[b] = 1,200",
        ),
        (lambda c: c.sum() <= inf, "<Constraint sum() <= inf, 1 figure>\n  v[a] + v[b] <= inf"),
        (
            lambda c: c.sum(k="a") >= 0.25 * c.sum(),
            "<Constraint sum(k=a) >= 0.25 * sum(), 1 figure>\n  0.75 v[a] - 0.25 v[b] >= 0",
        ),
        (
            lambda c: c.cells().between(1, by("k", b=3, a=2)),
            "<Constraint 1 <= cells() <= figures, 2 figures>\n"
            "  [k=a] 1 <= v[a] <= 2\n  [k=b] 1 <= v[b] <= 3",
        ),
        (
            lambda c: c.max() >= 3,
            "<Constraint max() >= 3, 1 figure>\n  either v[a] >= 3\n  or v[b] >= 3",
        ),
    ],
)
def test_algebra(write, expected):
    assert repr(write(line([nan, 1]))) == expected


def test_long_algebra_is_cut():
    cube = cc.Cube.from_array(np.ones((1014, 8)), dims=["i", "j"], measure="v")
    lines = repr(cube.sum(by="i")).splitlines()
    assert lines[:2] + lines[15:] == [
        "<Expression sum(by=i), 1,014 groups by i>",
        "  [i=0] v[0, 0] + v[0, 1] + v[0, 2] + v[0, 3] + v[0, 4] + v[0, 5] + ... 2 more",
        "  ... 1,000 more",
    ]


def test_model():
    cube = keyed(["a", "b", "c", "All"], [nan, 1, 1, 9], total_labels={"k": "All"})
    model = cc.Model(cube).add(cube.cells() <= by("k", a=8), name="caps")
    model.add(cube.avg() == 3, priority="weak")
    assert repr(model).splitlines() == [
        "<Model of v: 1 missing cell>",
        "  the table's subtotals: 1 figure, exact",
        "  caps: 1 figure, exact; 2 groups have no figure",
        "  avg() == 3: 1 figure, weak",
    ]


def test_results():
    model = paper()
    assert repr(model.solve("least_squares")) == (
        "<Solution: 3 cells filled by least_squares on native/newton>"
    )
    assert repr(model.bounds(model.cube.sum(k=["b", "c"]))) == "Range(lower=2.0, upper=8.0)"
    assert repr(model.diagnose()) == (
        "Under-constrained: 3 missing cells, 2 constraints, 0 cells pinned exactly."
    )
