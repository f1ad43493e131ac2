"""Find what determines a column, fill its holes, and see the reason for each value."""

import numpy as np
import pandas as pd

import constraintcube as cc

random = np.random.default_rng(0)
currencies = {"US": "USD", "FR": "EUR", "DE": "EUR", "JP": "JPY"}
country = pd.Series(random.choice(list(currencies), size=2000, p=[0.5, 0.2, 0.2, 0.1]))
weight = random.lognormal(size=2000)
orders = pd.DataFrame(
    {
        "order": range(2000),
        "country": country,
        "currency": country.map(currencies),
        "weight": weight,
        "shipping": np.where(weight > 2, "freight", np.where(country == "US", "van", "air")),
    }
)
labels = ["country", "currency", "shipping"]
holed = orders.copy()
holed[labels] = orders[labels].mask(random.random((2000, 3)) < 0.1)

ranking = cc.find_dependencies(holed, "shipping")
print(ranking[["columns", "binned", "accuracy", "coverage", "entropy"]].round(3), end="\n\n")

imputer = cc.FDImputer(min_confidence=0.8)
filled = imputer.fit_transform(holed)
print(imputer.describe(), end="\n\n")
print(imputer.explain(holed).groupby("column").head(3), end="\n\n")

for name in labels:
    guessed = holed[name].isna() & filled[name].notna()
    right = (filled[name] == orders[name])[guessed].mean()
    print(f"{name}: filled {guessed.sum()} of {holed[name].isna().sum()}, {right:.0%} right")
