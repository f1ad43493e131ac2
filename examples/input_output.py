"""Update an input-output table to next year's totals. All the figures are made up.

Last year's table is the prior. Cross entropy to row and column totals is the RAS method; with
negative cells, such as subsidies and stocks run down, it is GRAS. Zeros and signs carry over.
"""

import numpy as np
import pandas as pd

import constraintcube as cc

suppliers = pd.Index(
    ["farming", "industry", "services", "net taxes", "value added"], name="supplier"
)
users = pd.Index(["farming", "industry", "services", "households", "stocks"], name="user")
last_year = pd.DataFrame(
    [
        [12, 48, 4, 30, -3],
        [18, 210, 75, 260, 14],
        [11, 96, 190, 520, 0],
        [-9, 13, 21, 64, 0],
        [59, 210, 527, 0, 0],
    ],
    suppliers,
    users,
)
# What really happened: industry shrank and services grew.
# Only its totals, and later one cell, are taken as known.
this_year = pd.DataFrame(
    [
        [14, 43, 5, 35, -5],
        [18, 165, 78, 243, 9],
        [14, 87, 228, 610, 0],
        [-12, 11, 25, 70, 0],
        [58, 207, 603, 0, 0],
    ],
    suppliers,
    users,
)

cells = last_year.stack().rename("last_year").reset_index().assign(flow=np.nan)
cube = cc.Cube(cells, ["supplier", "user"], "flow", lower=None)
model = cc.Model(cube)
model.add(cube.sum(by="supplier") == this_year.sum(axis=1), name="sales")
model.add(cube.sum(by="user") == this_year.sum(axis=0), name="purchases")


def report(title, table):
    error = (table - this_year).abs().sum(axis=None) / this_year.abs().sum(axis=None)
    print(f"{title}: off by {error:.2%} in all\n{table.round(1)}\n")


def updated():
    solution = model.solve("cross_entropy", prior="last_year")
    return solution.value(cube.cells()).unstack().loc[suppliers, users]


report("Last year, scaled up", last_year * this_year.sum(axis=None) / last_year.sum(axis=None))
report("GRAS", updated())

# Anything else that is known is one more constraint, which plain RAS cannot take.
model.add(cube.sum(supplier="industry", user="industry") == 165, tolerance=3, name="survey")
model.add(cube.sum(supplier="net taxes", user="farming") <= -11, name="subsidies paid")
report("GRAS with a surveyed cell and a limit", updated())
