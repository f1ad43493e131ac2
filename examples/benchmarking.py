"""Benchmark a system of quarterly series. All the figures are made up.

A survey gives each region's quarterly sales: timely, but too low, and more so each year. Tax
records give the true annual sales of each region, a year late, and the nation's in each quarter.
"""

import numpy as np
import pandas as pd

import constraintcube as cc

random = np.random.default_rng(0)
quarters = pd.period_range("2019Q1", "2025Q2", freq="Q")
cells = pd.MultiIndex.from_product([["North", "Centre", "South"], quarters])
table = cells.to_frame(index=False, name=["region", "quarter"])
table["year"], age = table.quarter.dt.year, np.tile(np.arange(len(quarters)), 3)
season = np.array([0.9, 1.0, 0.95, 1.15])[age % 4]
table["true"] = np.repeat([400, 900, 600], len(quarters)) * 1.01**age * season
coverage = 0.95 - np.repeat([0.002, 0.006, 0.012], len(quarters)) * age
table["survey"] = table.true * coverage * random.lognormal(0, 0.003, len(table))
annual = table[table.year < 2025].groupby(["region", "year"]).true.sum()
national = table.groupby("quarter").true.sum()

cube = cc.Cube(
    table.assign(sales=np.nan), ["region", "quarter"], "sales", hierarchies={"quarter": ["year"]}
)
model = cc.Model(cube).add(cube.sum(by=["region", "year"]) == annual, name="annual")
# Scaling each year on its own puts a step between the fourth quarter and the first.
table["pro rata"] = model.solve("cross_entropy", prior="survey").table.sales
table["Denton"] = model.solve("denton", prior="survey", along="quarter").table.sales
model.add(cube.sum(by="quarter") == national, name="national")
table["as a system"] = model.solve("denton", prior="survey", along="quarter").table.sales

series = table.set_index(["region", "quarter"]).drop(columns="year")
print(series.loc["South"].tail(7).round(1))
growth = 100 * series[table.year.to_numpy() < 2025].groupby("region").pct_change()
print("\nMean error of quarterly growth until 2024, in percentage points")
print(growth.drop(columns="true").sub(growth.true, axis=0).abs().mean().round(2).to_string())
