from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import constraintcube as cc
from constraintcube.categorical import counts, search
from constraintcube.categorical.encoding import encode_columns

labels = st.sampled_from(["a", "b", "c", "d", None])
small_frames = st.lists(st.tuples(labels, labels, labels), min_size=1, max_size=60).map(
    lambda rows: pd.DataFrame([("a", "b", "a"), ("b", "a", "b"), *rows], columns=["u", "v", "y"])
)


def noise(rows, columns, levels=4, seed=0):
    values = np.random.default_rng(seed).integers(levels, size=(rows, columns))
    return pd.DataFrame(values).add_prefix("c")


def others_of_each_row(frame, names):
    """For each row with a known target: its value, and those of the other rows with its key."""
    known = frame.dropna(subset="y")
    keys = [None if pd.isna(list(key)).any() else key for key in known[names].itertuples(False)]
    for row, (key, value) in enumerate(zip(keys, known["y"], strict=True)):
        same = [key is not None and key == other and row != at for at, other in enumerate(keys)]
        yield value, Counter(known["y"][same])


def assess(frame, names):
    columns = encode_columns(frame)
    examples = counts.Examples.of(columns["y"], list(columns.values()))
    return examples.assess(tuple(columns[name].binnings[0] for name in names))


@given(small_frames, st.sampled_from([["u"], ["u", "v"]]))
def test_leave_one_out_figures_match_leaving_each_row_out(frame, names):
    found = assess(frame, names)
    prior = frame["y"].value_counts(normalize=True)
    hits, covered, gain = [], [], 0
    for value, others in others_of_each_row(frame, names):
        hits.append(value == min(prior.index, key=lambda c: (-others[c], -prior[c], c)))
        covered.append(bool(others))
        chance = others[value] + found.smoothing * prior[value]
        gain += np.log(chance / (others.total() + found.smoothing) / prior[value])
    assert found.accuracy == pytest.approx(np.mean(hits))
    assert found.coverage == pytest.approx(np.mean(covered))
    assert found.gain == pytest.approx(gain, abs=1e-4)


@given(small_frames)
def test_the_papers_figures_match_a_crosstab(frame):
    row = cc.find_dependencies(frame, "y").set_index("columns").loc[[("u",)]].iloc[0]
    table = pd.crosstab(frame["u"], frame["y"])
    sizes = table.sum(axis=1)
    by_key = (table.div(sizes, axis=0) ** 2).sum(axis=1)
    expected = {
        "entropy": np.average(entropy(table, base=2, axis=1), weights=sizes),
        "statistical_before": (frame["y"].value_counts(normalize=True) ** 2).sum(),
        "statistical_mean": np.average(by_key, weights=sizes),
        "statistical_best": by_key.max(),
        "statistical_worst": by_key.min(),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert row["exact"] == (by_key.min() == 1 and sizes[sizes > 1].sum() >= sizes.sum() / 2)


def test_keys_too_wide_for_an_integer_are_renumbered():
    # Six columns of 2,048 values span 2^66 keys. Wrapped to 64 bits, the first would lose two bits.
    first = np.tile(np.arange(2048), 3)
    frame = pd.DataFrame({f"c{i}": first % 512 for i in range(1, 6)})
    frame = frame.assign(c0=first, y=first // 512)
    frame = pd.concat([frame, pd.DataFrame({name: np.arange(2048) for name in frame.columns[:5]})])
    found = assess(frame, [f"c{i}" for i in range(6)])
    assert (found.exact, found.accuracy) == (True, 1)


def test_ids_timestamps_and_near_unique_keys_rank_below_a_weak_column():
    random = np.random.default_rng(1)
    rows = 3000
    weak = random.integers(3, size=rows)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "uuid": [f"{n:x}" for n in random.integers(2**60, size=rows)],
            "stamp": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.random(rows), unit="D"),
            "nearly": random.integers(20 * rows, size=rows),
            "weak": weak,
            "y": np.where(random.random(rows) < 0.2, weak, random.integers(3, size=rows)),
        }
    )
    report = cc.find_dependencies(frame, "y")
    assert report["columns"][0] == ("weak",)
    assert report["columns"].map(len).max() == 1
    assert not report["exact"].any()
    assert report.set_index("columns").loc[[("id",)], "entropy"].item() == 0


def test_a_set_with_a_useless_column_is_not_listed():
    frame = noise(2000, 5).assign(y=lambda f: f["c2"] % 2)
    report = cc.find_dependencies(frame, "y", max_size=3)
    assert (report["columns"][0], report["exact"][0]) == (("c2",), True)
    assert len(report) == 5


def test_a_pair_is_found_though_neither_column_helps_alone():
    frame = noise(2000, 30).assign(y=lambda f: (f["c7"] + f["c21"]) % 4)
    best = cc.find_dependencies(frame, "y").iloc[0]
    assert (best["columns"], best["exact"], best["accuracy"]) == (("c7", "c21"), True, 1)
    assert cc.find_dependencies(frame, "y", max_size=1)["accuracy"].max() < 0.35


def test_a_triple_among_forty_columns_is_found_without_trying_every_triple(monkeypatch):
    frame = noise(3000, 40).assign(y=lambda f: (f["c3"] + f["c17"]) % 4 * (f["c38"] > 0))
    tried = []
    count = counts.Examples.count
    monkeypatch.setattr(counts.Examples, "count", lambda s, v: tried.append(v) or count(s, v))
    best = cc.find_dependencies(frame, "y", max_size=3).iloc[0]
    assert (best["columns"], best["exact"]) == (("c3", "c17", "c38"), True)
    assert sum(len(views) == 3 for views in tried) < 9880 / 5


def test_sets_screened_on_a_sample_are_reported_on_all_rows(monkeypatch):
    frame = noise(6000, 6).assign(y=lambda f: (f["c1"] + f["c4"] + (f.index % 9 == 0)) % 4)
    on_all_rows = cc.find_dependencies(frame, "y")
    monkeypatch.setattr(search, "SCREENING_WORK", 0)
    monkeypatch.setattr(search, "FEWEST_SCREENING_ROWS", 500)
    pd.testing.assert_frame_equal(cc.find_dependencies(frame, "y"), on_all_rows)
    assert on_all_rows["columns"][0] == ("c1", "c4")


def test_numbers_are_binned_only_where_that_predicts_better():
    random = np.random.default_rng(2)
    frame = pd.DataFrame({"price": random.random(2000), "code": random.integers(40, size=2000)})
    by_price = cc.find_dependencies(frame.assign(y=frame["price"] > 0.37), "y").iloc[0]
    by_code = cc.find_dependencies(frame.assign(y=frame["code"] % 3), "y").iloc[0]
    assert (by_price["columns"], by_price["binned"]) == (("price",), ("price",))
    assert by_price["accuracy"] > 0.98
    assert (by_code["columns"], by_code["binned"], by_code["exact"]) == (("code",), (), True)


def test_with_nothing_to_predict_from_the_report_is_empty_but_whole():
    report = cc.find_dependencies(pd.DataFrame({"same": [1, 1], "y": ["a", "b"]}), "y")
    assert report.shape == (0, 10)


def test_a_polars_frame_gives_the_same_report():
    frame = noise(200, 3).assign(y=lambda f: f["c0"] % 2)
    report = cc.find_dependencies(pl.from_pandas(frame), "y")
    pd.testing.assert_frame_equal(report, cc.find_dependencies(frame, "y"))


FRAME = pd.DataFrame({"country": ["FR", "US"], "currency": ["EUR", "USD"], "note": [None, None]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME, "curency"), "There is no column 'curency'. Did you mean 'currency'"),
        ((FRAME, "note"), "Column 'note' is wholly empty"),
        ((FRAME, "currency", 0), "max_size must be a whole number of at least 1, not 0."),
        ((FRAME[:0], "currency"), "There is nothing to learn from 0 rows and 3 columns."),
        ((FRAME[["country", "country"]], "country"), "Column names repeat: 'country'."),
        ((FRAME, FRAME["currency"]), "Pass the name of one column, not a Series."),
        (([[1, 2]], 0), "find_dependencies needs a DataFrame, not list."),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(cc.InputError, match=message):
        cc.find_dependencies(*arguments)
