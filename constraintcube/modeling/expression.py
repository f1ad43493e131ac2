"""Expressions over a cube's cells: linear ones, their extremes and their ratios."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..cube.grid import refuse_excess
from ..cube.groups import Groups, align, refuse_crossing, refuse_empty, refuse_offset
from ..cube.labelled import Labelled, is_number, read_labelled
from ..cube.labels import number
from ..display.algebra import algebra, listed
from ..errors import InputError, counted, listing
from ..linear.arrays import (
    EPS,
    Floats,
    Ints,
    Matrix,
    entries_of,
    scaled_rows,
    selection_matrix,
    take_columns,
)
from .constraint import Constraint, Rows
from .known import known_part
from .reindexing import renamed, running_sums, shifted
from .variables import Auxiliary, Variables

MIRRORED = {"<=": ">=", ">=": "<=", "==": "=="}


class Expression(ABC):
    """A quantity computed from a cube's cells: one number, or one for each group.

    ``Cube.sum``, ``avg``, ``min``, ``max`` and ``cells`` give expressions. They take ``+``, ``-``,
    ``*``, ``/`` and ``abs``, with each other, numbers and labelled figures. Comparing them with
    ``==``, ``<=`` or ``>=`` gives a ``Constraint``. Groups match by label, never by position.

    Example:
        >>> from constraintcube import Cube
        >>> cube = Cube.from_array([4, np.nan], {"store": ["a", "b"]}, measure="units")
        >>> 2 * cube.cells() - {"b": 1, "a": 0}
        <Expression 2 * cells() - figures, 2 groups by store>
          [store=a] 2 units[a]
          [store=b] 2 units[b] - 1
    """

    __array_ufunc__ = None  # so that NumPy and pandas leave `series <= expression` to us
    __pandas_priority__ = 5000

    groups: Groups
    text: str

    @abstractmethod
    def evaluate(self, cells: Floats) -> Floats:
        """The value of each group, given the value of every finest cell."""

    @property
    @abstractmethod
    def _variables(self) -> Variables: ...

    @abstractmethod
    def _over(self, variables: Variables) -> Self: ...

    @abstractmethod
    def _take(self, places: Ints, groups: Groups) -> Self: ...

    @abstractmethod
    def _plus(self, other: Linear) -> Expression: ...

    @abstractmethod
    def _times(self, factor: Labelled, *, divide: bool = False) -> Self: ...

    @abstractmethod
    def _compared(self, sense: str, other: Linear) -> Constraint: ...

    def between(self, lower: Any, upper: Any) -> Constraint:
        """The constraint that each group lies from ``lower`` to ``upper``, both included."""
        both: Constraint = (self >= lower) & (self <= upper)
        return replace(both, text=f"{_text(lower)} <= {self.text} <= {_text(upper)}")

    def shift(self, steps: Mapping[str, int] | None = None, /, **more: int) -> Self:
        """At each label, the value some steps earlier. The first labels then have no group.

        Args:
            steps, more: For a key, how many steps; a negative number looks ahead. Its labels
                are numbers, dates or an ordered Categorical.

        Raises:
            InputError: The labels have no order, or a step would cross a gap between them.

        Example:
            >>> from constraintcube import Cube
            >>> stock = Cube.from_array([5, 7, 6], {"year": [2021, 2022, 2023]}, measure="stock")
            >>> stock.cells().shift(year=1)
            <Expression cells().shift(year=1), 2 groups by year>
              [year=2022] stock[2021]
              [year=2023] stock[2022]
        """
        moved = self
        for name, by in {**(steps or {}), **more}.items():
            text = f"{_factor(moved, '+-*/')}.shift({name}={by})"
            moved = moved._take(*shifted(moved.groups, name, by, "shift"))._named(text)
        return moved

    def diff(self, key: str, steps: int = 1) -> Expression:
        """The change since the label before: ``e - e.shift({key: steps})``."""
        earlier = self._take(*shifted(self.groups, key, steps, "diff"))
        return (self - earlier)._named(f"{_factor(self, '+-*/')}.diff({key})")

    def cumsum(self, key: str) -> Expression:
        """The running sum along a key whose labels are in order, as for ``shift``."""
        terms = _linear(self)
        sums = running_sums(self.groups, key, "cumsum")
        refuse_excess((sums @ np.diff(terms.matrix.indptr)).sum(), "cumsum")
        if (terms.divisor != terms.divisor[0]).any():
            matrix, ones = scaled_rows(terms.matrix, 1 / terms.divisor), np.ones(self.groups.size)
            terms = replace(terms, matrix=matrix, divisor=ones)
        text = f"{_factor(self, '+-*/')}.cumsum({key})"
        return replace(terms, text=text, matrix=sums @ terms.matrix, constant=sums @ terms.constant)

    def rename(self, names: Mapping[str, str] | None = None, /, **more: str) -> Self:
        """The same groups under other keys, so that they match another expression's by label.

        Example:
            >>> from constraintcube import Cube
            >>> flows = Cube.from_array([[0, 1], [2, 0]], {"payer": [*"ab"], "payee": [*"ab"]})
            >>> flows.sum(by="payee") - flows.sum(by="payer").rename(payer="payee")
            <Expression sum(by=payee) - sum(by=payer).rename(payer=payee), 2 groups by payee>
              [payee=a] -value[a, b] + value[b, a]
              [payee=b] value[a, b] - value[b, a]
        """
        names = {**(names or {}), **more}
        pairs = ", ".join(f"{old}={new}" for old, new in names.items())
        same = self._take(np.arange(self.groups.size), renamed(self.groups, names))
        return same._named(f"{_factor(self, '+-*/')}.rename({pairs})")

    def __abs__(self) -> Expression:
        terms, count = _linear(self), self.groups.size
        twice = np.repeat(np.arange(count), 2)
        both = terms.take(twice, self.groups[twice])._times_rowwise(np.tile([1.0, -1.0], count))
        return Extreme(self.groups, f"abs({self.text})", True, both, 2 * np.arange(count + 1))

    def __add__(self, other: Any) -> Expression:
        ours, theirs = self._beside(other)
        if not isinstance(theirs, Linear):
            ours, theirs = theirs, ours
        return ours._plus(_linear(theirs))._named(f"{self.text} + {_text(other)}")

    def __radd__(self, other: Any) -> Expression:
        return self.__add__(other)._named(f"{_text(other)} + {self.text}")

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Self:
        return self._times(self._figures(-1))._named(f"-{_factor(self)}")

    def __sub__(self, other: Any) -> Expression:
        negated = -(other if isinstance(other, Expression) else self._constant(other))
        return (self + negated)._named(f"{self.text} - {_factor(other)}")

    def __rsub__(self, other: Any) -> Expression:
        return (-self).__add__(other)._named(f"{_text(other)} - {_factor(self)}")

    def __mul__(self, other: Any) -> Expression:
        if isinstance(other, Expression):
            raise InputError("Two expressions cannot be multiplied: constraints must be linear.")
        return self._times(self._figures(other))._named(f"{_text(other)} * {_factor(self)}")

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Expression:
        text = f"{_factor(self)} / {_factor(other, '+-*/')}"
        if isinstance(other, Expression):
            pair = self._beside(other)
            if any(isinstance(each, Ratio) for each in pair) and not _is_constant(pair[1]):
                groups, ours, theirs = align(pair[0].groups, pair[1].groups)
                return Quotient(
                    groups, text, pair[0]._take(ours, groups), pair[1]._take(theirs, groups)
                )
            top, bottom = map(_linear, pair)
            top, bottom = top._paired(bottom)
            return Ratio(top.groups, text, top, bottom)
        divisor = self._figures(other)
        if not divisor.values.all():
            raise InputError(f"{text} divides by zero.")
        return self._times(divisor, divide=True)._named(text)

    def __rtruediv__(self, other: Any) -> Expression:
        return self._constant(other) / self

    def __eq__(self, other: Any) -> Constraint:  # type: ignore[override]
        return self._constraint("==", other)

    def __le__(self, other: Any) -> Constraint:
        return self._constraint("<=", other)

    def __ge__(self, other: Any) -> Constraint:
        return self._constraint(">=", other)

    def __lt__(self, other: Any) -> Constraint:
        raise InputError("Strict comparisons and != are not constraints. Use ==, <= or >=.")

    __gt__ = __ne__ = __lt__  # type: ignore[assignment]
    __hash__ = object.__hash__

    def _constraint(self, sense: str, other: Any) -> Constraint:
        ours, theirs = self._beside(other, limit=sense)
        if isinstance(theirs, Linear):
            constraint = ours._compared(sense, theirs)
        elif isinstance(ours, Extreme) and isinstance(theirs, Extreme):
            constraint = _separated(*((ours, theirs) if sense == "<=" else (theirs, ours)), sense)
        else:
            constraint = theirs._compared(MIRRORED[sense], _linear(ours))
        return replace(constraint, text=f"{self.text} {sense} {_text(other)}")

    def _figures(self, data: Any, limit: str = "") -> Labelled:
        """Numbers to combine with this expression. Only a limit may be infinite."""
        figures = read_labelled(
            data, self._variables.axes, self.groups, "The figure", totals=bool(limit)
        )
        allowed = {"<=": np.inf, ">=": -np.inf}.get(limit, np.nan)
        if (np.isinf(figures.values) & (figures.values != allowed)).any():
            raise InputError(f"A figure used with {self.text} is infinite.")
        for axis, codes in zip(figures.groups.axes, figures.groups.codes, strict=True):
            ours = self.groups.codes_on(axis)
            if ours is None and limit == "==":
                raise InputError(
                    f"The figures are given by {axis.name}, but {self.text} is not. "
                    f"Add {axis.name!r} to by=."
                )
            if ours is None:
                continue
            # A figure for a subtotal that is no group would be dropped without a word.
            stray = np.setdiff1d(codes, ours)
            if ours.max() < len(axis.labels):
                stray = stray[stray >= len(axis.labels)]
            if limit and len(stray):
                raise InputError(
                    f"{self.text} has no group for {axis.name} {listing(axis.take(stray))}. "
                    f"Drop those figures, or group with by={{{axis.name!r}: figures.index}}."
                )
        if limit in ("==", ">="):
            needed = figures.values != 0 if limit == "==" else figures.values > 0
            refuse_empty(self.groups, figures.groups[np.flatnonzero(needed)], self.text)
        return figures

    def _constant(self, data: Any, limit: str = "") -> Linear:
        """Numbers as an expression with no cells."""
        figures, variables = self._figures(data, limit), self._variables
        size = figures.groups.size
        terms = sparse.csr_array((size, variables.cell_count)), np.ones(size), figures.values
        return Linear(variables, figures.groups, "", *terms, figures.precision)

    def _beside(self, other: Any, limit: str = "") -> tuple[Expression, Expression]:
        """Both operands as expressions over the same variables, if their groups may meet."""
        if not isinstance(other, Expression):
            other = self._constant(other, limit)
        refuse_crossing(self.groups, other.groups)
        if not (_is_constant(self) or _is_constant(other)):  # figures may cover other labels
            refuse_offset(self.groups, other.groups)
        variables = self._variables.beside(other._variables)
        return self._over(variables), other._over(variables)

    def _named(self, text: str) -> Self:
        return replace(self, text=text)  # type: ignore[type-var]

    def _heading(self) -> str:
        keys = f", {counted(self.groups.size, 'group')} by {', '.join(self.groups.names)}"
        return f"<Expression {self.text}{keys if self.groups.axes else ''}>"

    def __repr__(self) -> str:
        return listed(self._heading(), self.groups, self._line)

    @abstractmethod
    def _line(self, group: int) -> str: ...


@dataclass(frozen=True, eq=False, repr=False)
class Linear(Expression):
    """``matrix @ cells / divisor + constant``. The divisor keeps an average's terms whole."""

    variables: Variables
    groups: Groups
    text: str
    matrix: Matrix
    divisor: Floats
    constant: Floats
    precision: float = EPS

    def evaluate(self, cells: Floats) -> Floats:
        values: Floats = self.matrix @ cells / self.divisor + self.constant
        return values

    @property
    def _variables(self) -> Variables:
        return self.variables

    def _over(self, variables: Variables) -> Self:
        if self.variables.known and not variables.known:  # they go into the constant
            rest = self.variables.without_known()
            matrix = take_columns(self.matrix, self.variables.columns_of(rest.blocks))
            constant = self.constant + known_part(self)[0]
            return replace(self, variables=rest, matrix=matrix, constant=constant)._over(variables)
        matrix = variables.columns_from(self.variables, self.matrix)
        return replace(self, variables=variables, matrix=matrix)

    def take(self, places: Ints, groups: Groups) -> Self:
        """The chosen rows, under new labels."""
        if len(places) == len(self.divisor) and (places == np.arange(len(places))).all():
            return replace(self, groups=groups)
        return replace(
            self,
            groups=groups,
            matrix=self.matrix[places],
            divisor=self.divisor[places],
            constant=self.constant[places],
        )

    def _take(self, places: Ints, groups: Groups) -> Self:
        return self.take(places, groups)

    def between(self, lower: Any, upper: Any) -> Constraint:
        both = super().between(lower, upper)
        low, high = both.rows
        # Two limits on the same quantities are one figure each, and are relaxed or counted as one.
        if low.expression.matrix is not high.expression.matrix:
            return both
        if len(crossed := np.flatnonzero(low.lower > high.upper)):
            at = crossed[0]
            raise InputError(
                f"between({number(low.lower[at])}, {number(high.upper[at])}) has its lower limit "
                f"above its upper one, for {self.text} {self.groups.describe(at)}".rstrip()
            )
        return replace(both, rows=(replace(low, upper=high.upper),))

    def _paired(self, other: Linear) -> tuple[Linear, Linear]:
        groups, ours, theirs = align(self.groups, other.groups)
        return self.take(ours, groups), other.take(theirs, groups)

    def _plus(self, other: Linear) -> Linear:
        ours, theirs = self._paired(other)
        return ours._plus_rowwise(theirs)

    def _plus_rowwise(self, other: Linear) -> Linear:
        matrix, divisor = self.matrix, self.divisor
        if other.matrix.nnz:
            same = divisor == other.divisor
            ours, theirs = np.where(same, 1.0, other.divisor), np.where(same, 1.0, divisor)
            matrix = scaled_rows(matrix, ours) + scaled_rows(other.matrix, theirs)
            divisor = divisor * ours
        constant, precision = self.constant + other.constant, max(self.precision, other.precision)
        return replace(self, matrix=matrix, divisor=divisor, constant=constant, precision=precision)

    def _times(self, factor: Labelled, *, divide: bool = False) -> Linear:
        groups, ours, theirs = align(self.groups, factor.groups)
        precision = max(self.precision, factor.precision)
        rows = replace(self.take(ours, groups), precision=precision)
        return rows._times_rowwise(factor.values[theirs], divide=divide)

    def _times_rowwise(self, values: Floats, *, divide: bool = False) -> Linear:
        if divide:
            matrix, divisor = scaled_rows(self.matrix, np.sign(values)), self.divisor * abs(values)
            return replace(self, matrix=matrix, divisor=divisor, constant=self.constant / values)
        matrix = scaled_rows(self.matrix, values)
        if not values.all():
            matrix = matrix.copy()
            matrix.eliminate_zeros()
        return replace(self, matrix=matrix, constant=self.constant * values)

    def _compared(self, sense: str, other: Linear) -> Constraint:
        ours, theirs = self._paired(other)
        return Constraint("", (ours._against(sense, theirs),))

    def _against(self, sense: str, other: Linear) -> Rows:
        """Row by row. The other side's constant is the figure; its cells move to this side."""
        figure, size = other.constant, len(other.constant)
        cells_only = replace(other, constant=np.zeros(size))._times_rowwise(np.full(size, -1.0))
        return Rows(
            self._plus_rowwise(cells_only),
            np.full(size, -np.inf) if sense == "<=" else figure,
            np.full(size, np.inf) if sense == ">=" else figure,
        )

    def _line(self, group: int) -> str:
        return algebra(self, group)


@dataclass(frozen=True, eq=False, repr=False)
class Extreme(Expression):
    """The largest or smallest of each group's candidates."""

    groups: Groups
    text: str
    largest: bool
    candidates: Linear  # group after group; an absent zero is a candidate with no cell
    starts: Ints  # where each group's candidates begin, and where the last one's end

    @property
    def owner(self) -> Ints:
        """The group of each candidate."""
        return np.repeat(np.arange(self.groups.size), np.diff(self.starts))

    def pick(self, values: Floats) -> Floats:
        """Each group's extreme, given one value per candidate."""
        extreme = np.maximum if self.largest else np.minimum
        return extreme.reduceat(values, self.starts[:-1])

    def evaluate(self, cells: Floats) -> Floats:
        return self.pick(self.candidates.evaluate(cells))

    @property
    def _variables(self) -> Variables:
        return self.candidates.variables

    def _over(self, variables: Variables) -> Self:
        return replace(self, candidates=self.candidates._over(variables))

    def _take(self, places: Ints, groups: Groups) -> Self:
        count = self.starts[-1]
        runs = sparse.csr_array((np.ones(count), np.arange(count), self.starts))
        entries, counts = entries_of(runs, places)
        candidates = self.candidates.take(
            entries, groups[np.repeat(np.arange(len(places)), counts)]
        )
        starts = np.append(0, np.cumsum(counts))
        return replace(self, groups=groups, candidates=candidates, starts=starts)

    def _spread(self, other: Groups) -> tuple[Extreme, Ints]:
        """This expression on the aligned groups, and each candidate's group in ``other``."""
        groups, ours, theirs = align(self.groups, other)
        spread = self._take(ours, groups)
        return spread, theirs[spread.owner]

    def _plus(self, other: Linear) -> Extreme:
        spread, theirs = self._spread(other.groups)
        added = other.take(theirs, spread.candidates.groups)
        return replace(spread, candidates=spread.candidates._plus_rowwise(added))

    def _times(self, factor: Labelled, *, divide: bool = False) -> Extreme:
        if (factor.values < 0).any() and (factor.values > 0).any():
            raise InputError(f"{self.text} cannot be multiplied by figures of both signs.")
        spread, theirs = self._spread(factor.groups)
        candidates = spread.candidates._times_rowwise(factor.values[theirs], divide=divide)
        largest = self.largest != bool((factor.values < 0).any())
        return replace(spread, candidates=candidates, largest=largest)

    def _compared(self, sense: str, other: Linear) -> Constraint:
        spread, theirs = self._spread(other.groups)
        limit = other.take(theirs, spread.candidates.groups)
        # max <= c is said of every candidate, max >= c of at least one, and max == c is both.
        every, some = ("<=", ">=") if self.largest else (">=", "<=")
        rows = [spread.candidates._against(every, limit)] if sense != some else []
        if sense != every:
            rows.append(replace(spread.candidates._against(some, limit), starts=spread.starts))
        return Constraint("", tuple(rows))

    def _line(self, group: int) -> str:
        start, end = self.starts[group : group + 2]
        terms = [algebra(self.candidates, at) for at in range(start, min(end, start + 6))]
        more = f", ... {end - start - 6:,} more" if end - start > 6 else ""
        return f"{'max' if self.largest else 'min'}({', '.join(terms)}{more})"


@dataclass(frozen=True, eq=False, repr=False)
class Ratio(Expression):
    """One linear expression over another, such as a share."""

    groups: Groups
    text: str
    top: Linear
    bottom: Linear

    def evaluate(self, cells: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.top.evaluate(cells) / self.bottom.evaluate(cells)

    @property
    def _variables(self) -> Variables:
        return self.top.variables

    def _over(self, variables: Variables) -> Self:
        return replace(self, top=self.top._over(variables), bottom=self.bottom._over(variables))

    def _take(self, places: Ints, groups: Groups) -> Self:
        top, bottom = self.top.take(places, groups), self.bottom.take(places, groups)
        return replace(self, groups=groups, top=top, bottom=bottom)

    def _with_top(self, top: Linear) -> Ratio:
        top, bottom = top._paired(self.bottom)
        return replace(self, groups=top.groups, top=top, bottom=bottom)

    def _bottom_times(self, figures: Linear) -> Linear:
        if figures.matrix.nnz:
            raise InputError(f"{self.text} is a ratio, and combines only with numbers.")
        return self.bottom._times(Labelled(figures.groups, figures.constant, figures.precision))

    def _plus(self, other: Linear) -> Ratio:
        return self._with_top(self.top._plus(self._bottom_times(other)))

    def _times(self, factor: Labelled, *, divide: bool = False) -> Ratio:
        return self._with_top(self.top._times(factor, divide=divide))

    def _compared(self, sense: str, other: Linear) -> Constraint:
        # top / bottom <= r is top <= r * bottom only while the bottom cannot be negative.
        matrix = self.bottom.matrix
        lowest = self._variables.limits.lower[matrix.indices]
        if (
            sense != "=="
            and min(a.min(initial=0) for a in (matrix.data, lowest, self.bottom.constant)) < 0
        ):
            raise InputError(f"The divisor in {self.text} may be negative. Multiply it out.")
        return self.top._compared(sense, self._bottom_times(other))

    def _line(self, group: int) -> str:
        return f"({algebra(self.top, group)}) / ({algebra(self.bottom, group)})"


@dataclass(frozen=True, eq=False, repr=False)
class Quotient(Expression):
    """A ratio of ratios, such as a location quotient. It has values and ranges, and no algebra."""

    groups: Groups
    text: str
    top: Expression
    bottom: Expression

    def evaluate(self, cells: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.top.evaluate(cells) / self.bottom.evaluate(cells)

    @property
    def _variables(self) -> Variables:
        return self.top._variables

    def _over(self, variables: Variables) -> Self:
        return replace(self, top=self.top._over(variables), bottom=self.bottom._over(variables))

    def _take(self, places: Ints, groups: Groups) -> Self:
        top, bottom = self.top._take(places, groups), self.bottom._take(places, groups)
        return replace(self, groups=groups, top=top, bottom=bottom)

    def _times(self, factor: Labelled, *, divide: bool = False) -> Self:
        top = self.top._times(factor, divide=divide)
        groups, _, places = align(top.groups, self.groups)
        return replace(self, groups=groups, top=top, bottom=self.bottom._take(places, groups))

    def _plus(self, other: Linear) -> Expression:
        raise InputError(
            f"{self.text} is a ratio of ratios, and can only be multiplied by numbers."
        )

    def _compared(self, sense: str, other: Linear) -> Constraint:
        raise InputError(f"{self.text} is not linear. Put a number in place of one of its ratios.")

    def _line(self, group: int) -> str:
        return f"({self.top._line(group)}) / ({self.bottom._line(group)})"


def expressed_in(variables: Variables, expression: Any, what: str) -> Expression:
    """An expression over all of a model's variables, if it is one of that model's cubes."""
    if not isinstance(expression, Expression) or variables | expression._variables != variables:
        raise InputError(f"{what} an expression of the model's cube, such as cube.sum().")
    return expression._over(variables)


def _separated(below: Extreme, above: Extreme, sense: str) -> Constraint:
    """``max <= min`` holds if some t has every candidate of the one below it, and of the other
    above. That takes a row for each candidate, where pairs of them would take the square."""
    if sense == "==" or not below.largest or above.largest:
        raise InputError(
            f"{below.text} and {above.text} cannot be compared this way. Of two extremes, only a "
            "maximum can be held below a minimum, as in cube.max() <= 4 * cube.min()."
        )
    groups, _, _ = align(below.groups, above.groups)
    level = Auxiliary(f"a level between {below.text} and {above.text}", groups)
    variables = replace(below._variables, auxiliary=(*below._variables.known, level))
    columns = np.arange(variables.cell_count)[variables.cells_of(level)]
    terms = selection_matrix(columns, variables.cell_count), np.ones(groups.size)
    between = Linear(variables, groups, level.name, *terms, np.zeros(groups.size))
    under = below._over(variables)._compared("<=", between)
    return under & above._over(variables)._compared(">=", between)


def _is_constant(expression: Expression) -> bool:
    return isinstance(expression, Linear) and not expression.matrix.nnz


def _linear(expression: Expression) -> Linear:
    if not isinstance(expression, Linear):
        raise InputError(f"{expression.text} is not linear, and cannot be combined this way.")
    return expression


def _text(operand: Any) -> str:
    if isinstance(operand, Expression):
        return operand.text or "figures"
    return number(float(operand)) if is_number(operand) else "figures"


def _factor(operand: Any, weaker: str = "+-") -> str:
    """The operand's text, in parentheses if it holds an operator that binds less tightly."""
    text = _text(operand)
    return f"({text})" if any(f" {sign} " in text for sign in weaker) else text
