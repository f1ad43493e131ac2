"""``fill_parts``: a large table, filled part by part into a folder of Parquet files."""

import hashlib
import inspect
import os
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import loky
import pandas as pd
from cloudpickle import dumps

from ..cube.inputs import as_names
from ..errors import InputError, check_flags, counted
from ..model import Model
from ..solving.engine import Engine
from ..solving.progress import Progress
from ..solving.workers import core_count
from ..tables.writing import SCRATCH, read_record, replacing
from .job import Job, named_files
from .part import Failure, Task, fill_part
from .plan import WHOLE, Plan, first_of_each_label
from .spill import Spilled, Survey, compact, row_hashes

type Outcome = tuple[bytes | None, dict[str, Any]]

PART_ROWS = 200_000  # enough for the learned prior, and a few hundred megabytes to solve
_SOLVE_OPTIONS = inspect.signature(Model.solve).parameters.keys() - {"self", "executor"}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True, repr=False)
class Parts:
    """What ``fill_parts`` did.

    Attributes:
        folder: Where the files are. ``pandas.read_parquet(folder)`` reads them as one table.
        column: The column whose labels tell the parts apart, or None if nothing splits the table.
        summary: For each ``part`` its ``file``, how many ``rows`` it has, how many figures were
            ``filled``, and whether it was ``reused`` from an earlier run.
        failures: The rows that are in no file, and why.
        notes: The rows that were dropped as notes.
        unplaced: The labels that a preset gives to no part. Their rows are in no file.
    """

    folder: Path
    column: str | None
    summary: pd.DataFrame
    failures: tuple[Failure, ...]
    notes: tuple[str, ...]
    unplaced: tuple[str, ...]

    def __repr__(self) -> str:
        summary, written = self.summary, self.summary["file"].notna().sum()
        reused = f", {summary['reused'].sum():,} from an earlier run" * bool(
            summary["reused"].any()
        )
        failed = f"; {counted(len(self.failures), 'failure')}" * bool(self.failures)
        return (
            f"{counted(summary['filled'].sum(), 'figure')} filled in "
            f"{counted(summary['rows'].sum(), 'row')}: {counted(written, 'file')} in "
            f"{self.folder}{reused}{failed}"
        )


def fill_parts(
    source: Any,
    folder: str | os.PathLike[str],
    dims: Sequence[str] | str | None = None,
    measure: Sequence[str] | str | None = None,
    *,
    totals: Sequence[Any] = (),
    totals_column: str | None = None,
    constraints: Sequence[str | Mapping[str, Any]] = (),
    solve: Mapping[str, Any] | None = None,
    bounds: bool = True,
    adjust: bool = False,
    part_rows: int = PART_ROWS,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Parts:
    """Fill a table of any size, writing each independent part as it is finished.

    The table is never in memory whole. A second call skips the parts whose rows and options are
    unchanged, and a part that fails costs no other.

    Args:
        source, dims, measure, **options: As for ``read_cube``, with its ``preset``.
        folder: Where to write a Parquet file for each part. It may hold no other files.
        totals, totals_column: Files of further totals, and their column if it is not the measure's.
        constraints: Each as text, such as ``"revenue - cost == margin"``, or as a dict with that
            text as ``rule`` beside options of ``Model.add``.
        solve: The options of ``Model.solve``. Its ``time_limit`` is for each part with its ranges.
        bounds: Whether to write the guaranteed ranges beside the estimates.
        adjust: Whether to move published figures too, as ``Solution.adjusted`` does.
        part_rows: Independent sets of rows are packed into parts of about this size.
        workers: How many parts to fill at once; by default, one for each core or Dask thread.
        executor: A Dask client or a ``concurrent.futures.Executor``, in place of local processes.
        progress: Whether to show a bar; by default, on a terminal.

    Returns:
        A summary. Check its ``failures``: a conflict in a part does not raise.

    Raises:
        InputError: The table cannot be read, or the folder holds other files.

    Example:
        >>> import tempfile
        >>> table = pd.DataFrame({"state": ["DE"] * 3 + ["MD"] * 3, "sex": ["F", "M", "All"] * 2,
        ...                       "jobs": [4, None, 9, None, 7, 13]})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     done = fill_parts(table, folder, ["state", "sex"], "jobs",
        ...                       total_labels={"sex": "All"}, part_rows=3, workers=1)
        ...     pd.read_parquet(folder).query("imputed")["jobs"].tolist()
        [5.0, 6.0]
        >>> done.summary["file"].tolist()
        ['DE.parquet', 'MD.parquet']
    """
    check_flags(bounds=bounds, adjust=adjust)
    for name, count in ("part_rows", part_rows), ("workers", 1 if workers is None else workers):
        if not pd.api.types.is_integer(count) or count < 1:
            raise InputError(f"{name} must be a whole number from 1 up, not {count!r}.")
    solve, folder = dict(solve or {}), Path(folder)
    if unknown := solve.keys() - _SOLVE_OPTIONS:
        raise InputError(f"solve takes the options of Model.solve, not {min(unknown)!r}.")
    if workers is None:
        workers = sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else None
    engine = Engine.of(solve.get("backend", "auto"), None, executor, solve.get("time_limit"))
    options |= {"dims": dims, "measure": measure}
    job = Job(options, as_names(totals), as_names(constraints), totals_column)
    job = job.reading(solve.get("prior"))
    list(job.rules())

    for path in source if isinstance(source, list | tuple) else [source]:
        if isinstance(path, str | os.PathLike) and Path(path).resolve().is_relative_to(
            folder.resolve()
        ):
            raise InputError(f"The parts in {folder} would be written over the input {path}.")

    with _scratch_in(folder) as scratch:
        with Progress(0, progress, "Reading") as bar:
            survey = Survey.of(job, source, scratch, bar)
            plan = survey.plan(job, part_rows)
            periods = as_names(solve.get("along", plan.column))
            if solve.get("method") == "denton" and plan.column in periods:
                plan = WHOLE  # the objective links periods that no constraint does
            spilled = survey.split(job, plan)
        template = Task(
            job, survey.passing(job), plan.column, {}, [], None, solve, bounds, adjust, None
        )
        tasks = dict(_tasks(template, survey, plan))
        run = _Run(folder, tasks, spilled, _fingerprint(template, survey))
        run.finish(workers or core_count(), engine.executor, progress)
    planned = {label for part in plan.parts.values() for one in part.values() for label in one}
    counts = survey.rows.get(plan.column or "", pd.Series(dtype=int))
    unplaced = tuple(label for label in counts.index[counts > 0] if label not in planned)
    return Parts(folder, plan.column, *run.report(), survey.skeleton.notes, unplaced)


def _tasks(template: Task, survey: Survey, plan: Plan) -> Iterator[tuple[str, Task]]:
    job, skeleton = template.job, None
    reader = job.reader()
    options = reader.options(survey.skeleton.learnt)
    if plan.column is not None and reader.preset.parts is None:
        others = [n for n in (*options.dims, *reader.preset.optional_dims) if n != plan.column]
        skeleton = first_of_each_label(survey.skeleton, options, others)
        skeleton = skeleton.holding(compact(skeleton.frame.copy()))
    cores = 1 if len(plan.parts) > 1 else None
    seen: set[str] = set()
    for name, components in plan.parts.items():
        labels = {label for one in components.values() for label in one}
        own: dict[str, Any] = {"components": components, "borrowed": sorted(labels & seen)}
        yield name, replace(template, skeleton=skeleton, cores=cores, **own)
        seen |= labels


class _Run:
    """The parts of one job, and the record of each that is finished."""

    def __init__(
        self, folder: Path, tasks: dict[str, Task], spilled: dict[str, Spilled], common: str
    ) -> None:
        self.tasks, self.spilled = tasks, spilled
        self.paths = dict(zip(tasks, _file_names(folder, list(tasks)), strict=True))
        self.keys = {
            name: _hashed(
                [common, repr((task.components, task.borrowed, spilled[name].digest.digest()))]
            )
            for name, task in tasks.items()
        }
        earlier = {path: read_record(path) or {} for path in folder.glob("*.parquet")}
        self.records = {
            name: record
            for name, path in self.paths.items()
            if (record := earlier.get(path, {})).get("key") == self.keys[name]
            and all(failure["kind"] == "conflict" for failure in record["failures"])
        }
        self.reused = set(self.records)
        self.stale = earlier.keys() - {self.paths[name] for name in self.reused}

    def finish(self, workers: int, executor: Any, progress: bool | None) -> None:
        """Fill the parts that are not done, the largest first so that none is left for last."""
        waiting = sorted(self.tasks.keys() - self.reused, key=lambda n: (-self.spilled[n].rows, n))
        rows = sum(self.spilled[name].rows for name in waiting)
        workers = max(1, min(workers, len(waiting)))
        with Progress(rows, progress, "Parts") as bar, _caller(workers, executor) as call:
            bar.advance(0)
            for name, (content, record) in call(self._arguments, waiting):
                self.records[name] = record
                if content is not None:
                    self._remove_stale()
                    with replacing(self.paths[name]) as scratch:
                        scratch.write_bytes(content)
                bar.advance(self.spilled[name].rows)
        if any(record["rows"] for record in self.records.values()):
            self._remove_stale()

    def report(self) -> tuple[pd.DataFrame, tuple[Failure, ...]]:
        """``Parts.summary`` and ``Parts.failures``."""
        records = [(name, self.records[name]) for name in self.tasks]
        rows = [
            (n, self.paths[n].name if r["rows"] else None, r["rows"], r["filled"], n in self.reused)
            for n, r in records
        ]
        failures = tuple(Failure(**one) for _, record in records for one in record["failures"])
        return pd.DataFrame(rows, columns=["part", "file", "rows", "filled", "reused"]), failures

    def _arguments(self, name: str) -> tuple[Task, bytes, str]:
        return self.tasks[name], self.spilled[name].path.read_bytes(), self.keys[name]

    def _remove_stale(self) -> None:
        """Results of other input or options go only once there is one to take their place."""
        while self.stale:
            self.stale.pop().unlink(missing_ok=True)


@contextmanager
def _caller(workers: int, executor: Any) -> Iterator[Any]:
    """A function that runs ``fill_part`` for some names, and yields the outcomes as they come.

    Each thread feeds one worker, so only that many parts are in memory. Each local worker is a
    pool of its own, since a pool that loses one process fails all that it is running.
    """
    local, pools = threading.local(), []

    def outcome(name: str, arguments: Callable[[str], tuple[Any, ...]]) -> tuple[str, Outcome]:
        try:
            if executor is None and workers == 1:
                return name, fill_part(*arguments(name))
            if executor is None and getattr(local, "pool", None) is None:
                local.pool = loky.ProcessPoolExecutor(
                    1, initializer=_follow_parent, env=_ONE_THREAD
                )
                pools.append(local.pool)
            return name, (executor or local.pool).submit(fill_part, *arguments(name)).result()
        except Exception as error:  # whatever became of one part, the others go on
            local.pool = None
            return name, (
                None,
                {"rows": 0, "filled": 0, "failures": [vars(Failure.of(name, error))]},
            )

    def call(arguments: Any, names: list[str]) -> Iterator[tuple[str, Outcome]]:
        if executor is None and workers == 1:
            return (outcome(name, arguments) for name in names)
        futures = as_completed([feeders.submit(outcome, name, arguments) for name in names])
        return (future.result() for future in futures)

    feeders = ThreadPoolExecutor(workers)
    try:
        yield call
    finally:
        feeders.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _follow_parent() -> None:
    """End a worker when its parent is killed, and leave Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """A scratch folder beside the results. Those that a killed run left are removed."""
    try:
        folder.mkdir(exist_ok=True)
        for path in sorted(folder.iterdir()):
            if path.name.startswith(SCRATCH):
                shutil.rmtree(path)
            elif not path.name.startswith((".", "_")) and read_record(path) is None:
                raise InputError(
                    f"{folder} holds {path.name}, which is no part of a filled table. "
                    "Name a folder that is new or empty."
                )
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror or error}.") from error


def _file_names(folder: Path, names: list[str]) -> Iterator[Path]:
    """Names that any file system tells apart, and that no reader of Parquet passes over."""
    taken: set[str] = set()
    for name in names:
        stem = re.sub(r"[^0-9A-Za-z]+", "-", name).strip("-")[:80] or "part"
        stem = stem if stem.lower() not in taken else f"{stem}_{len(taken)}"
        taken.add(stem.lower())
        yield folder / f"{stem}.parquet"


def _fingerprint(task: Task, survey: Survey) -> str:
    """A hash of what every part depends on besides its own rows."""
    job, reader, skeleton = task.job, task.job.reader(), survey.skeleton
    files = [path.read_bytes() for path in named_files({**job.options, "totals": job.totals})]
    # Other parts' labels matter where they lend this one their hierarchies.
    labels = {n: repr(list(rows.index)) for n, rows in survey.rows.items() if n != task.column}
    options = {**job.options, "where": task.where}
    columns = [(name, str(dtype)) for name, dtype in skeleton.frame.dtypes.items()]
    stated = [
        options,
        job.totals,
        job.totals_column,
        job.constraints,
        task.solve,
        task.bounds,
        task.adjust,
    ]
    shared = [columns, skeleton.learnt, None if reader.preset.parts else labels]
    return _hashed([version("constraintcube"), stated, files, shared])


def _hashed(value: Any) -> str:
    """A hash of nested options, whatever the order of their keys."""
    if isinstance(value, Mapping):
        content = repr(sorted(_hashed(pair) for pair in value.items())).encode()
    elif isinstance(value, list | tuple):
        content = repr([_hashed(inner) for inner in value]).encode()
    elif isinstance(value, pd.DataFrame | pd.Series):
        content = row_hashes(value.reset_index()).tobytes()
    elif isinstance(value, str | Path):
        content = repr(str(value)).encode()
    else:
        content = dumps(value)
    return hashlib.sha256(content).hexdigest()
