"""Finance's monthly totals are trusted; the managers' weekly estimates give way to them.

The figures are made up. Run `python examples/priorities.py`.
"""

import numpy as np
import pandas as pd

import constraintcube as cc

days = pd.DataFrame({"day": pd.date_range("2026-02-02", "2026-03-29"), "sales": np.nan})
days["week"] = days["day"].dt.isocalendar().week
days["month"] = days["day"].dt.month
cube = cc.Cube(days, "day", "sales", hierarchies={"day": [["week"], ["month"]]})

finance = pd.Series({2: 2_700, 3: 3_190}).rename_axis("month")
managers = pd.Series([690, 720, 650, 760, 800, 780, 830, 900], range(6, 14)).rename_axis("week")
# The last two weeks were guessed before they ended, so they may move further.
trust = pd.Series(1.0, managers.index).mask(managers.index >= 12, 0.25)

as_given = cc.Model(cube)
as_given.add(cube.sum(by="month") == finance, name="finance")
as_given.add(cube.sum(by="week") == managers, name="managers")
print(as_given.diagnose(), end="\n\n")

ranked = cc.Model(cube)
ranked.add(cube.sum(by="month") == finance, name="finance", priority="strong")
ranked.add(cube.sum(by="week") == managers, name="managers", priority="weak", weight=trust)
solution = ranked.solve()
print(solution.violations.round(1).to_string(index=False), end="\n\n")
print(solution.value(cube.sum(by="month")).round(1))
