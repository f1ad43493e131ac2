"""The imputer's contract: what it keeps, what it refuses, and how it sits in scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import constraintcube as cc

COLUMNS = [
    pd.Series(["a", "b", "c"], dtype="str"),
    pd.Series(["a", "b", "c"], dtype="string"),
    pd.Series(["a", 2, (3, 4)], dtype=object),
    pd.Series(["a", "b", "c"], dtype=pd.CategoricalDtype(["c", "z", "b", "a"], ordered=True)),
    pd.Series([3, 4, 5], dtype="category"),
    pd.Series([2**60, 2**60 + 1, 2**60 + 2], dtype="Int64"),
    pd.Series([3, 4, 5], dtype="int16[pyarrow]"),
    pd.Series([0.1, np.inf, -1], dtype="float32"),
    pd.Series([True, False, True], dtype="boolean"),
    pd.Series([True, False, True], dtype=object),
    pd.Series(pd.date_range("2020-01-01", periods=3, tz="Europe/Paris")),
    pd.Series(pd.period_range("2020-01", periods=3, freq="M")),
    pd.cut(pd.Series([1, 2, 3]), 3),
]


def prices():
    return pd.DataFrame(
        {
            "country": ["FR", "US", "DE", "FR", "US", "DE", "FR", "US"],
            "currency": ["EUR", "USD", "EUR", "EUR", "USD", "EUR", None, None],
        }
    )


@parametrize_with_checks([cc.FDImputer()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@st.composite
def holed_frames(draw):
    rows = draw(st.integers(1, 25))
    picks = st.lists(st.integers(-1, 2), min_size=rows, max_size=rows).filter(lambda p: max(p) >= 0)
    kinds = draw(st.lists(st.sampled_from(range(len(COLUMNS))), min_size=1, max_size=4))
    index = [f"r{row % 7}" for row in range(rows)]
    columns = [COLUMNS[kind].reindex(draw(picks)).set_axis(index) for kind in kinds]
    return pd.concat(columns, axis=1)


@given(holed_frames(), st.sampled_from(["mode", "sample"]))
def test_only_holes_change_and_only_to_values_seen(frame, strategy):
    before = frame.copy()
    imputer = cc.FDImputer(list(frame), strategy=strategy, random_state=0)
    filled = imputer.fit_transform(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(filled.mask(frame.isna().to_numpy()), frame)
    cells = imputer.explain(frame)
    assert cells["confidence"].between(0, 1).all()
    for name in frame:
        assert set(filled[name]) == set(frame[name].dropna())
        holes = frame[name].isna().to_numpy()
        assert list(cells["value"][cells["column"] == name]) == list(filled[name][holes])


@pytest.mark.parametrize("values", COLUMNS, ids=lambda values: str(values.dtype))
def test_every_dtype_serves_as_key_and_as_target(values):
    whole = pd.DataFrame({"key": values, "copy": values}).iloc[[0, 1, 2] * 4].reset_index(drop=True)
    holed = whole.copy()
    holed.loc[[0, 1], "key"] = None
    holed.loc[[4, 5], "copy"] = None
    pd.testing.assert_frame_equal(
        cc.FDImputer(list(holed)).fit_transform(holed), whole, check_exact=True
    )


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1.5, 2.5], pd.SparseDtype(float)),
        (["a", "b"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
    ],
    ids=["sparse", "dictionary"],
)
def test_packed_columns_are_filled_and_stay_packed(values, dtype):
    holed = pd.DataFrame({"key": values * 3, "copy": [*values, *values, None, None]})
    filled = cc.FDImputer("copy").fit_transform(holed.astype(dtype))
    assert (filled["copy"].tolist(), filled["copy"].dtype) == (values * 3, dtype)


@pytest.mark.parametrize("dtype", ["category", "Int64", "float64", object])
@pytest.mark.parametrize(
    ("last", "box"), [(4, 8), (6, 7)], ids=["fewer categories", "an unseen category"]
)
def test_case_13_other_categories_than_those_fitted(dtype, last, box):
    fitted = pd.DataFrame({"size": [3, 3, 3, 4, 4, 5, 5], "box": [7, 7, 7, 8, 8, 9, 9]})
    asked = pd.DataFrame({"size": [3, 4, None, last], "box": [7, None, 8, None]}).astype(dtype)
    expected = pd.DataFrame({"size": [3, 4, 4, last], "box": [7, 8, 8, box]}).astype(asked.dtypes)
    filled = cc.FDImputer().fit(fitted.astype(dtype)).transform(asked)
    pd.testing.assert_frame_equal(filled, expected)


def test_a_category_that_the_new_frame_lacks_is_added_in_its_fitted_place():
    sizes = pd.Categorical(["S", "M", "L"] * 2, categories=["S", "M", "L"], ordered=True)
    imputer = cc.FDImputer().fit(pd.DataFrame({"code": [1, 2, 3] * 2, "size": sizes}))
    fewer = pd.Categorical(["S", None, "L"], categories=["S", "L"], ordered=True)
    filled = imputer.transform(pd.DataFrame({"code": [1, 2, 3], "size": fewer}))
    pd.testing.assert_extension_array_equal(filled["size"].array, sizes[:3])


def test_one_row_whose_hole_was_read_as_a_float():
    row = pd.DataFrame({"country": ["US"], "currency": [np.nan]})
    assert cc.FDImputer().fit(prices()).transform(row)["currency"].tolist() == ["USD"]


def test_only_the_named_columns_are_filled():
    frame = prices().assign(note=["x"] * 7 + [None])
    assert cc.FDImputer("note").fit_transform(frame).isna().sum().tolist() == [0, 2, 0]
    assert cc.FDImputer(["currency"]).fit_transform(frame).isna().sum().tolist() == [0, 0, 1]


def test_a_wholly_empty_column_warns_or_if_named_raises():
    frame = prices().assign(note=np.nan)
    with pytest.warns(UserWarning, match="Column 'note' is wholly empty.*left as it is"):
        assert cc.FDImputer().fit_transform(frame).isna().sum().tolist() == [0, 0, 8]
    with pytest.raises(cc.InputError, match="Column 'note' is wholly empty"):
        cc.FDImputer("note").fit(frame)


def test_a_column_of_lists_passes_through():
    frame = prices().assign(tags=[[row] for row in range(8)])
    filled = cc.FDImputer().fit_transform(frame)
    assert filled["tags"].equals(frame["tags"])
    assert filled["currency"][7] == "USD"
    with pytest.raises(cc.InputError, match="Column 'tags' holds lists"):
        cc.FDImputer("tags").fit(frame)


@pytest.mark.parametrize("names", [[0, "b"], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])])
def test_columns_need_not_be_named_with_text(names):
    frame = prices().set_axis(names, axis=1)
    imputer = cc.FDImputer(names[1]).fit(frame)
    assert imputer.transform(frame).iloc[6:, 1].tolist() == ["EUR", "USD"]
    assert imputer.explain(frame)["column"].tolist() == [names[1]] * 2
    assert imputer.predict_proba(frame, names[1]).shape == (8, 2)


def test_arrays_lists_and_polars_frames():
    rows = [["FR", "EUR"], ["US", "USD"]] * 2 + [["US", np.nan]]
    assert cc.FDImputer().fit_transform(rows)[-1].tolist() == ["US", "USD"]
    array = np.array([[1, 10], [2, 20], [1, 10], [2, 20], [2, np.nan]], dtype=np.float32)
    filled = cc.FDImputer().fit_transform(array)
    assert (filled.dtype, filled[-1, 1], np.isnan(array[-1, 1])) == (np.float32, 20, True)
    polars = cc.FDImputer().set_output(transform="polars").fit_transform(pl.from_pandas(prices()))
    assert polars["currency"].to_list()[6:] == ["EUR", "USD"]


def test_it_works_in_a_pipeline():
    frame = pd.concat([prices()] * 5, ignore_index=True)
    pipeline = make_pipeline(cc.FDImputer(), OneHotEncoder(), LogisticRegression())
    assert cross_val_score(pipeline, frame, frame["country"] == "US", cv=2).min() == 1
    names = pipeline.fit(frame, frame["country"] == "US")[:-1].get_feature_names_out()
    assert list(names[-2:]) == ["currency_EUR", "currency_USD"]


def test_a_pickled_imputer_fills_a_column_that_was_complete():
    imputer = pickle.loads(pickle.dumps(cc.FDImputer().fit(prices())))
    row = pd.DataFrame({"country": [None], "currency": ["USD"]})
    assert imputer.transform(row)["country"].tolist() == ["US"]


def test_frames_with_no_holes_or_no_rows():
    imputer = cc.FDImputer().fit(prices()[:6])
    assert (imputer.describe(), len(imputer.accuracy_)) == ("", 0)
    assert imputer.explain(prices()[:6]).shape == (0, 6)
    assert imputer.transform(prices()[:0]).shape == (0, 2)
    assert imputer.predict_proba(prices()[:0], "currency").shape == (0, 2)


def test_probabilities_of_all_columns_stand_side_by_side():
    frame = prices().set_axis(list("aabbccdd"))
    imputer = cc.FDImputer().fit(frame)
    chances = imputer.predict_proba(frame)
    assert chances["currency"].idxmax(axis=1).tolist()[6:] == ["EUR", "USD"]
    for name in frame:
        alone = imputer.predict_proba(frame, name)
        pd.testing.assert_frame_equal(chances[name], alone, check_names=False)


def test_the_explanation_fits_on_one_line():
    imputer = cc.FDImputer().fit(prices())
    assert imputer.describe() == "currency from country, exactly: expected accuracy 100.0%"
    assert imputer.dependencies_["columns"].tolist() == [("country",), ()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "mean"}, "strategy must be 'mode' or 'sample', not 'mean'."),
        ({"min_confidence": 80}, "min_confidence must be from 0 to 1, not 80."),
        ({"max_size": 1.5}, "max_size must be a whole number of at least 1, not 1.5."),
        ({"random_state": "x"}, "random_state cannot be 'x'"),
        ({"random_state": True}, "random_state cannot be True"),
        ({"min_confidence": True}, "min_confidence must be from 0 to 1, not True."),
        ({"columns": {"currency": "EUR"}}, "Pass the name of one column, not a dict"),
        ({"columns": True}, "Pass the name of one column, not a bool."),
        ({"columns": ["curency"]}, "There is no column 'curency'. Did you mean 'currency'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.FDImputer(**options).fit(prices())


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (prices().rename(columns={"country": "land"}), "Missing: 'country'. Unexpected: 'land'."),
        (prices()[["currency", "country"]], "Put them in this order: 'country', 'currency'."),
        (prices().assign(country=1), "Column 'country' held text .* and holds numbers now"),
        (prices().assign(currency=[1.5] + [np.nan] * 7), "'currency' has the dtype float64"),
        (prices()["country"], "FDImputer needs a DataFrame or a 2D array"),
    ],
)
def test_a_frame_unlike_the_fitted_one_is_refused(frame, message):
    imputer = cc.FDImputer().fit(prices())
    with pytest.raises(cc.InputError, match=message):
        imputer.transform(frame)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        cc.FDImputer().explain(prices())


CUSTOMERS = pd.DataFrame(
    {
        "email": ["one@example.org", None, "three@example.org", "four@example.org"],
        "country": ["France", "France", "Japan", "Japan"],
    }
)


def test_an_identifier_is_left_alone_unless_named_and_then_has_no_accuracy():
    with pytest.warns(UserWarning, match="'email' holds values that mostly occur once.*columns="):
        pd.testing.assert_frame_equal(cc.FDImputer().fit_transform(CUSTOMERS), CUSTOMERS)
    for strategy in ("mode", "sample"):
        assert cc.FDImputer("email", strategy=strategy).fit(CUSTOMERS).accuracy_["email"] == 0
    assert cc.FDImputer("email").fit(CUSTOMERS).explain(CUSTOMERS)["confidence"].tolist() == [0]


def test_a_repeated_identifier_is_filled_only_for_a_known_customer():
    frame = pd.DataFrame({"customer": [f"c{n}" for n in range(50)] * 3 + ["c7", "new"]})
    frame["email"] = (frame["customer"] + "@example.org").mask(frame.index >= 150)
    with pytest.warns(UserWarning, match="none of them likely in 1 hole"):
        filled = cc.FDImputer().fit_transform(frame)
    assert filled["email"][150:].fillna("").tolist() == ["c7@example.org", ""]


@pytest.mark.parametrize("places", [2, 0], ids=["cents", "whole numbers"])
def test_amounts_are_left_alone(places):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": random.choice(list("abc"), 1000)})
    frame["paid"] = random.gamma(2, 20, 1000).round(places)
    frame.loc[::10, "paid"] = np.nan
    with pytest.warns(UserWarning, match="Column 'paid'"):
        assert cc.FDImputer().fit_transform(frame)["paid"].isna().sum() == 100
    assert cc.FDImputer("paid").fit_transform(frame)["paid"].notna().all()


def test_fitted_on_an_array_it_takes_a_frame_by_position():
    imputer = cc.FDImputer().fit(prices().to_numpy())
    assert imputer.transform(prices())["currency"].tolist()[6:] == ["EUR", "USD"]
    assert imputer.transform(pl.from_pandas(prices()))["currency"].tolist()[6:] == ["EUR", "USD"]
