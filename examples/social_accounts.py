"""Balance a social accounting matrix by Stone's method. All the figures are made up.

Each account must receive what it pays. The flows come from sources of different quality, so the
worst measured move most, and one flow that nobody measures is found on the way.
"""

import numpy as np
import pandas as pd

import constraintcube as cc

flows = pd.DataFrame(
    [  # `error` is the standard error, as a share of the flow
        ("firms", "households", 610, 0.05, "consumption"),
        ("firms", "government", 185, 0.00, "public purchases"),
        ("firms", "capital", 170, 0.10, "investment"),
        ("firms", "abroad", 240, 0.02, "exports"),
        ("households", "firms", 790, 0.03, "wages and profits"),
        ("households", "government", 95, 0.00, "benefits"),
        ("households", "abroad", 30, 0.30, "remittances"),
        ("government", "firms", 120, 0.00, "taxes on products"),
        ("government", "households", 175, 0.00, "income tax"),
        ("capital", "households", np.nan, np.nan, "household saving"),
        ("capital", "government", 25, 0.20, "public saving"),
        ("capital", "abroad", 12, 0.50, "foreign saving"),
        ("abroad", "firms", 265, 0.02, "imports"),
    ],
    columns=["payee", "payer", "flow", "error", "item"],
).assign(variance=lambda table: (table.error * table.flow) ** 2)

cube = cc.Cube(flows, ["payee", "payer"], "flow", variance="variance", absent="zero", lower=None)
surplus = cube.sum(by="payee") - cube.sum(by="payer").rename(payer="payee")
model = cc.Model(cube)
model.add(surplus == 0, name="receipts equal payments")
# A separate estimate of GDP is a measurement too, with a standard error of 8.
gdp = cube.sum(payee="firms") - cube.sum(payee="abroad")
model.add(gdp == 925, variance=8**2, name="GDP from production")

solution = model.solve()
flows["balanced"] = solution.adjusted.flow
flows["in standard errors"] = (flows.balanced - flows.flow) / np.sqrt(flows.variance)
print(flows.set_index("item")[["flow", "balanced", "in standard errors"]].round(1))
print(f"\nGDP: {solution.value(gdp):.1f}")
print(f"Largest imbalance of an account: {solution.value(surplus).abs().max():.6f}")
