"""Tell a publisher which hidden figures a reader can work out, exactly or too nearly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .bounds.integer import seen_on_grid
from .bounds.precision import resolution
from .bounds.ranges import RangeOptions
from .conflicts.conflict import raising_conflicts
from .cube.data import CubeData
from .cube.inputs import free_name, numbers
from .errors import InputError, is_real, listing
from .linear.arrays import EPS, Floats, Ints, finite_size
from .model import Model
from .modeling.cube import Cube
from .modeling.variables import Variables
from .solving.engine import Engine

STATUSES = ("exact", "narrow", "undecided", "safe")


@dataclass(frozen=True)
class Audit:
    """What a reader of a published table can work out. It is true only if every figure is safe.

    Attributes:
        table: A row for each hidden figure: its labels, true ``value`` if known, ``lower``,
            ``upper``, ``tight``, the ``margin`` that it needs, and its ``status``.
        status: That last column. ``exact``: the range is one value, to the precision of the
            data. ``narrow``: it does not reach the margin on some side. ``safe``: tables that
            meet the constraints differ in it, and reach the margin. ``undecided``: none of these
            is proved.
    """

    table: pd.DataFrame
    status: pd.Series[Any]

    @property
    def counts(self) -> dict[str, int]:
        """How many figures have each status."""
        return {name: int((self.status == name).sum()) for name in STATUSES}

    @property
    def disclosed(self) -> pd.DataFrame:
        """The figures that are disclosed, exactly or within the margin."""
        return self.table[self.status.isin(STATUSES[:2])]

    @property
    def safe(self) -> bool:
        """Whether every hidden figure is proved safe."""
        return bool((self.status == "safe").all())

    def __bool__(self) -> bool:
        return self.safe

    def __str__(self) -> str:
        counts = self.counts
        return (
            f"Of {len(self.table):,} hidden figures, {counts['exact']:,} are disclosed exactly and "
            f"{counts['narrow']:,} within the margin; {counts['undecided']:,} are undecided and "
            f"{counts['safe']:,} safe."
        )

    __repr__ = __str__


def audit(
    model: Model | Cube,
    protection: float | str = 0.0,
    *,
    margin: float = 0.0,
    backend: str = "auto",
    solver: str | None = None,
    time_limit: float | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Audit:
    """Compare each hidden figure's guaranteed range with the protection that it needs.

    Where ``hide=`` gives the true value, the range must reach the margin on each side of it.
    Elsewhere it must be twice the margin wide, with its middle standing for the value.

    Args:
        model: The published table with all that a reader knows; linked tables go in one cube.
        protection: The margin as a share of the value: ``0.1`` or ``"10%"``. Or the name of a
            column of margins in the measure's units.
        margin: A least margin, in the measure's units.
        backend, solver, time_limit, executor, progress: As in ``Model.bounds``.

    Returns:
        The range and the status of each hidden figure.

    Raises:
        ConflictError: The published figures contradict each other.
        InputError: The true values contradict the published figures, or an argument is wrong.

    Example:
        >>> import pandas as pd, constraintcube as cc
        >>> pay = pd.DataFrame({"firm": ["a", "b", "all"], "pay": [4.5, None, 7.5]})
        >>> found = cc.audit(cc.Cube(pay, ["firm"], "pay", total_labels={"firm": "all"}))
        >>> found.safe
        False
        >>> found.disclosed[["firm", "lower", "upper", "status"]]
          firm  lower  upper status
        0    b    3.0    3.0  exact
    """
    model = model if isinstance(model, Model) else Model(model)
    known, variables, hidden = (
        model._strategy.ranges,
        model._problem.variables,
        model._problem.hidden,
    )
    share, own = _protection(variables, protection, hidden)
    if not (is_real(margin) and margin >= 0):
        raise InputError(f"margin must be a number that is not negative, not {margin!r}.")
    options = RangeOptions(Engine.of(backend, solver, executor, time_limit), True, progress)
    with raising_conflicts(model._problem, options.engine):
        ranges = known.of_figures(hidden, options)
    lower, upper, truth = ranges.lower, ranges.upper, variables.gather(_truth)[hidden]
    widths = resolution(known.system, hidden)
    own_error = 4 * EPS * finite_size(lower, upper)
    allowed = widths.proven + own_error
    if len(wrong := hidden[(truth < lower - allowed) | (truth > upper + allowed)]):
        raise InputError(
            f"The hidden values of {listing(map(variables.name, wrong[:5]), len(wrong))} "
            "contradict the published figures. Check that the table adds up before it is hidden."
        )

    bounded = np.isfinite(lower) & np.isfinite(upper)
    middle = (np.where(bounded, lower, 0) + np.where(bounded, upper, 0)) / 2
    value = np.where(np.isnan(truth), middle, truth)
    needed = np.maximum(np.fmax(share * finite_size(value), own), margin)
    reach = np.where(np.isnan(truth), (upper - lower) / 2, np.minimum(value - lower, upper - value))
    width, spare = upper - lower, reach + own_error - needed
    unproven = ~ranges.tight | (width <= widths.proven) | ((needed > 0) & (spare < widths.roundoff))
    units = known.units[hidden]
    # On a grid, an LP's witnesses are not enough. Those of a discrete model are on it already.
    at = np.flatnonzero((units > 0) & ~unproven & (spare >= 0) & (not model._problem.discrete))
    if len(at) and len(at := at[~known.ranges.integral(hidden[at], units[at])]):
        ends = np.stack([value - needed + own_error, value + needed - own_error])[:, at]
        seen = seen_on_grid(known.system, known.units, hidden[at], ends, options.engine)
        short = (needed[at] > 0) & ((seen[0] > ends[0]) | (seen[1] < ends[1]))
        unproven[at] = short | (seen[0] >= seen[1])
    found = [width <= widths.pinned, (needed > 0) & (spare < 0), unproven]
    status = pd.Series(np.select(found, STATUSES[:3], "safe"), dtype="str")
    table = variables.frame(hidden)
    columns = {"value": truth, "lower": lower, "upper": upper, "tight": ranges.tight}
    for name, column in {**columns, "margin": needed, "status": status}.items():
        table[free_name(name, table.columns)] = column
    return Audit(table, status)


def _protection(variables: Variables, protection: Any, hidden: Ints) -> tuple[float, Any]:
    """The margin as a share, and as amounts."""
    if isinstance(protection, str) and all(protection in c.frame for c in variables.cubes):
        what = f"The protection {protection!r}"
        margins = variables.gather(lambda c: c.per_figure(numbers(c.frame[protection], what)))
        return 0.0, margins[hidden]
    share: Any = protection
    if isinstance(protection, str) and protection.endswith("%"):
        share = pd.to_numeric(protection[:-1], errors="coerce") / 100
    if not (is_real(share) and 0 <= float(share) <= 1):
        raise InputError(
            f"protection is a share from 0 to 1, such as 0.1 or '10%', or a column of margins, "
            f"not {protection!r}. For a margin in the measure's units, pass margin=."
        )
    return float(share), 0.0


def _truth(cube: CubeData) -> Floats:
    """The true value of each figure, where ``hide=`` gives it."""
    values = cube.per_figure(cube.truth)
    if cube.unlabeled is not None:  # nobody knows the value of a cell that a record may be in
        values[cube.unlabeled.cells] = np.nan
    return values
