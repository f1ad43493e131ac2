"""Orders that lost their shop get it back, from who took them and from what each shop reported."""

import numpy as np
import pandas as pd

import constraintcube as cc

random = np.random.default_rng(0)
count, shops = 2000, np.array(["Harbour", "Market", "Station"])
clerk = random.integers(9, size=count)
helping_out = random.random(count) < 0.1  # a clerk is not always at their own shop
truth = pd.DataFrame(
    {
        "shop": shops[np.where(helping_out, random.integers(3, size=count), clerk % 3)],
        "week": random.integers(1, 41, size=count),
        "clerk": clerk,
        "units": random.integers(1, 30, size=count),
    }
)
reported = truth.groupby(["shop", "week"])["units"].sum()
orders = truth.assign(shop=truth["shop"].mask(random.random(count) < 0.1))

cube = cc.Cube(orders, ["shop", "week"], "units", duplicates="sum", unlabeled="assign")
model = cc.Model(cube)
print(cube)

alone = model.solve().labels
print("Harbour in week 1, before the reports:", model.bounds(cube.sum(shop="Harbour", week=1)))
model.add(cube.sum(by=["shop", "week"]) == reported, name="reported")
labels = model.solve().labels

for title, chosen in [("By the clerk alone", alone), ("With the reported totals", labels)]:
    right = chosen["shop"] == truth["shop"][chosen.index]
    print(f"{title}: {right.mean():.1%} right, {chosen['confidence'].mean():.1%} expected")
print("The labels most in doubt:")
print(labels.nsmallest(3, "confidence").round(2))
