"""The ranked report of the column sets that determine a target."""

import math
from collections.abc import Hashable
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .counts import Dependency, Examples
from .encoding import as_table, check_max_size, encode_columns, target_column
from .search import best_form, informative, search

STATISTICAL = [f"statistical_{name}" for name in ("before", "mean", "best", "worst")]
REPORT_DTYPES: dict[str, type] = {"columns": object, "binned": object, "exact": bool}
REPORT_DTYPES |= dict.fromkeys(["accuracy", "coverage", "entropy", *STATISTICAL], float)


def find_dependencies(frame: pd.DataFrame, target: Hashable, max_size: int = 2) -> pd.DataFrame:
    """Rank the sets of up to ``max_size`` columns by how well they predict ``target``.

    Rows where the target is missing play no part. A key is one combination of a set's values.
    Every column that varies is listed; a larger set only if it clearly beats each of its parts.

    Args:
        frame: A pandas, Polars or Arrow table.
        target: The name of the column to predict.
        max_size: The most columns in one set.

    Returns:
        A frame with one row for each set, best first.

        - ``columns``: the set, as a tuple of names.
        - ``binned``: those of its columns that predict better when cut into ranges.
        - ``exact``: no key meets two values of the target, and most rows share their key.
        - ``accuracy``: how often a row has the commonest value among the *other* rows of its key.
          A row with a hole or a key of its own gets the commonest value overall.
        - ``coverage``: the share of rows whose key is in another row too.
        - ``entropy``: the conditional entropy of the target, in bits, on the rows that have a key.
        - ``statistical_before``: the probability that a value drawn from the target's
          distribution is right.
        - ``statistical_mean``, ``statistical_best``, ``statistical_worst``: the same for a draw
          within the key, over all rows and for the best and worst key.

    Raises:
        InputError: The target is absent or has no values, or ``max_size`` is no count.

    Example:
        >>> frame = pd.DataFrame({"id": range(6), "country": ["FR", "US", "DE"] * 2,
        ...                       "currency": ["EUR", "USD", "EUR"] * 2})
        >>> find_dependencies(frame, "currency")[["columns", "exact", "coverage"]]
              columns  exact  coverage
        0  (country,)   True       1.0
        1       (id,)  False       0.0
    """
    check_max_size(max_size)
    table = as_table(frame)
    if table is None:
        raise InputError(f"find_dependencies needs a DataFrame, not {type(frame).__name__}.")
    columns = encode_columns(table)
    examples = Examples.of(target_column(target, columns), list(columns.values()))
    found = search(examples, max_size)
    forms = [best_form(list(same)) for _, same in groupby(found, key=lambda each: each.names)]
    useful = set(informative(forms, examples))
    forms.sort(key=lambda each: _merit(each, each in useful, examples.rows.count), reverse=True)
    report = pd.DataFrame([_figures(each, examples) for each in forms], columns=list(REPORT_DTYPES))
    return report.astype(REPORT_DTYPES)


def _merit(dependency: Dependency, useful: bool, rows: int) -> tuple[float, ...]:
    if not useful:  # their accuracies differ by chance alone, and an ID's is as good as any
        return False, dependency.coverage, dependency.accuracy
    # Each further column, and each cut into bins, must earn a standard error of accuracy. A set
    # that is not exact must earn one more. The extra miss keeps it above zero at accuracy 1.
    accuracy = dependency.accuracy
    error = math.sqrt(accuracy * (1 - accuracy + 1 / rows) / rows)
    handicaps = len(dependency.binnings) - 1 + bool(dependency.binned) + (not dependency.exact)
    return True, accuracy - error * handicaps, dependency.gain


def _figures(dependency: Dependency, examples: Examples) -> tuple[Any, ...]:
    cells = examples.count(dependency.binnings)
    within = (np.nan,) * 4
    if len(cells.counts):
        shares = cells.counts / cells.per_cell(cells.totals)
        by_key = cells.per_key(np.add, shares**2)
        entropy = np.average(np.log2(1 / shares), weights=cells.counts)
        within = entropy, np.average(by_key, weights=cells.totals), by_key.max(), by_key.min()
    what = dependency.names, dependency.binned, dependency.exact
    merit = dependency.accuracy, dependency.coverage
    return *what, *merit, within[0], (examples.prior**2).sum(), *within[1:]
