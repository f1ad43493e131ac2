"""The model of one column: steps that are tried in turn until one knows the row's key.

Exact dependencies come first, each on its own. Each later step has a leading dependency, and
helpers weighted for the rows that get that far. The last step is the column's own distribution.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from ..linear.arrays import Ints, Mask
from ..linear.keys import group_ids
from . import pooling
from .counts import ContingencyTable, Dependency, Examples, at_most
from .encoding import HOLE, Column, Floats, Rows
from .pooling import ClassProbabilities, LogTerms
from .search import informative, search

SINGLES_IN_POOL = 24
BINNINGS_PER_COLUMN = 3
SETS_IN_POOL = 16
LED_STEPS = 3  # steps with helpers, before the one that takes whatever keys a row has left
REAL_ROWS = 5_000  # enough to fit a few dozen weights
MASKED_ROWS = 600
REAL_ROWS_TO_HALVE_MASKED = 8
# Where so many examples of a key agree, helpers could put right one row in as many at best.
UNANIMOUS_ROWS = 100
CHUNK_ROWS = 8_192  # bounds the memory that a prediction needs beyond its result

_thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@dataclass(frozen=True)
class StepScore:
    """How a step did on the examples, each left out in turn. NaN where none got that far."""

    share: float  # of the examples, that end at this step
    accuracy: float  # of the likeliest class
    drawn_accuracy: float  # of a class drawn at random


class BackoffModel:
    """Learns one column from the others."""

    def __init__(self, target: Column, columns: Sequence[Column], max_size: int) -> None:
        examples = Examples.of(target, columns)
        self.prior, self.labels = examples.prior, examples.labels
        found = search(examples, max_size) if len(self.prior) > 1 else []
        tables = [ContingencyTable(each, examples) for each in _pool(informative(found, examples))]
        untested = [] if tables else list(islice(_untested(found, target, examples), LED_STEPS))
        # The products are small, so BLAS threads gain nothing, and stall where a core is busy.
        with _thread_pools().limit(limits=1, user_api="blas"):
            links = list(_fit_steps(tables or untested, examples, untested=not tables))
        self.steps = [step for step, _ in links]
        self.scores = [score for _, score in links]
        self._commonest = examples.among_others[0]
        self.columns = _columns_of(table for step in self.steps for table in step.tables)

    def predict(self, frame: pd.DataFrame, positions: Ints) -> ClassProbabilities:
        """Predict some rows of a frame that has the fitted columns."""
        codes = {each: each.encode(frame[each.name].take(positions)) for each in self.columns}
        rows = Rows(codes, len(positions))
        parts, places = [], []
        waiting = np.arange(rows.count)
        for step in self.steps:
            left = np.ones(len(waiting), dtype=bool)
            for answering, covered in step.split(rows.take(waiting)):
                parts.append(answering.predict_distinct(rows.take(waiting[covered]), self.prior))
                if not answering.tables:
                    parts[-1].confidence[:] = self._commonest
                places.append(waiting[covered])
                left &= ~covered
            waiting = waiting[left]
            if not len(waiting):
                break
        return ClassProbabilities.join(parts).take(np.argsort(np.concatenate(places), stable=True))


def _pool(dependencies: Sequence[Dependency]) -> list[Dependency]:
    """The dependencies worth a table, from the largest gain down."""
    singles: list[Dependency] = []
    sets: list[Dependency] = []
    for each in sorted(dependencies, key=lambda each: -each.gain):
        if len(each.binnings) > 1:
            sets.append(each)
        elif each.exact or sum(one.names == each.names for one in singles) < BINNINGS_PER_COLUMN:
            singles.append(each)
    # Every column has a place before any has a second.
    firsts = {each.names: each for each in reversed(singles)}
    singles.sort(key=lambda each: not each.exact and firsts[each.names] is not each)
    return sorted(singles[:SINGLES_IN_POOL] + sets[:SETS_IN_POOL], key=lambda each: -each.gain)


def _untested(
    found: Sequence[Dependency], target: Column, examples: Examples
) -> Iterator[ContingencyTable]:
    """A last resort: columns that no example contradicts, and that tie the holes to examples.

    A look-up table, or two rows for each customer with the value on one of them, cannot be checked
    by leaving rows out. An ID cannot be checked either, but it ties no hole to anything.
    """
    holes = np.flatnonzero(target.codes == HOLE)
    for each in sorted(found, key=lambda each: -each.coverage):
        if each.consistent and not each.binned:
            table = ContingencyTable(each, examples)
            tied = table.covers(Rows.fitted(_columns_of([table]), holes), counted=False)
            if 2 * tied.sum() >= len(holes):
                yield table


def _fit_steps(
    tables: list[ContingencyTable], examples: Examples, *, untested: bool
) -> Iterator[tuple[Step, StepScore]]:
    """Fit each step to the examples that the steps before it do not cover.

    There may be none, and yet a later frame may have holes where this one has not. So a sample of
    the examples is masked too: each step that covers one blanks a column of its key.
    """
    total = examples.rows.count
    used = {column: examples.rows.codes[column] for column in _columns_of(tables)}
    waiting = replace(examples, rows=Rows(used, total))
    sample = waiting.take(at_most(MASKED_ROWS, total))
    blanked = np.zeros(sample.rows.count, dtype=bool)
    led = 0
    while True:
        real = waiting.take(at_most(REAL_ROWS, waiting.rows.count))
        masked = sample.take(np.flatnonzero(blanked))
        # Rows that really get this far are unlike the others (rare keys go with rare classes), so
        # the masked ones count for less as real ones appear.
        discount = 1 / (1 + real.rows.count / REAL_ROWS_TO_HALVE_MASKED)
        importance = np.repeat([1, discount], [real.rows.count, masked.rows.count])
        if untested:
            step = Step.plain(*tables[:1])
        else:
            step = best_step(tables, real.join(masked), importance, with_lead=led < LED_STEPS)
        covered = step.covers(waiting.rows, counted=True)
        yield step, _score(step, real, examples.among_others, covered.sum() / total)
        if not step.tables:
            return
        waiting = waiting.take(np.flatnonzero(~covered))
        lead = step.tables[0]
        tables = [table for table in tables if table is not lead] if led < LED_STEPS else []
        led += not step.exact
        caught = np.flatnonzero(lead.covers(sample.rows, counted=True))
        blanked[caught] = True
        for place, binning in enumerate(binnings := lead.dependency.binnings):
            sample.rows.codes[binning.column][caught[place :: len(binnings)]] = HOLE


def _score(step: Step, examples: Examples, among_others: Floats, share: float) -> StepScore:
    examples = examples.take(np.flatnonzero(step.covers(examples.rows, counted=True)))
    if not examples.rows.count:
        return StepScore(0, np.nan, np.nan)
    predicted = step.predict(examples.rows, examples.prior, examples.classes)
    drawn = predicted.probability_of(examples.classes)
    # With only the distribution to go by, a class is as likely as it is among the other rows.
    scale = 1 if step.tables else (among_others / examples.prior)[examples.classes]
    accuracy = float(np.mean((predicted.likeliest() == examples.classes) * scale))
    return StepScore(float(share), accuracy, accuracy if step.exact else np.mean(drawn * scale))


def _columns_of(tables: Iterable[ContingencyTable]) -> list[Column]:
    return list(dict.fromkeys(b.column for table in tables for b in table.dependency.binnings))


@dataclass(frozen=True)
class Step:
    """Answers for the rows that any of its first ``leads`` tables covers; with none, for all."""

    tables: tuple[ContingencyTable, ...]
    weights: Floats  # of the column's own distribution, then of each table
    leads: int
    calibration: Floats | None = None

    @classmethod
    def plain(cls, *table: ContingencyTable) -> Step:
        """One table as it stands, or with none, the column's own distribution."""
        return cls(table, np.ones(1 + len(table)), len(table))

    @property
    def exact(self) -> bool:
        return len(self.tables) == 1 and self.tables[0].dependency.exact

    def covers(self, rows: Rows, *, counted: bool) -> Mask:
        covered = np.full(rows.count, not self.tables)
        for table in self.tables[: self.leads]:
            covered |= table.covers(rows, counted=counted)
        return covered

    def split(self, rows: Rows) -> list[tuple[Step, Mask]]:
        """The covered rows, shared between the lead alone, where that is enough, and this step."""
        covered = self.covers(rows, counted=False)
        if len(self.tables) < 2:
            return [(self, covered)]
        unanimous = self.tables[0].unanimous(rows, UNANIMOUS_ROWS)
        return [(Step.plain(self.tables[0]), unanimous), (self, covered & ~unanimous)]

    def predict(self, rows: Rows, prior: Floats, own: Ints | None = None) -> ClassProbabilities:
        """Predict covered rows. Rows that the tables counted pass their ``own`` class."""
        logs = LogTerms.gather(self.tables, rows, prior, own)
        probabilities = np.exp(
            pooling.log_probabilities(logs.terms, self.weights), dtype=np.float64
        )
        probabilities /= probabilities.sum(axis=0)
        listed, rest = np.split(probabilities, [len(logs.classes)])
        top = listed.max(axis=0)
        support = logs.terms[:, listed.argmax(axis=0), np.arange(rows.count)]
        support *= self.weights[:, None]
        support[0] = -np.inf
        for by_row, table in zip(support[1:], self.tables, strict=True):
            by_row[~table.covers(rows, counted=own is not None)] = -np.inf
        keys = np.fromiter([(), *(table.dependency.names for table in self.tables)], dtype=object)
        return ClassProbabilities(
            logs.classes.T,
            listed.T,
            rest.sum(axis=0),
            confidence=top
            if self.calibration is None
            else pooling.calibrated(top, self.calibration),
            reasons=keys[support.argmax(axis=0)],
            exact=np.full(rows.count, self.exact),
            prior=prior,
        )

    def predict_distinct(self, rows: Rows, prior: Floats) -> ClassProbabilities:
        """Predict covered rows, each combination of keys once, and in bounded memory."""
        ids, _ = group_ids((table.keys(rows) for table in self.tables), rows.count)
        _, chosen, combined = np.unique(ids, return_index=True, return_inverse=True)
        chunks = np.array_split(chosen, 1 + len(chosen) // CHUNK_ROWS)
        parts = [self.predict(rows.take(chunk), prior) for chunk in chunks]
        return ClassProbabilities.join(parts).take(combined)


def best_step(
    tables: Sequence[ContingencyTable], examples: Examples, importance: Floats, *, with_lead: bool
) -> Step:
    """The step that best predicts these examples, each from all the others.

    It answers for the rows that its best table covers, or without a lead, that any table does.
    """
    gains = {table: float((table.lifts(examples) * importance).sum()) for table in tables}
    lead = max(tables, key=gains.__getitem__, default=None)
    if lead is None or gains[lead] <= 0:
        return Step.plain()
    # An exact dependency goes first, and the smaller the better; but not one that is exact only
    # because its keys miss the rows that are hard to predict.
    exact = [each for each in tables if each.dependency.exact and gains[each] >= gains[lead] / 2]
    if exact:
        return Step.plain(min(exact, key=lambda each: (len(each.dependency.names), -gains[each])))

    tables = [lead, *(table for table in tables if table is not lead and gains[table] != 0)]
    unweighted = Step(tuple(tables), np.ones(1 + len(tables)), 1 if with_lead else len(tables))
    covered = np.flatnonzero(unweighted.covers(examples.rows, counted=True))
    examples, importance = examples.take(covered), importance[covered]
    logs = LogTerms.gather(tables, examples.rows, examples.prior, examples.classes)
    lead_alone = (np.arange(1 + len(tables)) < 2).astype(float)
    truth = logs.slots_of(examples.classes)
    weights = pooling.fit_weights(logs.terms, truth, importance, lead_alone)
    helpers = [j for j in range(2, len(weights)) if weights[j] > 0]
    kept = (lead, *(tables[j - 1] for j in helpers))
    step = Step(kept, weights[[0, 1, *helpers]], 1 if with_lead else len(kept))
    predicted = step.predict(examples.rows, examples.prior, examples.classes)
    right = predicted.likeliest() == examples.classes
    return replace(
        step, calibration=pooling.fit_calibration(predicted.confidence, right, importance)
    )
