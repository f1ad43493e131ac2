"""Pick one point of a settled system: the nearest to a prior, by some distance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..conflicts.elastic import Relaxation
from ..linear.arrays import Floats, Ints, with_data
from ..linear.polytope import Polytope
from ..linear.presolve import Pinned
from ..linear.propagation import Infeasible
from ..linear.system import View
from ..solving.engine import Engine
from ..solving.minimise import minimise, presolve, restricted
from ..solving.program import Entropy, Program, Squares


@dataclass(frozen=True, eq=False)
class EstimationProblem:
    """A program over the cells that are left to choose, and the way from it to all the cells.

    The program's columns are the cells in ``columns`` times their ``signs``.
    """

    program: Program
    pinned: Pinned
    witness: Floats | None
    columns: Ints
    signs: Floats | None
    constants: Floats

    def solve(self, engine: Engine) -> Floats:
        """Every finest cell."""
        return self.cells(minimise(self.program, engine, self.witness, self.pinned).point)

    def cells(self, point: Floats) -> Floats:
        """Every finest cell, given the program's columns."""
        point = point if self.signs is None else point * self.signs + 0.0
        if len(point) == len(self.constants):
            return point
        cells = self.constants.copy()
        cells[self.columns] = point
        return cells

    def presolved(self) -> Program:
        """The program without the columns that have one possible value."""
        return restricted(self.program, self.pinned.polytope, self.pinned.columns)

    def scaled(self, factor: float) -> EstimationProblem:
        """The same choice under cross entropy, with the prior times a factor."""
        assert isinstance(self.program.distance, Entropy)
        distance = Entropy(self.program.distance.centre * factor)
        return replace(self, program=replace(self.program, distance=distance))


class ObjectiveBuilder:
    """States each distance over one settled system, sharing the work that they have in common."""

    def __init__(self, compromise: Relaxation, engine: Engine) -> None:
        self.system, self._witness, self._engine = compromise.system, compromise.witness, engine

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
        return self._choice(program, self.pinned, self._start, None)

    def entropy(self, prior: Floats) -> EstimationProblem:
        """Minimise sum(x log(x/q) - x + q), with x and q both negated where q is negative."""
        polytope, centre = self.view.polytope, self._of_columns(prior)
        if centre.min(initial=1) > 0 and polytope.lower.min(initial=0) >= 0:
            program = Program(polytope, distance=Entropy(centre))
            return self._choice(program, self.pinned, self._start, None)
        signs = np.sign(centre)
        ends = signs * polytope.lower, signs * polytope.upper
        lower, upper = np.minimum(*ends).clip(0), np.maximum(*ends)
        if (upper < 0).any():
            raise Infeasible
        matrix = with_data(polytope.matrix, polytope.matrix.data * signs[polytope.matrix.indices])
        flipped: Polytope = replace(polytope, matrix=matrix, lower=lower, upper=upper)
        witness = None if self._start is None else signs * self._start
        if witness is not None and witness.min(initial=0) < 0:
            witness = None
        program = Program(flipped, distance=Entropy(np.abs(centre)))
        return self._choice(program, presolve(flipped, self._engine, witness), witness, signs)

    @cached_property
    def _start(self) -> Floats | None:
        return None if self._witness is None else self._witness[self.view.columns]

    def _of_columns(self, values: Floats) -> Floats:
        return values if len(values) == len(self.view.columns) else values[self.view.columns]

    def _choice(
        self, program: Program, pinned: Pinned, witness: Floats | None, signs: Floats | None
    ) -> EstimationProblem:
        constants = self.system.lower[: self.system.cells]
        return EstimationProblem(program, pinned, witness, self.view.columns, signs, constants)
