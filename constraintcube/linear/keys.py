"""Composite keys packed into one integer."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .arrays import Ints


def group_ids(columns: Iterable[Ints], rows: int) -> tuple[Ints, int]:
    """One id for each row's combination of codes, and a count that all ids are below.

    Codes may be negative. The count is at most ``rows``, but some ids below it may be unused.
    """
    ids: Ints = np.zeros(rows, dtype=np.int64)
    count = 1
    for codes in columns:
        least = int(codes.min(initial=0))
        width = int(codes.max(initial=0)) - least + 1
        ids, count = ids * width + codes - least, count * width
        if count > rows:
            ids, distinct = pd.factorize(ids)
            count = len(distinct)
    return ids, count
