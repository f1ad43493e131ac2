"""What the imputer fills in, on tables whose true probabilities are known and on real ones."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import constraintcube as cc
from benchmarks.categorical import calibration_error, forest, hide, impute, read, score
from constraintcube.categorical import backoff, pooling
from constraintcube.categorical.counts import ContingencyTable, Examples
from constraintcube.categorical.encoding import encode_columns


def witnesses(rows, count, classes=2, honesty=0.3):
    """Each column tells the target with the chance ``honesty``, and is random otherwise."""
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=rows)
    honest = random.random((rows, count)) < honesty
    told = np.where(honest, truth[:, None], random.integers(classes, size=(rows, count)))
    return pd.DataFrame(told).add_prefix("w").assign(y=truth)


def shops():
    """A shop fixes the currency, a language nearly does, and USD is the commonest."""
    shop = np.arange(600) % 30
    currency = np.array(["USD", "USD", "USD", "EUR", "JPY"])[shop % 5]
    language = pd.Series(currency).map({"USD": "en", "EUR": "fr", "JPY": "ja"})
    language[::7] = "en"
    return pd.DataFrame({"shop": [f"s{n}" for n in shop], "language": language, "y": currency})


def test_unseen_and_missing_keys_back_off_to_the_next_dependency_then_the_distribution():
    asked = pd.DataFrame(
        {"shop": ["s3", "new", None, "new"], "language": ["ja", "ja", "fr", "xx"], "y": None}
    )
    cells = cc.FDImputer("y").fit(shops()).explain(asked)
    assert cells["value"].tolist() == ["EUR", "JPY", "EUR", "USD"]
    assert cells["dependency"].tolist() == [("shop",), ("language",), ("language",), ()]
    assert cells["confidence"][3] == pytest.approx(359 / 599)  # among the other rows


def test_one_row_of_a_noisy_key_yields_to_a_stronger_column():
    frame = witnesses(4000, 1, classes=40, honesty=0.3).astype(str)
    frame["sign"] = frame["y"].where(np.arange(4000) % 5 > 0, "0")
    frame.loc[4000] = ["thin", "7", "7"]
    asked = pd.DataFrame({"w0": ["thin"], "y": [None], "sign": ["9"]})
    assert cc.FDImputer("y").fit(frame).transform(asked)["y"].tolist() == ["9"]


def test_one_row_of_an_exact_key_is_enough():
    frame = shops()
    frame.loc[600] = ["rare", "en", "CHF"]
    frame.loc[601] = ["rare", "en", None]
    for strategy in ["mode", "sample"]:
        assert impute(frame, "y", strategy=strategy)[601] == "CHF"


def test_a_look_up_table_is_trusted_and_says_so():
    table = pd.DataFrame({"country": ["FR", "US", "JP"], "y": ["EUR", "USD", "JPY"]})
    imputer = cc.FDImputer("y").fit(table)
    assert imputer.transform(table.assign(y=None))["y"].tolist() == ["EUR", "USD", "JPY"]
    assert imputer.describe().startswith("y from country (no key repeats to test it on)")


def test_noise_and_ids_are_not_used():
    holed, _ = hide(witnesses(2000, 10, honesty=0).assign(id=range(2000)), "y", 0.25, 0)
    assert cc.FDImputer().fit(holed).describe().startswith("y from its own distribution")


def test_a_number_never_seen_falls_into_its_bin():
    frame = pd.DataFrame({"age": np.linspace(0, 80, 500)}).assign(y=lambda f: f["age"] > 18)
    asked = pd.DataFrame({"age": [-1, 9.99, 44.44, 200], "y": None})
    assert cc.FDImputer().fit(frame).transform(asked)["y"].tolist() == [False, False, True, True]


@pytest.mark.parametrize("copies", [0, 5])
def test_weak_columns_add_up_to_the_true_probability_and_copies_add_nothing(copies):
    frame = witnesses(6000, 9)
    truth = expit((2 * frame.drop(columns="y").sum(axis=1) - 9) * np.log(0.65 / 0.35))
    frame = frame.assign(**{f"copy{n}": frame["w0"] for n in range(copies)})
    chances = cc.FDImputer("y").fit(frame[:5000]).predict_proba(frame[5000:], "y")
    assert (chances[1] - truth[5000:]).abs().mean() < 0.03


@pytest.mark.parametrize("classes", [5, 60], ids=["in full", "shortlisted"])
def test_confidence_and_expected_accuracy_come_true_with_holes_in_every_column(classes):
    whole = witnesses(12_000, 4, classes, honesty=0.5)
    holed = whole.mask(np.random.default_rng(1).random(whole.shape) < 0.2)
    imputer = cc.FDImputer(["w0", "y"]).fit(holed)
    for name, cells in imputer.explain(holed).groupby("column"):
        right = cells["value"] == whole[name][cells["row"]].to_numpy()
        assert calibration_error(cells["confidence"], right) < 0.05
        assert imputer.accuracy_[name] == pytest.approx(right.mean(), abs=0.04)


@pytest.mark.parametrize("classes", [3, 40], ids=["in full", "shortlisted"])
def test_draws_follow_the_probabilities(classes):
    frame = witnesses(5000, 1, classes)
    asked = pd.DataFrame({"w0": np.full(40_000, 1), "y": np.nan})
    imputer = cc.FDImputer("y", strategy="sample", random_state=3).fit(frame)
    chances = imputer.predict_proba(asked[:1], "y").iloc[0]
    drawn = imputer.transform(asked)["y"]
    assert chances.sum() == pytest.approx(1)
    assert chances[1] == pytest.approx(0.3 + 0.7 / classes, abs=0.08)
    errors = (drawn.value_counts(normalize=True).reindex(chances.index) - chances).to_numpy()
    assert (np.abs(errors) < 4 * np.sqrt(chances / len(asked))).all()
    assert drawn.equals(imputer.transform(asked)["y"])
    assert not drawn.equals(imputer.set_params(random_state=4).transform(asked)["y"])


def test_drawing_scores_the_papers_statistical_accuracy():
    holed, truth = hide(witnesses(20_000, 1, classes=3, honesty=0.7), "y", 0.25, 0)
    statistical = cc.find_dependencies(holed, "y")["statistical_mean"][0]
    imputer = cc.FDImputer(strategy="sample", random_state=0)
    assert score(imputer.fit_transform(holed)["y"], truth) == pytest.approx(statistical, abs=0.02)
    assert imputer.accuracy_["y"] == pytest.approx(statistical, abs=0.02)


def test_min_confidence_leaves_doubtful_cells_empty():
    holed, truth = hide(witnesses(4000, 9), "y", 0.25, 0)
    imputer = cc.FDImputer(min_confidence=0.9).fit(holed)
    cells, filled = imputer.explain(holed), imputer.transform(holed)["y"]
    assert list(filled.index[filled.isna()]) == list(cells["row"][cells["confidence"] < 0.9])
    assert 0.2 < cells["filled"].mean() < 0.8
    assert score(filled, truth[cells["filled"].to_numpy()]) > 0.9


def test_a_rows_forecast_does_not_depend_on_the_rows_asked_with_it():
    frame = witnesses(12_000, 3, classes=50, honesty=0.6)
    imputer = cc.FDImputer("y").fit(frame)
    together = imputer.predict_proba(frame, "y")[::997]
    pd.testing.assert_frame_equal(imputer.predict_proba(frame[::997], "y"), together, rtol=1e-4)


def test_skipping_the_helpers_of_unanimous_keys_changes_no_value(monkeypatch):
    frame = witnesses(3000, 2, classes=4, honesty=0.6)
    frame["lead"] = frame["y"].clip(upper=2)  # settles classes 0 and 1, and leaves 2 and 3 open
    holed, truth = hide(frame, "y", 0.25, 0)
    imputer = cc.FDImputer(max_size=1).fit(holed)
    quick = imputer.explain(holed)
    monkeypatch.setattr(backoff, "UNANIMOUS_ROWS", len(frame))
    full = imputer.explain(holed)
    assert quick["value"].equals(full["value"])
    assert ((quick["confidence"] != full["confidence"]) == (truth.to_numpy() < 2)).all()
    assert quick["confidence"].to_numpy() == pytest.approx(full["confidence"], abs=0.01)


def test_many_classes_take_no_rows_by_classes_memory():
    rows = np.arange(60_000)
    holed, truth = hide(pd.DataFrame({"key": rows // 6, "y": -(rows // 6)}), "y", 0.25, 0)
    holed["weak"] = rows // 6 % 3
    tracemalloc.start()
    filled = impute(holed, "y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score(filled, truth) > 0.99
    assert peak < len(truth) * 10_000 / 3  # a third of a byte for each hole and class


@pytest.mark.parametrize("classes", [4, 40], ids=["in full", "shortlisted"])
def test_evidence_leaves_each_row_out(classes):
    frame = witnesses(400, 2, classes, honesty=0.5)
    frame.loc[::9, "w1"] = np.nan
    columns = encode_columns(frame)
    examples = Examples.of(columns["y"], list(columns.values()))
    table = ContingencyTable(
        examples.assess((columns["w0"].binnings[0], columns["w1"].binnings[0])), examples
    )
    evidence = pooling.LogTerms.gather([table], examples.rows, examples.prior, examples.classes)
    smoothing = table.dependency.smoothing
    for row in range(0, 400, 6):
        same = (frame[["w0", "w1"]] == frame.loc[row, ["w0", "w1"]]).all(axis=1)
        counts = np.bincount(examples.classes[same & (frame.index != row)], minlength=classes)
        chances = (counts + smoothing * examples.prior) / (counts.sum() + smoothing)
        listed, pooled = evidence.classes[:, row], np.exp(evidence.terms[:, :, row].sum(axis=0))
        assert len(set(listed)) == len(listed)
        assert chances.argmax() in listed
        assert pooled[: len(listed)] == pytest.approx(chances[listed], rel=1e-4)
        assert pooled.sum() == pytest.approx(1, rel=1e-4)


def test_weights_match_a_general_optimiser():
    random = np.random.default_rng(0)
    terms = random.normal(size=(4, 3, 2000)).astype(np.float32)
    scores = np.einsum("j,jsr->sr", [1, 0.5, 2, -1], terms)
    truth = (scores + random.gumbel(size=scores.shape)).argmax(axis=0)
    importance, start = random.random(2000), np.array([1.0, 1, 0, 0])

    def loss(weights):
        logs = log_softmax(np.einsum("j,jsr->sr", weights, terms), axis=0)[truth, range(2000)]
        return pooling.RIDGE / 2 * ((weights - start) ** 2).sum() - importance @ logs

    expected = minimize(loss, start, bounds=[(0, None)] * 4).x
    assert pooling.fit_weights(terms, truth, importance, start) == pytest.approx(expected, abs=0.03)


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", ["kickstarter_webrobots", "kickstarter_2k"])
def test_currency_follows_from_country_as_in_the_paper(name):
    frame = read(name)
    best = cc.find_dependencies(frame, "currency").iloc[0]
    assert (best["columns"], best["exact"]) == (("country",), True)
    holed, truth = hide(frame, "currency", 0.5, 0)
    seen = frame["country"][truth.index].isin(frame["country"].drop(truth.index))
    assert score(impute(holed, "currency", strategy="sample"), truth[seen]) == 1


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("name", "target"),
    [("adult", "relationship"), ("mushroom", "habitat"), ("nycflights_planes", "manufacturer")],
)
def test_it_keeps_up_with_a_forest_and_is_calibrated(name, target):
    holed, truth = hide(read(name), target, 0.25, 1)
    cells = cc.FDImputer(target).fit(holed).explain(holed).set_index("row")
    right = cells["value"] == truth
    assert right.mean() >= score(forest(holed, target), truth) - 0.02
    assert calibration_error(cells["confidence"], right) <= 0.05
