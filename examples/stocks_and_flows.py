"""Repair a made-up inventory ledger that lost two weeks of one depot, and a few other entries.

Stock changes by what came in less what went out, and purchasing knows what it delivered.
"""

import pandas as pd

import constraintcube as cc

weeks = pd.date_range("2026-03-02", periods=6, freq="7D")
ledger = pd.DataFrame(
    {
        "depot": ["Leeds"] * 6 + ["York"] * 6,
        "week": [*weeks, *weeks],
        "received": [40, 55, None, None, 35, 50, 20, 25, 30, None, 20, 25],
        "shipped": [38, 47, None, None, 41, 44, 18, None, 26, 27, 22, 21],
        "stock": [102, 110, None, None, 99, 105, 52, 54, 58, None, 49, 53],
    }
)
delivered = pd.Series([60, 80, 75, 60, 55, 75], weeks.rename("week"))

cube = cc.Cube(ledger, ["depot", "week"], ["received", "shipped", "stock"], integer=True)
received, shipped, stock = (cube[name] for name in cube.measures)

model = cc.Model(cube)
model.add(stock.cells().diff("week") == received.cells() - shipped.cells(), name="balance")
model.add(received.sum(by="week") == delivered, name="purchasing")
model.add(stock.max(depot="Leeds") <= 120, name="shelf space")

print(model.solve().filled, end="\n\n")
print(model.bounds(), end="\n\n")
print(model.explain(shipped.sum(depot="Leeds", week=weeks[2:4])))
