"""State the objective of an estimate as a program over a reconciled system."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..conflicts.elastic import Relaxation
from ..linear.arrays import (
    Floats,
    Ints,
    Matrix,
    pad_columns,
    selection_matrix,
    stacked,
    take_columns,
    with_data,
)
from ..linear.presolve import Pinned
from ..linear.propagation import Infeasible
from ..linear.system import View
from ..solving.engine import Engine
from ..solving.minimise import minimise, presolve, restricted
from ..solving.program import Entropy, Program, Squares


@dataclass(frozen=True, eq=False)
class Term:
    """One term of an objective: the squared ``distance`` of ``matrix @ cells``."""

    matrix: Matrix
    distance: Squares


@dataclass(frozen=True, eq=False)
class EstimationProblem:
    """A program, and the map from its points to all the finest cells.

    Its first columns are the cells in ``columns``, times their ``signs`` if there are any. The
    rest are auxiliary. Every other cell has its value in ``constants``.
    """

    program: Program
    pinned: Pinned
    witness: Floats | None
    columns: Ints
    constants: Floats
    signs: Floats | None = None

    def solve(self, engine: Engine) -> Floats:
        """Every finest cell at the optimum."""
        return self.cells(minimise(self.program, engine, self.witness, self.pinned).point)

    def cells(self, point: Floats) -> Floats:
        """Every finest cell, given the program's columns."""
        point = point[: len(self.columns)] if self.signs is None else point * self.signs + 0.0
        if len(point) == len(self.constants):
            return point
        cells = self.constants.copy()
        cells[self.columns] = point
        return cells

    def presolved(self) -> Program:
        """The program without the columns that have one possible value."""
        return restricted(self.program, self.pinned.polytope, self.pinned.columns)

    def in_presolved(self, matrix: Matrix) -> Matrix:
        """The coefficients of ``matrix @ cells`` on the columns of the presolved program."""
        signs = 1.0 if self.signs is None else self.signs
        places = selection_matrix(np.arange(len(self.columns)), len(self.pinned.values), signs)
        return take_columns(take_columns(matrix, self.columns) @ places, self.pinned.columns)

    def scaled(self, factor: float) -> EstimationProblem:
        """The same cross-entropy problem, with the prior times a factor."""
        assert isinstance(self.program.distance, Entropy)
        distance = Entropy(self.program.distance.centre * factor)
        return replace(self, program=replace(self.program, distance=distance))


class ObjectiveBuilder:
    """Builds programs over one system, sharing its cell form and presolve between them."""

    def __init__(self, relaxation: Relaxation, engine: Engine) -> None:
        self.system, self._witness, self._engine = relaxation.system, relaxation.witness, engine

    @cached_property
    def view(self) -> View:
        """The totals as rows over the unknown cells."""
        return self.system.cell_form()

    @cached_property
    def pinned(self) -> Pinned:
        """The view without the cells that have one possible value."""
        return presolve(self.view.polytope, self._engine, self._start)

    def squares(self, prior: Floats, *, relative: bool) -> EstimationProblem:
        """Minimise sum((x - q)^2) or, relative to the prior, sum((x - q)^2 / |q|)."""
        centre = self._of_columns(prior)
        weight = 1 / np.abs(centre) if relative else np.ones(len(centre))
        program = Program(self.view.polytope, distance=Squares(centre, weight))
        return self._problem(program, self._start)

    def sum_of(self, terms: Sequence[Term]) -> EstimationProblem:
        """Minimise a sum of terms, as a separable program that any backend takes.

        Each row of a term's D gets a column d, tied to the cells by D x - d = 0. The distance is
        that of d, and the cells have no weight.
        """
        polytope, columns = self.pinned.polytope, self.view.columns[self.pinned.columns]
        constants, zeros = self.system.lower[: self.system.cells].copy(), np.zeros(len(columns))
        constants[self.view.columns] = self.pinned.restore(zeros)
        matrix = stacked([term.matrix for term in terms], self.system.cells)
        offset, matrix = matrix @ constants, take_columns(matrix, columns)
        live = np.flatnonzero(np.diff(matrix.indptr))  # the other rows are constant
        offset, matrix, width = offset[live], matrix[live], len(columns) + len(live)
        ties = pad_columns(matrix, width) - selection_matrix(np.arange(len(columns), width), width)
        far = np.full(len(live), np.inf)
        lowered = polytope.with_bounds(
            np.append(polytope.lower, -far), np.append(polytope.upper, far)
        ).with_rows(ties, -offset, -offset)
        centre = np.concatenate([[], *(term.distance.centre for term in terms)])[live]
        weight = np.concatenate([[], *(term.distance.weight for term in terms)])[live]
        distance = Squares(np.append(zeros, centre), np.append(zeros, weight))
        start = None if self._witness is None else self._witness[columns]
        witness = None if start is None else np.append(start, matrix @ start + offset)
        whole = Pinned(lowered, np.arange(lowered.shape[0]), np.arange(width), np.zeros(width))
        program = Program(lowered, distance=distance)
        return EstimationProblem(program, whole, witness, columns, constants)

    def entropy(self, prior: Floats) -> EstimationProblem:
        """Minimise sum(x log(x/q) - x + q), with x and q both negated where q is negative."""
        polytope, centre = self.view.polytope, self._of_columns(prior)
        if centre.min(initial=1) > 0 and polytope.lower.min(initial=0) >= 0:
            return self._problem(Program(polytope, distance=Entropy(centre)), self._start)
        signs = np.sign(centre)
        ends = signs * polytope.lower, signs * polytope.upper
        lower, upper = np.minimum(*ends).clip(0), np.maximum(*ends)
        if (upper < 0).any():
            raise Infeasible
        matrix = with_data(polytope.matrix, polytope.matrix.data * signs[polytope.matrix.indices])
        flipped = replace(polytope, matrix=matrix, lower=lower, upper=upper)
        witness = None if self._start is None else signs * self._start
        if witness is not None and witness.min(initial=0) < 0:
            witness = None
        return self._problem(Program(flipped, distance=Entropy(np.abs(centre))), witness, signs)

    @cached_property
    def _start(self) -> Floats | None:
        return None if self._witness is None else self._witness[self.view.columns]

    def _of_columns(self, values: Floats) -> Floats:
        return values if len(values) == len(self.view.columns) else values[self.view.columns]

    def _problem(
        self, program: Program, witness: Floats | None, signs: Floats | None = None
    ) -> EstimationProblem:
        shared = program.polytope is self.view.polytope
        pinned = self.pinned if shared else presolve(program.polytope, self._engine, witness)
        constants = self.system.lower[: self.system.cells]
        return EstimationProblem(program, pinned, witness, self.view.columns, constants, signs)
