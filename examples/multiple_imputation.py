"""Fit a regression to a table with holes, and pool it over draws by Rubin's rules.

A single filled table treats its estimates as data, so its standard errors are too small. The
variance between the fits to several draws is what the holes add.
"""

import numpy as np
import pandas as pd
from scipy import stats

import constraintcube as cc

# Made-up sales of 150 stores. Half of the monthly figures are lost; the totals by month are known.
random = np.random.default_rng(0)
size = random.normal(200, 40, 150)
index = pd.MultiIndex.from_product([range(150), range(1, 13)], names=["store", "month"])
sales = pd.Series(random.normal(size.repeat(12), 25), index, name="units").reset_index()
sales["lost"] = random.random(len(sales)) < 0.5

cube = cc.Cube(sales, ["store", "month"], "units", hide="lost")
model = cc.Model(cube).add(cube.sum(by="month") == sales.groupby("month").units.sum())


def fit(table):
    """The slope of December's sales on those of the months before, and its standard error."""
    wide = table.pivot(index="store", columns="month", values="units")
    line = stats.linregress(wide.drop(columns=12).mean(axis=1), wide[12])
    return line.slope, line.stderr


draws = model.sample(30)
slopes, errors = np.transpose([fit(draw.table) for draw in draws])
within, between = np.mean(errors**2), (1 + 1 / len(draws)) * slopes.var(ddof=1)
freedom = (len(draws) - 1) * (1 + within / between) ** 2
pooled = stats.t(freedom, slopes.mean(), np.sqrt(within + between))

print("No holes:          slope {:.3f}, standard error {:.3f}".format(*fit(sales)))
print("One filled table:  slope {:.3f}, standard error {:.3f}".format(*fit(draws.solution.table)))
print(
    f"Pooled over draws: slope {slopes.mean():.3f}, standard error {np.sqrt(within + between):.3f}"
)
print("95% confidence interval: {:.3f} to {:.3f}".format(*pooled.interval(0.95)))
