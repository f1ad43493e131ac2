"""Fill one part of a table. This is what a worker runs."""

import io
import re
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..errors import ConflictError, ConstraintCubeError, InputError, SolverError
from ..linear.arrays import Mask
from ..modeling.cube import Cube, data_of
from ..solving.workers import CORES
from ..tables.options import ReadOptions
from ..tables.raw_table import RawTable
from ..tables.text import spelling_in
from ..tables.writing import write_parquet
from .chunks import merged
from .job import Job, count_filled, with_ranges, with_values
from .plan import labels_of, span_of
from .spill import compact, unpacked

type Components = Mapping[str, list[str]]

MOST_SPLITS = 200  # in one part: where nearly all conflicts, finding the rest is not worth the time


@dataclass(frozen=True)
class Failure:
    """Why some rows were not filled.

    Attributes:
        part: The part, or the labels within it, that failed.
        kind: ``"conflict"``, ``"input"`` or ``"solver"``, which covers a lost worker too.
        message: The error.
    """

    part: str
    kind: str
    message: str

    @classmethod
    def of(cls, part: str, error: BaseException) -> Failure:
        """The failure that an error stands for."""
        kinds = {ConflictError: "conflict", InputError: "input"}
        kind = next((name for base, name in kinds.items() if isinstance(error, base)), "solver")
        ours = isinstance(error, ConstraintCubeError)
        return cls(part, kind, str(error) if ours else f"{type(error).__name__}: {error}")


@dataclass(frozen=True)
class Task:
    """All that a worker needs besides the part's rows. It reads no file but the job's totals.

    Attributes:
        job: The whole job.
        where: Its ``where``, as the labels that pass in each column.
        column: The column whose labels tell the parts apart; None if there is only one part.
        components: The part's labels, in sets that are independent too.
        borrowed: Those of its labels that an earlier part writes.
        skeleton: A row for each label of the other dimensions. Read with the part and filtered out
            again, they give it the whole table's hierarchies.
        solve: The options of ``Model.solve``.
        bounds, adjust: Whether to add the ranges, and to move published figures.
        cores: How many cores it may use; None for all.
    """

    job: Job
    where: Mapping[str, list[str]]
    column: str | None
    components: Components
    borrowed: list[str]
    skeleton: RawTable | None
    solve: Mapping[str, Any]
    bounds: bool
    adjust: bool
    cores: int | None


def fill_part(task: Task, content: bytes, key: str) -> tuple[bytes | None, dict[str, Any]]:
    """The part as a Parquet file, or None if no row was filled, and the record that it holds."""
    table = merged(list(unpacked(content)))
    with CORES.set(task.cores), threadpool_limits(task.cores):
        results = list(_results(task, table, task.components))
    filled = [result for result in results if not isinstance(result, Failure)]
    record = {
        "key": key,
        "rows": sum(len(frame) for frame, _ in filled),
        "filled": sum(count for _, count in filled),
        "failures": [vars(result) for result in results if isinstance(result, Failure)],
    }
    if not filled:
        return None, record
    frame = pd.concat([frame for frame, _ in filled], ignore_index=True)
    write_parquet(frame, stream := io.BytesIO(), record)
    return stream.getvalue(), record


def _results(
    task: Task, table: RawTable, components: Components
) -> Iterator[tuple[pd.DataFrame, int] | Failure]:
    """Fill the components together. If that fails, bisect them to lose as few as possible."""
    options, splits = task.job.reader(where=task.where).options(table.learnt), 0
    waiting = deque([(list(components), table)])  # breadth first, in case the splits run out
    while waiting:
        names, table = waiting.popleft()
        labels = [label for name in names for label in components[name]]
        if task.column is not None:
            table = table.holding(compact(table.frame[_has(table, options, task.column, labels)]))
        try:
            yield from _filled(task, table, options, labels)
        except ConstraintCubeError as error:
            local = isinstance(error, ConflictError | SolverError)
            if local and len(names) > 1 and (splits := splits + 1) <= MOST_SPLITS:
                middle = len(names) // 2
                waiting += [(names[:middle], table), (names[middle:], table)]
            else:
                yield Failure.of(span_of(names), error)


def _filled(
    task: Task, table: RawTable, options: ReadOptions, labels: list[str]
) -> Iterator[tuple[pd.DataFrame, int]]:
    """The filled rows with these labels and how many figures were filled, unless there are none."""
    started, job, column = time.monotonic(), task.job, task.column
    where, changes = dict(options.where), {}
    passing = [_has(table, options, name, wanted) for name, wanted in where.items()]
    if not np.logical_and.reduce([np.ones(len(table.frame), dtype=bool), *passing]).any():
        return
    if column is not None and task.skeleton is not None:
        others = task.skeleton.keep(~_has(task.skeleton, options, column, labels))
        own = spelling_in(where, column) or column
        where[own] = sorted(set(labels).intersection(where.get(own, labels)))
        changes["labels"] = _lacking_labels(job, options, table, task.skeleton, column)
        table = merged([table, others]) if len(others.frame) else table
    for name, wanted in where.items():
        # A test, unlike a list, need not find each label in the part. But it never passes a blank.
        where[name] = set(wanted).__contains__
        if "" in wanted:
            where[name] = ["", *_labels(table, options, name).categories.intersection(wanted)]

    cube = job.reader(where=where, **changes).cube([table])
    solution = job.model(cube, part_of=column).solve(**task.solve)
    frame = solution.table
    if task.bounds:
        effort = {name: task.solve[name] for name in ("backend", "solver") if name in task.solve}
        if (limit := task.solve.get("time_limit")) is not None:
            effort["time_limit"] = max(0.0, limit - (time.monotonic() - started))
        frame = with_ranges(solution, **effort, progress=False)
    frame = with_values(frame, solution, adjust=task.adjust)
    if column is not None and task.borrowed:
        frame = frame[~_has(table.holding(frame), options, column, task.borrowed)]
    added = list(frame.columns[cube.frame.shape[1] :])
    count = count_filled(solution, frame)
    frame = table.holding(frame).with_source_types({})[0].frame
    yield _with_common_schema(frame, added, cube, bool(task.solve.get("reconcile"))), count


def _lacking_labels(
    job: Job, options: ReadOptions, table: RawTable, skeleton: RawTable, column: str
) -> dict[str, Any]:
    """``labels=`` for the dimensions of which the part lacks some, where their cells matter."""
    zeros = all(one.for_cube.get("absent") in (None, "zero") for one in options.each)
    if zeros and not (job.totals or job.constraints):
        return dict(options.labels)
    found = {}
    for name in (name for name in options.dims if name != column and name in skeleton.frame):
        rows = skeleton.frame[[name, *options.levels_of(name)]]
        if (own := spelling_in(options.where, name)) is not None:
            rows = rows[rows[name].isin(options.where[own])]
        if not rows[name].isin(table.frame[name].unique()).all():
            found[name] = rows.drop_duplicates() if rows.shape[1] > 1 else list(rows[name].unique())
    return {**found, **options.labels}


def _with_common_schema(
    frame: pd.DataFrame, added: list[str], cube: Cube, reconciled: bool
) -> pd.DataFrame:
    """Columns and types that do not depend on the part, so that the folder reads as one table."""
    for name in cube.measures:
        if not (unit := data_of(cube[name]).unit) or (unit % 1 and frame[name].dtype.kind in "iu"):
            frame[name] = frame[name].astype(float)
    if reconciled:  # a part has guaranteed or conditional ranges, according to its own conflicts
        columns = list(frame.columns.drop(added))
        for name in added:
            end = re.fullmatch(r"(.*?)(?:conditional_)?((?:lower|upper)_*)", name)
            columns += [end[1] + kind + end[2] for kind in ("", "conditional_")] if end else [name]
        frame = frame.reindex(columns=columns)
    return frame


def _labels(table: RawTable, options: ReadOptions, name: str) -> pd.Categorical:
    column = name if name in options.nested else table.column_named(name, "where")
    return labels_of(table, options, column)


def _has(table: RawTable, options: ReadOptions, name: str, wanted: Collection[str]) -> Mask:
    """The rows that have one of some labels in a column; an empty one stands for a blank."""
    labels, chosen = _labels(table, options, name), set(wanted)
    passing: Mask = np.array([one in chosen for one in (*labels.categories.tolist(), "")])
    return passing.take(labels.codes)
