import numpy as np
import pandas as pd
import pytest

import constraintcube as cc


@pytest.fixture
def sales():
    """Units 1 to 12: s1 has 1-4, s2 5-8 and s10 9-12, rum before tea and January first."""
    stores = [("s1", "Leeds", "North"), ("s2", "York", "North"), ("s10", "Bath", "West")]
    months = pd.to_datetime(["2026-01-01", "2026-02-01"])
    rows = [
        (*store, item, month) for store in stores for item in ("rum", "tea") for month in months
    ]
    frame = pd.DataFrame(rows, columns=["store", "city", "region", "product", "month"])
    return frame.assign(units=np.arange(1.0, 13), price=[3, 3, 1, 1] * 3)


@pytest.fixture
def make(sales):
    """A cube of the sales, or of another frame like it, with any further arguments."""

    def cube_of(frame=sales, **options):
        given = {"dims": ["store", "product", "month"], "measure": "units"}
        return cc.Cube(frame, **given | {"hierarchies": {"store": ["city", "region"]}} | options)

    return cube_of


@pytest.fixture
def cube(make):
    return make()


@pytest.fixture
def blank(make, sales):
    """The cube with every cell missing."""
    return make(sales.assign(units=np.nan))
