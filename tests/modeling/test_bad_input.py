"""Each mistake gets an InputError that names the column, label or row."""

from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from tests.modeling.asking import by, keyed, refused


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": "stor"}, "dims names the column 'stor', which the table lacks. Did you mean 'st"),
        ({"dims": None}, "dims must name one or more distinct columns, other than the measure."),
        ({"dims": ["store", "units"]}, "dims must name one or more distinct columns"),
        ({"measure": "unit"}, "measure names the column 'unit', which the table lacks. Did you"),
        ({"measure": ["units"] * 2}, "measure names one column, or several distinct ones"),
        ({"measure": "city"}, "The measure 'city' holds text, 'Leeds', 'York', 'Bath', in rows 0"),
        ({"dims": "store"}, "3 keys are repeated: (store=s1) is in rows 0, 1, 2, 3. Add the dim"),
        ({"duplicates": "add"}, "duplicates is 'sum', 'same' or None, not 'add'."),
        ({"total_labels": {"region": "All"}}, "total_labels names 'region', which is not in dims."),
        ({"total_labels": "All"}, "total_labels must be a dict with dimensions as keys."),
        ({"absent": "zeros"}, "absent must be, or return, 'zero', 'missing' or (low, high): 'zer"),
        ({"absent": (2, 1)}, "absent must be, or return,"),
        ({"labels": {"store": ["s3"]}}, "No row gives the city of store s3. Fill in that column"),
        ({"lower": 5, "upper": 2}, "lower=5 is above upper=2."),
        ({"lower": nan}, "lower must be a number, a column name or None, not nan."),
        ({"upper": pd.Series([1])}, "upper must be a number, a column name or None, not a Series."),
        ({"rounding": -1}, "A unit of rounding must be a finite number, and not negative."),
        ({"rounding_mode": "up"}, "rounding_mode is 'nearest' or 'random', not 'up'."),
        ({"size": "city"}, "The size 'city' holds text"),
        ({"hide": "price"}, "hide names the column 'price', which must hold true and false."),
        ({"hide": pd.Series([True] * 12)}, "hide takes the name of one column, not a Series."),
    ],
)
def test_arguments(make, options, message):
    with refused(message):
        make(**options)


@pytest.mark.parametrize(
    ("labels", "values", "options", "message"),
    [
        (["a", "b"], ["1", "(D)"], {}, "The measure 'v' holds text, '(D)', in row 1. Use NaN"),
        (["a", "b"], [1, inf], {}, "The measure 'v' is infinite in row 1."),
        (
            ["a", "b"],
            [1, -2],
            {},
            "The measure is negative (-2) in row 1, but missing cells are taken to be at least 0. "
            "Pass lower=None if values can be negative.",
        ),
        (["a", "b", "a"], [1, 2, 3], {}, "1 key is repeated: (k=a) is in rows 0, 2."),
        (["a", "a"], [1, 2], {"duplicates": "same"}, "duplicates='same', but rows 0, 1 disagree"),
        (["a", None, " "], [1, 2, 3], {}, "k is blank in rows 1, 2. Give it a label, pass"),
        ([], [], {}, "k has no labels but totals, or the table has no rows."),
        (
            ["a", "Total"],
            [1, 1],
            {"total_labels": {"k": "total"}},
            "k has no total label 'total'. Did you mean 'Total'?",
        ),
    ],
)
def test_rows(labels, values, options, message):
    with refused(message):
        keyed(labels, values, **options)


def test_absent_rows_are_never_guessed(make, sales):
    with refused(
        "2 of the 12 finest combinations have no row: (store=s1, product=rum, month=2026-01-01), "
        "(store=s1, product=rum, month=2026-02-01). Say what that means with absent='zero'"
    ):
        make(sales.iloc[2:])


def test_tables_in_the_wrong_form(make, sales):
    with refused("A cube is made from a pandas, Polars or Arrow table, not str. Use read_cube"):
        make("sales.csv")
    with refused("dims names the column 'store', which the table lacks. It is in the index"):
        make(sales.set_index("store"))
    with refused("The table has more than one column named 'units'."):
        make(sales.rename(columns={"price": "units"}))


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"s1": "a", "a": "b", "b": "a"}, "The hierarchy of store has a cycle: a -> b -> a."),
        (pd.Series(["a", "b"], ["s1"] * 2), "In the hierarchy of store, 's1' has two parents, 'a'"),
        (["region", "city"], "region 'North' has two parents in the column 'city': 'Leeds' and"),
        (["price"], "store 's1' has two parents in the column 'price'"),
        (["citi"], "hierarchies names the column 'citi', which the table lacks. Did you mean 'ci"),
        ({"North": ["s1", "s2"]}, "The hierarchy of store gives 'North' several labels."),
        ({"S1": "North"}, "The hierarchy of store names none of its labels"),
        (lambda label: label + "x", "The hierarchy function of store never reaches a top"),
        (lambda label: {}[label], "The hierarchy function of store failed on 's1'"),
        (3, "The hierarchy of store must be level columns or a child-to-parent dict"),
    ],
)
def test_hierarchies(make, hierarchy, message):
    with refused(message):
        make(hierarchies={"store": hierarchy})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "The array has 1 axes, but labels= or dims= names 0"),
        ({"labels": [["a", "b"]]}, "labels must be a dict from the name of each axis"),
        ({"labels": {"k": ["a", "a"]}}, "The axis 'k' needs 2 distinct labels."),
        ({"labels": {"j": ["a", "b"]}, "dims": "k"}, "labels names 'j', which is no axis."),
    ],
)
def test_arrays(options, message):
    with refused(message):
        cc.Cube.from_array(np.ones(2), **options)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda c: c.sum(stor="s1"), "The cube has no dimension or level 'stor'. Did you mean 'st"),
        (lambda c: c.sum(by="shop"), "The cube has no dimension or level 'shop'. Known: 'store',"),
        (lambda c: c.sum(by=[["store"]]), "The cube has no dimension or level ['store']."),
        (lambda c: c.sum(product="tee"), "product has no label 'tee'. Did you mean 'tea'?"),
        (lambda c: c.sum(month="2026-03"), "month has no label '2026-03'."),
        (lambda c: c.sum(store=[]), "The selection (store=[]) covers no cell."),
        (lambda c: c.sum(region="West", store="s1"), "The selection (region=West, store=s1) cov"),
        (lambda c: c.sum(store=slice("s1", "s2", 2)), "A slice of store takes no step"),
        (lambda c: c.sum("store"), "The first argument selects, and is a dict such as"),
        (lambda c: c.sum({"store": "s1"}, store="s2"), "store is selected twice"),
        (lambda c: c.sum(by=["store", "store"]), "by= names the same dimension or level twice."),
        (lambda c: c.sum(by={"store": -1}), "A depth in store counts down from 0 at the top: -1."),
        (
            lambda c: c.sum(weights=by("product", rum=1)),
            "The weight is missing or infinite for units[store=s1, product=tea, month=2026-01-01]",
        ),
        (lambda c: c.sum() * c.sum(), "Two expressions cannot be multiplied"),
        (lambda c: c.sum() / 0, "sum() / 0 divides by zero."),
        (lambda c: c.max() - c.min(), "max() is not linear, and cannot be combined this way."),
        (lambda c: c.sum() < 5, "Strict comparisons and != are not constraints."),
        (lambda c: c.sum() != 5, "Strict comparisons and != are not constraints."),
        (lambda c: 0 <= c.sum() <= 5, "A constraint is neither true nor false"),
        (lambda c: c.sum().between(5, 1), "between(5, 1) has its lower limit above its upper one"),
    ],
)
def test_expressions(cube, write, message):
    with refused(message):
        write(cube)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": -1}, "A tolerance cannot be negative"),
        ({"weight": 0}, "A tolerance cannot be negative, and a weight must be above zero."),
        ({"weight": by("region", West=1)}, "The weight is missing or infinite for (region=North)."),
        ({"priority": "wek"}, "priority is a name or a whole number from 1 up, not 'wek'. Did you"),
        ({"priority": 0}, "priority is a name or a whole number from 1 up, not 0."),
    ],
)
def test_options_of_a_constraint(cube, options, message):
    with refused(message):
        cc.Model(cube).add(cube.sum(by="region") <= 50, **options)


def test_add_takes_constraints_on_its_own_cube(cube, blank):
    with refused("add takes a constraint, such as cube.sum() == 100, not"):
        cc.Model(cube).add(cube.sum())
    with refused("This constraint is about another cube than the model's."):
        cc.Model(cube).add(blank.sum() == 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda cube: keyed(["a"], [1], lower=True),
        lambda cube: keyed(["a"], [1], rounding=True),
        lambda cube: keyed(["a"], [1], absent=(False, True)),
        lambda cube: keyed(["a"], [1], total_labels={"k": ["b", "c"]}),
        lambda cube: cube.sum() <= True,
        lambda cube: cube.sum(weights=True),
        lambda cube: cc.Model(cube).add(cube.sum() <= 9, tolerance=True),
        lambda cube: cc.Model(cube).solve(prior=True),
        lambda cube: cc.Model(cube).bounds(refine="no"),
        lambda cube: cc.Model(cube).bounds(progress="no"),
        lambda cube: cc.Model(cube).bounds(time_limit=True),
        lambda cube: cc.audit(cube, True),
        lambda cube: cc.audit(cube, margin=True),
        lambda cube: cc.audit(cube.frame),
    ],
)
def test_no_option_is_coerced(call):
    with pytest.raises(cc.InputError):
        call(keyed(["a", "b"], [1, None]))
