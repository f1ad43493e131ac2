"""One step of a column's model: some tables, their weights, and the rows that they answer for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .counting import Examples, number_keys, pair_keys
from .encoding import Floats, Ints, Mask, Rows
from .forecast import Forecast
from .pooling import Evidence, calibrated, fit_calibration, fit_weights, log_probabilities
from .table import Table

# Where so many examples of a key agree, helpers could put right one row in as many at best.
UNANIMOUS_ROWS = 100
CHUNK_ROWS = 8_192  # bounds the memory that a forecast needs beyond its result


@dataclass(frozen=True)
class Step:
    """Answers for the rows that any of its first ``leads`` tables covers; with none, for all."""

    tables: tuple[Table, ...]
    weights: Floats  # of the column's own distribution, then of each table
    leads: int
    calibration: Floats | None = None

    @classmethod
    def plain(cls, *table: Table) -> Step:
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
        settled = self.tables[0].unanimous(rows, UNANIMOUS_ROWS)
        return [(Step.plain(self.tables[0]), settled), (self, covered & ~settled)]

    def forecast(self, rows: Rows, prior: Floats, own: Ints | None = None) -> Forecast:
        """Forecast covered rows. Rows that the tables counted pass their ``own`` class."""
        evidence = Evidence.gather(self.tables, rows, prior, own)
        chances = np.exp(log_probabilities(evidence.terms, self.weights), dtype=np.float64)
        chances /= chances.sum(axis=0)
        listed, rest = np.split(chances, [len(evidence.classes)])
        top = listed.max(axis=0)
        support = evidence.terms[:, listed.argmax(axis=0), np.arange(rows.count)]
        support *= self.weights[:, None]
        support[0] = -np.inf
        for by_row, table in zip(support[1:], self.tables, strict=True):
            by_row[~table.covers(rows, counted=own is not None)] = -np.inf
        keys = np.fromiter([(), *(table.dependency.names for table in self.tables)], dtype=object)
        return Forecast(
            evidence.classes.T,
            listed.T,
            rest.sum(axis=0),
            confidence=top if self.calibration is None else calibrated(top, self.calibration),
            reasons=keys[support.argmax(axis=0)],
            exact=np.full(rows.count, self.exact),
            prior=prior,
        )

    def forecast_many(self, rows: Rows, prior: Floats) -> Forecast:
        """Forecast covered rows, each combination of keys once, and in bounded memory."""
        combined: Ints = np.zeros(rows.count, dtype=np.int64)
        for table in self.tables:
            combined, _ = number_keys(pair_keys(combined, table.keys(rows) + 1, len(table.totals)))
        chosen = np.empty(combined.max(initial=-1) + 1, dtype=np.int64)
        chosen[combined] = np.arange(rows.count)
        chunks = np.array_split(chosen, 1 + len(chosen) // CHUNK_ROWS)
        parts = [self.forecast(rows.take(chunk), prior) for chunk in chunks]
        return Forecast.join(parts).take(combined)


def best_step(
    tables: Sequence[Table], examples: Examples, importance: Floats, *, with_lead: bool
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
        return Step.plain(min(exact, key=lambda each: (len(each.dependency.views), -gains[each])))

    tables = [lead, *(table for table in tables if table is not lead and gains[table] != 0)]
    unweighted = Step(tuple(tables), np.ones(1 + len(tables)), 1 if with_lead else len(tables))
    covered = np.flatnonzero(unweighted.covers(examples.rows, counted=True))
    examples, importance = examples.take(covered), importance[covered]
    evidence = Evidence.gather(tables, examples.rows, examples.prior, examples.classes)
    lead_alone = (np.arange(1 + len(tables)) < 2).astype(float)
    truth = evidence.slots_of(examples.classes)
    weights = fit_weights(evidence.terms, truth, importance, lead_alone)
    helpers = [j for j in range(2, len(weights)) if weights[j] > 0]
    kept = (lead, *(tables[j - 1] for j in helpers))
    step = Step(kept, weights[[0, 1, *helpers]], 1 if with_lead else len(kept))
    forecast = step.forecast(examples.rows, examples.prior, examples.classes)
    right = forecast.likeliest() == examples.classes
    return replace(step, calibration=fit_calibration(forecast.confidence, right, importance))
