"""The conformance suite for backends, with hand-solved programs. It needs pytest.

Run it on every installed backend, or add ``-k NAME`` for one::

    pytest --pyargs constraintcube.solving.conformance
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from ..errors import InputError
from ..linear.polytope import Polytope
from .engine import Engine, load_backend, solvers
from .program import Entropy, Kind, Program, Squares, Status, sample_program

INF = np.inf


def _able(*kinds: Kind, can: bool = True) -> pytest.MarkDecorator:
    """A decorator that runs a test for each solver and each of these kinds that it solves."""
    table: pd.DataFrame = solvers()
    cases = [
        pytest.param(row.backend, row.solver, kind, id=f"{row.backend}-{row.solver}-{kind.name}")
        for kind in kinds
        for row in table[table[kind.name.lower()] == can].itertuples()
    ]
    return pytest.mark.parametrize(("backend", "solver", "kind"), cases)


def _program(kind: Kind, rows: Any, low: Any, high: Any, upper: Any = INF) -> Program:
    """Over three columns of at least 0: the cost (1, 2, 4), or the distance from (1, 1, 1)."""
    ends = [np.array(end, dtype=float) for end in (low, high)]
    matrix, ones = csr_array(np.array(rows, dtype=float)), np.ones(3)
    polytope = Polytope(matrix, ends[0], ends[1], 0 * ones, ones * upper, np.zeros(len(rows)))
    if kind in (Kind.SQUARES, Kind.ENTROPY):
        return Program(
            polytope, None, Squares(ones, ones) if kind is Kind.SQUARES else Entropy(ones)
        )
    return Program(
        polytope, np.array([1.0, 2, 4]), None, ones > 0 if kind is Kind.INTEGER else None
    )


def _check(backend: str, solver: str, program: Program, point: Any, duals: Any = None) -> None:
    result = load_backend(backend).open(program, solver).solve()
    assert result.status is Status.OPTIMAL
    np.testing.assert_allclose(result.point, point, atol=1e-4)
    if duals is not None and program.kind is not Kind.INTEGER:
        np.testing.assert_allclose(result.duals, duals, atol=1e-4)


@_able(*Kind)
def test_an_equation_and_a_column_limit(backend: str, solver: str, kind: Kind) -> None:
    program = _program(kind, [[1, 1, 1]], [8], [8], upper=[2, INF, INF])
    dual = {Kind.SQUARES: 2, Kind.ENTROPY: np.log(3)}.get(kind, 2)
    _check(backend, solver, program, [2, 3, 3] if program.distance else [2, 6, 0], [dual])


@_able(Kind.SQUARES, Kind.ENTROPY)
def test_duals_are_positive_at_a_lower_limit_and_negative_at_an_upper(
    backend: str, solver: str, kind: Kind
) -> None:
    program = _program(kind, 2 * np.eye(3), [4, -INF, 0], [INF, 1, 9])
    duals = [0.5, -0.25, 0] if kind is Kind.SQUARES else np.log([2, 0.5, 1]) / 2
    _check(backend, solver, program, [2, 0.5, 1], duals)


@_able(*Kind)
def test_more_equations_than_columns(backend: str, solver: str, kind: Kind) -> None:
    totals = [5, 3, 7, 6]
    program = _program(kind, [[1, 1, 0], [1, 0, 1], [1, 1, 1], [0, 1, 1]], totals, totals)
    _check(backend, solver, program, [1, 4, 2])


@_able(Kind.SQUARES)
def test_a_column_with_no_weight(backend: str, solver: str, kind: Kind) -> None:
    program = _program(kind, [[1, 1, 0], [1, 0, 1]], [10, 20], [10, 20], upper=[8, INF, INF])
    distance = Squares(np.zeros(3), np.array([0.0, 1, 1]))
    _check(backend, solver, replace(program, distance=distance), [8, 2, 12], [2, 12])


@_able(Kind.INTEGER)
def test_whole_numbers_are_not_the_rounded_relaxation(
    backend: str, solver: str, kind: Kind
) -> None:
    _check(backend, solver, _program(kind, [[5, 7, 3]], [11], [11]), [1, 0, 2])


@_able(Kind.LINEAR)
def test_a_new_cost_replaces_the_old_and_stays(backend: str, solver: str, kind: Kind) -> None:
    handle = load_backend(backend).open(sample_program(kind), solver)
    for cost, point in [(None, [2, 0]), (np.array([3.0, 1]), [0, 2]), (None, [0, 2])]:
        np.testing.assert_allclose(handle.solve(cost=cost).point, point, atol=1e-5)


@_able(*Kind)
def test_a_time_limit_holds_for_one_call(backend: str, solver: str, kind: Kind) -> None:
    handle = load_backend(backend).open(sample_program(kind), solver)
    assert handle.solve(time_limit=0).status is not Status.INFEASIBLE
    assert handle.solve().status is Status.OPTIMAL


@_able(*Kind)
def test_an_infeasible_program_is_a_status_and_no_error(
    backend: str, solver: str, kind: Kind
) -> None:
    program = _program(kind, [[1, 1, 1], [1, 1, 0]], [2, 3], [2, 3])
    status = load_backend(backend).open(program, solver).solve().status
    assert status in (Status.INFEASIBLE, Status.FAILED)


@_able(Kind.LINEAR)
def test_an_unbounded_program_is_a_status_and_no_error(
    backend: str, solver: str, kind: Kind
) -> None:
    program = replace(_program(kind, [[1, -1, 1]], [2], [2]), cost=-np.ones(3))
    status = load_backend(backend).open(program, solver).solve().status
    assert status in (Status.UNBOUNDED, Status.FAILED)


@_able(Kind.LINEAR, Kind.SQUARES, Kind.ENTROPY)
@pytest.mark.parametrize("size", [1e-6, 1e9])
def test_the_magnitude_suits_small_and_large_values(
    backend: str, solver: str, kind: Kind, size: float
) -> None:
    totals = np.array([5, 3]) * size
    program = _program(kind, [[1, 1, 0], [1, 0, 1]], totals, totals)
    if program.distance is not None:
        program = replace(program, distance=replace(program.distance, centre=np.full(3, size)))
    result = Engine(backend, solver).open(program).attempt()
    share = {Kind.LINEAR: 3, Kind.SQUARES: 7 / 3, Kind.ENTROPY: 4.5 - np.sqrt(21) / 2}[kind]
    np.testing.assert_allclose(result.point / size, [share, 5 - share, 3 - share], atol=1e-4)


@_able(*Kind)
def test_an_unknown_option_is_refused(backend: str, solver: str, kind: Kind) -> None:
    with pytest.raises(InputError, match="refuses"):
        Engine(backend, solver).with_options({"no_such_option": 1}, kind)


@_able(*Kind, can=False)
def test_a_kind_that_is_not_listed_is_refused(backend: str, solver: str, kind: Kind) -> None:
    with pytest.raises(InputError, match="cannot solve"):
        Engine(backend, solver).open(sample_program(kind))
