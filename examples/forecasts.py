"""Reconcile forecasts that were made for each level of a hierarchy. All the figures are made up.

Forecasts for stores, regions and the whole chain do not add up. With the variance of each one's
past errors, Stone's method is the weighted least-squares reconciliation of forecasting textbooks.
Here no forecast may go below zero, and the results are whole units.
"""

import numpy as np
import pandas as pd

import constraintcube as cc

random = np.random.default_rng(0)
regions = {f"store {number}": ["east", "west", "north"][number % 3] for number in range(12)}
parents = regions | dict.fromkeys(regions.values(), "chain")
weeks = pd.RangeIndex(1, 61, name="week")
demand = pd.DataFrame(random.poisson(random.uniform(2, 80, 12), (60, 12)), weeks, list(regions))
demand = demand.join(demand.T.groupby(regions).sum().T).assign(chain=demand.sum(axis=1))
demand = demand.rename_axis(columns="place")

# Each place has its own model, and models of aggregates err less in proportion.
forecast = (demand + random.normal(0, 2 * demand.mean() ** 0.4, demand.shape)).clip(0).round()
past, ahead = weeks[:52], weeks[52:]
variance = ((forecast - demand).loc[past] ** 2).mean()
table = forecast.loc[ahead].stack().rename("units").reset_index()
table["variance"] = table.place.map(variance)

cube = cc.Cube(
    table,
    ["week", "place"],
    "units",
    hierarchies={"place": parents},
    variance="variance",
    integer=True,
)
adjusted = cc.Model(cube).solve().adjusted
both = {
    "forecast": forecast.loc[ahead],
    "reconciled": adjusted.pivot_table("units", "week", "place"),
}

shown = ["east", "west", "north", "chain"]
print(pd.concat({name: each[shown] for name, each in both.items()}, axis=1).astype(int).head(4))
for name, each in both.items():
    gap = (each[list(regions)].sum(axis=1) - each.chain).abs().max()
    error = ((each - demand.loc[ahead]) ** 2).mean(axis=None) ** 0.5
    print(f"{name}: stores miss the chain by up to {gap:.0f}; root mean squared error {error:.1f}")
