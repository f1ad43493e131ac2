"""Audit two made-up tables of the same firms' staff, each of which is safe on its own.

One is by region and industry, the other by region and size. A reader who knows that every mine is
a large firm, and that the north has no other large firm, can put the two together.
"""

import pandas as pd

import constraintcube as cc


def published(key: str, staff: dict[str, list[int]], hidden: list[str]) -> cc.Cube:
    """A table by region and one other key, with both margins, and some columns withheld."""
    wide = pd.DataFrame(staff, index=["North", "South"])
    wide["Total"] = wide.sum(axis="columns")
    wide.loc["Total"] = wide.sum()
    table = wide.rename_axis(index="region", columns=key).stack().reset_index(name="staff")
    table["withheld"] = table[key].isin(hidden) & (table["region"] != "Total")
    totals = {"region": "Total", key: "Total"}
    return cc.Cube(table, ["region", key], "staff", total_labels=totals, hide="withheld")


industries = {"mines": [310, 240], "mills": [180, 420], "shops": [950, 1300]}
by_industry = published("industry", industries, hidden=["mines", "mills"])
by_size = published("size", {"large": [310, 900], "small": [1130, 1060]}, hidden=[])
print("Alone:", cc.audit(by_industry, "10%"))

reader = cc.Model(by_industry, by_size)
reader.add(by_industry.sum(by="region") == by_size.sum(by="region"), name="same firms")
mines = by_industry.sum(region="North", industry="mines")
reader.add(mines == by_size.sum(region="North", size="large"), name="only mines are large")

together = cc.audit(reader, "10%")
print("Together:", together, end="\n\n")
print(together.disclosed[["region", "industry", "lower", "upper"]], end="\n\n")
print(reader.explain(by_industry.sum(region="South", industry="mills")))
