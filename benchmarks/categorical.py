"""The dependency imputer against the paper's figures and a random forest.

    python -m benchmarks.categorical [paper] [accuracy] [speed] [scale]

The imputer runs with its defaults on every data set, and both models see the same columns.
"""

import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import constraintcube as cc
from benchmarks.data import DATA

KICKSTARTER = ["kickstarter_webrobots", "kickstarter_2k"]
PAPER = {"currency": "1.00", "country": "0.96", "state": "0.87", "spotlight": "-"}
TARGETS = {
    **{name: list(PAPER) for name in KICKSTARTER},
    "adult": ["relationship", "occupation", "education"],
    "mushroom": ["habitat", "type"],
    "hospital": ["City", "Condition"],
    "nycflights_planes": ["manufacturer"],
    "nycflights_flights": ["dest", "carrier"],
    "us_zip_city_state": ["state", "county"],
}
TREES = 30
FEWEST_HIDDEN_CELLS = 2_000  # small files are hidden again and again, so that noise does not decide


def read(name):
    path = DATA / "categorical" / f"{name}.csv.gz"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def hide(frame, target, share, seed):
    """The frame with a share of the target's known values blanked, and those values."""
    truth = frame[target].dropna().sample(frac=share, random_state=seed).sort_index()
    return frame.assign(**{target: frame[target].mask(frame.index.isin(truth.index))}), truth


def impute(holed, target, **options):
    return cc.FDImputer(target, **options).fit_transform(holed)[target]


def forest(holed, target):
    """Fill the target with a random forest. Text is coded in sorted order; holes stay NaN."""
    others = holed.drop(columns=target)
    text = others.select_dtypes(exclude=["number", "bool"])
    codes = {name: pd.factorize(text[name], sort=True)[0] for name in text}
    coded = others.assign(**{name: np.where(c < 0, np.nan, c) for name, c in codes.items()})
    features = coded.to_numpy(dtype=np.float32)
    classes, labels = pd.factorize(holed[target])
    known = classes >= 0
    # Each node stores a figure for every class, so with many classes 30 trees would take 10 GB.
    batch = TREES if len(labels) < 500 else 2
    votes = sum(
        RandomForestClassifier(batch, n_jobs=-1, random_state=seed)
        .fit(features[known], classes[known])
        .predict_proba(features[~known])
        for seed in range(TREES // batch)
    )
    return pd.Series(labels[votes.argmax(axis=1)], index=holed.index[~known])


def score(filled, truth):
    return (filled[truth.index] == truth).mean()


def calibration_error(confidence, right):
    """The gap between confidence and accuracy in ten bands, averaged over cells."""
    bands = np.minimum((confidence * 10).astype(int), 9)
    return np.abs(np.bincount(bands, confidence - right)).sum() / len(right)


def fastest(runs, function, *arguments):
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        function(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def verdict(met):
    return "met" if met else "MISSED"


def paper():
    shares = [0.05, 0.10, 0.25, 0.50]
    print("The paper's experiment: mean accuracy of ten runs, by share hidden (mode / sample)")
    print(f"{'':34}" + "".join(f"{share:>15.0%}" for share in shares) + "  paper")
    for name in KICKSTARTER:
        frame = read(name)
        on_seen_countries = []
        for target, printed in PAPER.items():
            scores = np.empty((len(shares), 10, 2))
            for row, share in enumerate(shares):
                for seed in range(10):
                    holed, truth = hide(frame, target, share, seed)
                    imputer = cc.FDImputer(target, random_state=seed).fit(holed)
                    for place, strategy in enumerate(["mode", "sample"]):
                        filled = imputer.set_params(strategy=strategy).transform(holed)[target]
                        scores[row, seed, place] = score(filled, truth)
                        if target == "currency":
                            seen = frame["country"].isin(holed["country"].drop(truth.index))
                            on_seen_countries.append(score(filled, truth[seen[truth.index]]))
            cells = "".join(f"  {mode:.3f} / {drawn:.3f}" for mode, drawn in scores.mean(axis=1))
            print(f"{name:23}{target:11}{cells}  {printed}")
        best = cc.find_dependencies(frame, "currency").iloc[0]
        met = best["columns"] == ("country",) and best["exact"] and min(on_seen_countries) == 1
        print(
            f"  currency: ranked first {best['columns']}, exact {best['exact']}; worst run on "
            f"countries seen {min(on_seen_countries):.3f} (target: country, exact, 1) "
            f"{verdict(met)}"
        )


def accuracy():
    print("25% hidden. Targets: at most 2 points behind the forest; calibrated within 5 points")
    print(f"{'':36}imputer expected  forest   lead  calibration")
    for name, targets in TARGETS.items():
        frame = read(name)
        for target in targets:
            cells, expected, rival = [], [], []
            for seed in range(int(np.ceil(FEWEST_HIDDEN_CELLS / (len(frame) / 4)))):
                holed, truth = hide(frame, target, 0.25, seed)
                imputer = cc.FDImputer(target).fit(holed)
                guesses = imputer.explain(holed).set_index("row").loc[truth.index]
                cells.append(guesses.assign(right=guesses["value"] == truth))
                expected.append(imputer.accuracy_[target])
                rival.append(score(forest(holed, target), truth))
            pooled = pd.concat(cells)
            own, lead = pooled["right"].mean(), 100 * (pooled["right"].mean() - np.mean(rival))
            error = 100 * calibration_error(pooled["confidence"], pooled["right"])
            print(
                f"{name:23}{target:13}{own:7.3f}{np.mean(expected):9.3f}{np.mean(rival):8.3f}"
                f"{lead:+7.1f}{error:13.1f}  {verdict(lead >= -2 and error <= 5)}"
            )


def speed():
    flights = read("nycflights_flights")
    print(f"{len(flights):,} flights, 25% hidden, fit and fill, best of 2. Target: 5x the forest")
    for target in TARGETS["nycflights_flights"]:
        holed, _ = hide(flights, target, 0.25, 0)
        own, rival = fastest(2, impute, holed, target), fastest(2, forest, holed, target)
        print(
            f"{target:8} imputer {own:.2f} s, forest {rival:.2f} s: {rival / own:.1f}x "
            f"{verdict(rival >= 5 * own)}"
        )
    print("Time by rows, for dest. Target: linear, so no more time per row as rows grow")
    per_row = []
    for share in [1 / 8, 1 / 4, 1 / 2, 1]:
        holed, _ = hide(flights.sample(frac=share, random_state=0), "dest", 0.25, 0)
        seconds = fastest(2, impute, holed, "dest")
        per_row.append(1e6 * seconds / len(holed))
        print(f"{len(holed):9,} rows {seconds:5.2f} s {per_row[-1]:5.2f} microseconds a row")
    print(f"  {verdict(per_row[-1] <= min(per_row[:-1]) * 1.1)} (allowing 10% for noise)")


def random_table(rows, columns, levels, classes):
    """Independent columns, and a target that the first two determine in four rows of five."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(levels, size=(rows, columns))).add_prefix("c")
    rule = random.integers(classes, size=(levels, levels))[frame["c0"], frame["c1"]]
    noise = random.integers(classes, size=rows)
    return frame.assign(target=np.where(random.random(rows) < 0.8, rule, noise))


def scale():
    print("Random tables, 25% hidden; a rule on two columns holds in 80% of rows")
    print("     rows columns classes max_size  seconds accuracy")
    for rows, columns, levels, classes, max_size in [
        (200, 5, 3, 3, 2),
        (20_000, 40, 6, 5, 3),
        (200_000, 40, 6, 5, 3),
        (500_000, 10, 200, 20_000, 2),
        (2_000_000, 10, 30, 50, 2),
    ]:
        holed, truth = hide(random_table(rows, columns, levels, classes), "target", 0.25, 0)
        start = time.perf_counter()
        filled = impute(holed, "target", max_size=max_size)
        seconds = time.perf_counter() - start
        print(
            f"{rows:9,}{columns:8}{classes:8,}{max_size:9}{seconds:9.2f}{score(filled, truth):9.3f}"
        )


PARTS = {part.__name__: part for part in [paper, accuracy, speed, scale]}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(PARTS)
    if not set(chosen) <= set(PARTS):
        sys.exit(f"Choose from: {', '.join(PARTS)}")
    for part in chosen:
        PARTS[part]()
        print()
