"""The model of one column: steps that are tried in turn until one knows the row's key.

Exact dependencies come first, each on its own. Each later step has a leading dependency, and
helpers weighted for the rows that get that far. The last step is the column's own distribution.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
from threadpoolctl import ThreadpoolController

from .counting import Dependency, Examples, at_most
from .encoding import HOLE, Column, Rows
from .forecast import Forecast
from .search import informative, search
from .step import Step, best_step
from .table import Table

SINGLES_IN_POOL = 24
VIEWS_PER_COLUMN = 3
SETS_IN_POOL = 16
LED_STEPS = 3  # steps with helpers, before the one that takes whatever keys a row has left
REAL_ROWS = 5_000  # enough to fit a few dozen weights
REHEARSED_ROWS = 600
REAL_ROWS_TO_HALVE_REHEARSAL = 8

_thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@dataclass(frozen=True)
class Record:
    """How a step did on the examples, each left out in turn. NaN where none got that far."""

    share: float  # of the examples, that end at this step
    accuracy: float  # of the likeliest class
    drawn_accuracy: float  # of a class drawn at random


class Chain:
    """Learns one column from the others."""

    def __init__(self, target: Column, columns: Sequence[Column], max_size: int) -> None:
        examples = Examples.of(target, columns)
        self.prior, self.labels = examples.prior, examples.labels
        found = search(examples, max_size) if len(self.prior) > 1 else []
        tables = [Table(each, examples) for each in _pool(informative(found, examples))]
        untested = [] if tables else list(islice(_untested(found, target, examples), LED_STEPS))
        # The products are small, so BLAS threads gain nothing, and stall where a core is busy.
        with _thread_pools().limit(limits=1, user_api="blas"):
            links = list(_fit_steps(tables or untested, examples, on_trust=not tables))
        self.steps = [step for step, _ in links]
        self.records = [record for _, record in links]
        self.columns = _columns_of(table for step in self.steps for table in step.tables)

    def forecast(self, rows: Rows) -> Forecast:
        parts, places = [], []
        waiting = np.arange(rows.count)
        for step in self.steps:
            left = np.ones(len(waiting), dtype=bool)
            for answering, covered in step.split(rows.take(waiting)):
                parts.append(answering.forecast_many(rows.take(waiting[covered]), self.prior))
                places.append(waiting[covered])
                left &= ~covered
            waiting = waiting[left]
            if not len(waiting):
                break
        return Forecast.join(parts).take(np.argsort(np.concatenate(places), stable=True))


def _pool(dependencies: Sequence[Dependency]) -> list[Dependency]:
    """The dependencies worth a table, from the largest gain down."""
    singles: list[Dependency] = []
    sets: list[Dependency] = []
    for each in sorted(dependencies, key=lambda each: -each.gain):
        if len(each.views) > 1:
            sets.append(each)
        elif each.exact or sum(one.names == each.names for one in singles) < VIEWS_PER_COLUMN:
            singles.append(each)
    # Every column has a place before any has a second.
    firsts = {each.names: each for each in reversed(singles)}
    singles.sort(key=lambda each: not each.exact and firsts[each.names] is not each)
    return sorted(singles[:SINGLES_IN_POOL] + sets[:SETS_IN_POOL], key=lambda each: -each.gain)


def _untested(found: Sequence[Dependency], target: Column, examples: Examples) -> Iterator[Table]:
    """A last resort: columns that no example contradicts, and that tie the holes to examples.

    A look-up table, or two rows for each customer with the value on one of them, cannot be checked
    by leaving rows out. An ID cannot be checked either, but it ties no hole to anything.
    """
    holes = np.flatnonzero(target.codes == HOLE)
    for each in sorted(found, key=lambda each: -each.coverage):
        if each.consistent and not each.binned:
            table = Table(each, examples)
            tied = table.covers(Rows.fitted(_columns_of([table]), holes), counted=False)
            if 2 * tied.sum() >= len(holes):
                yield table


def _fit_steps(
    tables: list[Table], examples: Examples, *, on_trust: bool
) -> Iterator[tuple[Step, Record]]:
    """Fit each step to the examples that the steps before it do not cover.

    There may be none, and yet a later frame may have holes where this one has not. So a sample of
    the examples is rehearsed too: each step that covers one blanks a column of its key.
    """
    total = examples.rows.count
    used = {column: examples.rows.codes[column] for column in _columns_of(tables)}
    waiting = replace(examples, rows=Rows(used, total))
    rehearsal = waiting.take(at_most(REHEARSED_ROWS, total))
    blanked = np.zeros(rehearsal.rows.count, dtype=bool)
    led = 0
    while True:
        real = waiting.take(at_most(REAL_ROWS, waiting.rows.count))
        rehearsed = rehearsal.take(np.flatnonzero(blanked))
        # Rows that really get this far are unlike the others (rare keys go with rare classes), so
        # the rehearsed ones count for less as real ones appear.
        discount = 1 / (1 + real.rows.count / REAL_ROWS_TO_HALVE_REHEARSAL)
        importance = np.repeat([1, discount], [real.rows.count, rehearsed.rows.count])
        if on_trust:
            step = Step.plain(*tables[:1])
        else:
            step = best_step(tables, real.join(rehearsed), importance, with_lead=led < LED_STEPS)
        covered = step.covers(waiting.rows, counted=True)
        yield step, _record(step, real, covered.sum() / total)
        if not step.tables:
            return
        waiting = waiting.take(np.flatnonzero(~covered))
        lead = step.tables[0]
        tables = [table for table in tables if table is not lead] if led < LED_STEPS else []
        led += not step.exact
        caught = np.flatnonzero(lead.covers(rehearsal.rows, counted=True))
        blanked[caught] = True
        for place, view in enumerate(views := lead.dependency.views):
            rehearsal.rows.codes[view.column][caught[place :: len(views)]] = HOLE


def _record(step: Step, examples: Examples, share: float) -> Record:
    examples = examples.take(np.flatnonzero(step.covers(examples.rows, counted=True)))
    if not examples.rows.count:
        return Record(0, np.nan, np.nan)
    forecast = step.forecast(examples.rows, examples.prior, examples.classes)
    accuracy = float(np.mean(forecast.likeliest() == examples.classes))
    drawn = accuracy if step.exact else float(forecast.probability_of(examples.classes).mean())
    return Record(float(share), accuracy, drawn)


def _columns_of(tables: Iterable[Table]) -> list[Column]:
    return list(dict.fromkeys(view.column for table in tables for view in table.dependency.views))
