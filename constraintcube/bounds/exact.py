"""Weighted sums of figures in exact arithmetic: what proofs and conflicts are made of."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..cube.labels import number
from ..display.algebra import with_limits
from ..linear.arrays import Floats, Ints, Mask, Matrix, mask_of
from ..linear.exactness import fractional
from ..modeling.problem import Problem

SHOWN = 12  # lines of a sum that are printed


@dataclass(frozen=True)
class Term:
    """A figure in a sum. ``value`` is whichever of its limits the sum relies on.

    ``kind`` is ``"constraint"`` (added to the model), ``"subtotal"`` or ``"known"`` (printed in
    the table), ``"limit"`` (of a hidden figure), ``"prior"`` (a zero there) or ``"constant"``.
    ``name`` is the constraint's, or the measure's.
    """

    kind: str
    name: str
    labels: str
    factor: Fraction
    value: float
    lower: float
    upper: float
    figure: int

    @property
    def amount(self) -> Fraction:
        """What the term adds to the sum."""
        return self.factor * Fraction(self.value)

    @property
    def title(self) -> str:
        """The figure by name and labels."""
        name = f"({self.name})" if " " in self.name and self.kind == "constraint" else self.name
        return f"{name}[{self.labels}]" if self.labels else name

    def __str__(self) -> str:
        if self.kind == "constant":
            return self.name
        if self.kind == "prior":
            return f"{self.title} = 0, because its prior is zero"
        low = self.lower if self.value == self.lower else -np.inf
        high = self.upper if self.value == self.upper else np.inf
        return with_limits(self.title, low, high)


def exact(value: float) -> Fraction:
    """A coefficient as it was written: 0.3 is three tenths."""
    return Fraction(int(value)) if value.is_integer() else Fraction(repr(value))


def combine(matrix: Matrix, multipliers: Mapping[int, Fraction]) -> dict[int, Fraction]:
    """The sum of some rows, each times its multiplier, without the columns that cancel."""
    common = math.lcm(*(multiplier.denominator for multiplier in multipliers.values()))
    whole = [int(multiplier * common) for multiplier in multipliers.values()]
    rows = matrix[np.fromiter(multipliers, int)]
    largest = int(np.abs(rows.data).max(initial=0))
    if not fractional(rows.data).any() and sum(map(abs, whole)) * largest < 2**53:
        sums = rows.T @ np.array(whole, dtype=float)  # whole numbers add up exactly
        return {at: Fraction(int(sums[at]), common) for at in np.flatnonzero(sums).tolist()}
    total: dict[int, Fraction] = defaultdict(Fraction)
    for row, multiplier in multipliers.items():
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        columns, values = matrix.indices[span].tolist(), matrix.data[span].tolist()
        for column, value in zip(columns, values, strict=True):
            total[column] += multiplier * exact(value)
    return {column: factor for column, factor in total.items() if factor}


def least_terms(problem: Problem, factors: Mapping[int, Fraction]) -> list[Term]:
    """The terms of sum(factor * figure), each at the limit that makes the sum least."""
    system = problem.system
    figures: Ints = np.array(sorted(factors, key=lambda f: (f < system.cells, f)), dtype=int)
    kinds = np.select(
        [
            figures >= problem.variables.count,
            mask_of(list(problem.zeroed), system.count)[figures] if len(problem.zeroed) else False,
            ~problem.printed[figures],
            figures >= system.cells,
        ],
        ["constraint", "prior", "limit", "subtotal"],
        "known",
    )
    offsets = problem.offsets[figures]
    ends = (system.lower[figures] + offsets).tolist(), (system.upper[figures] + offsets).tolist()
    rows = zip(figures.tolist(), kinds.tolist(), *problem.names(figures), *ends, strict=True)
    terms = [
        Term(kind, name, labels, factors[at], low if factors[at] > 0 else high, low, high, at)
        for at, kind, name, labels, low, high in rows
    ]
    for term, offset in zip(list(terms), offsets.tolist(), strict=True):
        if offset or problem.stored[term.figure]:
            terms += offset_terms(term.title, -term.factor, offset, problem.stored[term.figure])
    return terms


def offset_terms(title: str, factor: Fraction, offset: float, stored: float) -> list[Term]:
    """The constant of an expression: the known cells that a database added up, and the rest."""
    parts = {"the other known cells of": stored, "the constant in": offset - stored}
    return [constant_term(f"{what} {title}", factor, float(x)) for what, x in parts.items() if x]


def constant_term(name: str, factor: Fraction, value: float) -> Term:
    """A number that was written into an expression."""
    return Term("constant", name, "", factor, value, value, value, -1)


def sum_lines(terms: Sequence[Term], *, signed: bool) -> list[str]:
    """A sum that can be checked by hand. Cells past the first few are added up in one line."""

    def amount(value: Fraction, sign: Fraction) -> str:
        if not signed:
            return number(float(value if sign > 0 else -value))
        return f"{'-' if (value or sign) < 0 else '+'} {number(abs(float(value)))}"

    def line(term: Term) -> tuple[str, str]:
        times = "" if abs(term.factor) == 1 else f"{_ratio(abs(term.factor))} x "
        return amount(term.amount, term.factor), f"{times}{term}"

    lines: list[tuple[str, str]] = []
    for kinds, plural in (
        (("constraint", "subtotal"), "totals"),
        (("known", "constant"), "known cells"),
        (("prior",), "cells whose prior is zero"),
        (("limit",), "hidden figures at their limits"),
    ):
        chosen = [term for term in terms if term.kind in kinds]
        room = SHOWN if plural == "totals" else SHOWN // 3
        rest = chosen[room - 1 :] if len(chosen) > room else []
        lines += map(line, chosen[: len(chosen) - len(rest)])
        if rest:
            total = sum((term.amount for term in rest), Fraction())
            lines.append((amount(total, rest[0].factor), f"{len(rest):,} more {plural}"))
    parts = [left.partition(".") for left, _ in lines]
    before = max((len(whole) for whole, _, _ in parts), default=0)
    after = max((len(point + rest) for _, point, rest in parts), default=0)
    return [
        f"{whole:>{before}}{point + rest:<{after}}  {right}"
        for (whole, point, rest), (_, right) in zip(parts, lines, strict=True)
    ]


def _ratio(factor: Fraction) -> str:
    return str(factor) if factor.denominator < 100 else number(float(factor))


# Turn a solver's multipliers into exact fractions.


type Sparse = dict[int, Fraction]


def exact_multipliers(
    matrix: Matrix, rough: Floats, target: Mapping[int, Fraction], cancelled: Mask
) -> Sparse:
    """Multipliers y near ``rough`` for which ``matrix.T @ y`` equals ``target`` exactly in the
    ``cancelled`` columns. Simple fractions nearly always do; elimination corrects the rest."""
    rows = np.flatnonzero(np.abs(rough) > 1e-9 * np.abs(rough).max(initial=0)).tolist()
    guess = {row: Fraction(rough[row]).limit_denominator(10**6) for row in rows}
    reached = combine(matrix, guess)
    missed = {
        column: gap
        for column in {*reached, *target}
        if cancelled[column] and (gap := target.get(column, 0) - reached.get(column, Fraction()))
    }
    if not missed:
        return guess
    by_column = matrix[rows].T.tocsr()
    pivots: list[tuple[int, Sparse, Fraction]] = []
    for column in np.flatnonzero(cancelled & (np.diff(by_column.indptr) > 0)).tolist():
        span = slice(by_column.indptr[column], by_column.indptr[column + 1])
        pairs = zip(by_column.indices[span].tolist(), by_column.data[span].tolist(), strict=True)
        equation = {rows[at]: exact(value) for at, value in pairs}
        wanted = missed.get(column, Fraction())
        for pivot, earlier, value in pivots:
            if factor := equation.pop(pivot, None):
                wanted -= factor * value
                for row, entry in earlier.items():
                    equation[row] = equation.get(row, 0) - factor * entry
        if equation := {row: entry for row, entry in equation.items() if entry}:
            pivot, lead = equation.popitem()
            pivots.append((pivot, {r: e / lead for r, e in equation.items()}, wanted / lead))
    change: Sparse = {}
    for pivot, equation, value in reversed(pivots):
        change[pivot] = value - sum(entry * change.get(row, 0) for row, entry in equation.items())
    return {row: guess[row] + change.get(row, 0) for row in rows}
