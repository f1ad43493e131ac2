"""The two priors of the summary-constraints paper: the mean, and main effects."""

import numpy as np

from ..cube.data import CubeData
from ..linear.arrays import Floats, Ints, Mask, sums_by

SETTLED = 1e-6  # the relative change in an effect at which fitting stops


def known_mean(cube: CubeData) -> float:
    """The mean of the known finest cells, absent zeros included; 0 when none is known."""
    known = cube.figures.intervals.printed[: cube.cell_count][~cube.missing]
    count = len(known) + cube.grid.finest - cube.cell_count
    return float(known.sum() / count) if count else 0.0


def exposure_of(cube: CubeData) -> Floats | None:
    """The size of each finest cell, made positive, or None if the cube has no usable sizes."""
    if cube.size is None:
        return None
    size = np.abs(cube.per_cell(cube.size, "The size"))
    positive = size[size > 0]
    if not len(positive):
        return None
    # A size of 0 may be a rounded average, so it makes a cell small without ruling it out.
    size[np.isnan(size)] = np.median(positive)
    return size.clip(positive.min() / 10)


def main_effects(
    cube: CubeData, values: Floats, exposure: Floats | None, sweeps: int = 50
) -> Floats:
    """Each finest cell under the model ``size * a[i] * b[j] * ...``.

    This is Poisson maximum likelihood on the known cells, by iterative scaling: each effect in
    turn becomes the known total of its label over the total that the other effects expect there.
    ``values`` has one for each finest cell, NaN where it is not known.
    """
    count, missing = cube.cell_count, np.isnan(values)
    base = np.ones(count) if exposure is None else exposure.copy()
    known = np.flatnonzero(~missing)
    values, negative = np.abs(values[known]), values[known].sum() < 0
    if not values.any():
        return base
    codes = [code[:count] for code in cube.codes]
    sizes = [dimension.size for dimension in cube.dimensions]
    totals = [sums_by(code[known], values, size) for code, size in zip(codes, sizes, strict=True)]

    # Absent zeros are known cells too, unless sizes explain them. They are never listed: the
    # known cells are the whole grid, whose sums factorise, less the missing cells.
    by_complement = exposure is None and (count < cube.grid.finest or 2 * len(known) > count)
    listed = np.flatnonzero(missing) if by_complement else known
    labels: list[Ints] = [code[listed].astype(np.intp) for code in codes]
    seen = [
        np.bincount(label, minlength=size) != (cube.grid.finest // size if by_complement else 0)
        for label, size in zip(labels, sizes, strict=True)
    ]
    effects, fitted = [np.ones(size) for size in sizes], base[listed]
    least = values[values > 0].min() / 2
    for _ in range(sweeps):
        change = 0.0
        for at, (label, effect) in enumerate(zip(labels, effects, strict=True)):
            expected = sums_by(label, fitted, len(effect))
            if by_complement:
                whole = effect * np.prod([e.sum() for e in effects[:at] + effects[at + 1 :]])
                expected = np.maximum(whole - expected, 1e-14 * whole)
            step = _rescaled(effect, totals[at], expected, seen[at], least) / effect
            effect *= step
            fitted *= step[label]
            change = max(change, np.abs(step - 1).max())
        if change < SETTLED:
            break
    for code, effect in zip(codes, effects, strict=True):
        base *= effect[code]
    return -base if negative else base


def _rescaled(effect: Floats, total: Floats, expected: Floats, seen: Mask, least: float) -> Floats:
    """One dimension's effects after a step of iterative scaling."""
    scaled = effect * np.maximum(total, least) / np.where(seen, expected, 1.0)
    typical = scaled[total > 0].mean()
    # A label whose known cells are all zero counts as having half the smallest value in them.
    return np.where(total > 0, scaled, np.where(seen, np.minimum(scaled, typical), typical))
