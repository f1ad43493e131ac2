"""Sort the rows of a large table into a scratch file for each part, one chunk at a time."""

import hashlib
import io
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from compression import zstd
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linear.arrays import entries_of, matrix_of
from ..solving.progress import Progress
from ..tables.filters import matching, tested_column
from ..tables.raw_table import RawTable
from ..tables.text import as_labels, spelling_in
from .chunks import merged, read_chunks
from .job import Job
from .plan import WHOLE, Plan, find_parts, first_of_each_label, labels_of, named_by_preset


@dataclass
class Spilled:
    """One part's rows on disk, with their number and a hash of their content."""

    path: Path
    rows: int = 0
    digest: Any = field(default_factory=hashlib.sha256)

    def append(self, table: RawTable) -> None:
        """Add some rows."""
        with self.path.open("ab") as file:
            file.write(zstd.compress(pickle.dumps(table, pickle.HIGHEST_PROTOCOL), level=-1))
        self.rows += len(table.frame)


def unpacked(content: bytes) -> Iterator[RawTable]:
    """The tables in the content of a scratch file."""
    with zstd.open(io.BytesIO(content)) as stream:
        while stream.peek(1):
            yield pickle.load(stream)


@dataclass(frozen=True)
class Survey:
    """What one pass over the table shows.

    Attributes:
        chunks: All the rows.
        skeleton: A row for each label of each dimension, and of each column in ``where``.
        rows: For each dimension, the number of rows by label.
    """

    chunks: list[Spilled]
    skeleton: RawTable
    rows: Mapping[str, pd.Series[int]]

    @classmethod
    def of(cls, job: Job, source: Any, scratch: Path, bar: Progress) -> Survey:
        """Read the source."""
        reader, chunks, skeletons = job.reader(), [], []
        counts: dict[str, list[pd.Series[int]]] = defaultdict(list)
        for at, table in enumerate(read_chunks(reader, source)):
            if table.undeclared:
                raise table.undeclared[0]
            options = reader.options(table.learnt)
            dims = [*options.dims, *reader.preset.optional_dims]
            table = table.with_labels(dims)
            tested = [tested_column(key) for key in options.where]
            filtered = [spelling_in(table.frame.columns, name) or name for name in tested]
            skeletons.append(first_of_each_label(table, options, [*dims, *filtered]))
            for name in (name for name in dims if name in table.frame or name in options.nested):
                counts[name].append(labels_of(table, options, name).value_counts())
            chunks.append(Spilled(scratch / f"chunk {at}"))
            chunks[-1].append(table)
            bar.advance(len(table.frame))
        skeleton = first_of_each_label(merged(skeletons), options, [*dims, *filtered])
        rows = {
            name: pd.concat([one.set_axis(one.index.astype(str)) for one in found])
            for name, found in counts.items()
        }
        return cls(chunks, skeleton, {n: found.groupby(level=0).sum() for n, found in rows.items()})

    def plan(self, job: Job, size: int) -> Plan:
        """The table's parts, of about ``size`` rows unless a preset names them."""
        if (plan := named_by_preset(job, self.skeleton)) is not None:
            return plan
        reader = job.reader()
        if reader.options(self.skeleton.learnt).counts:
            return WHOLE  # counts add labels for what is left out, which no part could place
        # What a preset learns from the figures, it cannot learn from the skeleton.
        probe = self.skeleton if reader.preset.refine is None else merged(list(self._tables()))
        return find_parts(job, probe, self.rows, size)

    def passing(self, job: Job) -> dict[str, list[str]]:
        """The job's ``where`` as lists of labels, which parts that lack some of them can share."""
        skeleton = self.skeleton
        found: dict[str, list[str]] = {}
        options = job.reader().options(skeleton.learnt)
        skeleton = skeleton.with_columns(
            {n: labels_of(skeleton, options, n) for n in options.nested}
        )
        for name, wanted in options.where.items():
            column = skeleton.column_named(tested_column(name), "where")
            labels = as_labels(skeleton.frame[column])[matching(skeleton, {name: wanted})]
            passing = set(pd.Series(labels.unique(), dtype="str").fillna(""))
            found[column] = sorted(passing.intersection(found.get(column, passing)))
        return found

    def split(self, job: Job, plan: Plan) -> dict[str, Spilled]:
        """Move each row to the scratch file of every part that reads it."""
        scratch = self.chunks[0].path.parent
        parts = [Spilled(scratch / f"part {at}") for at in range(len(plan.parts))]
        pairs = [
            (label, at)
            for at, components in enumerate(plan.parts.values())
            for labels in components.values()
            for label in labels
        ]
        codes, known = pd.factorize(pd.Index([label for label, _ in pairs], dtype="str"))
        readers = matrix_of(codes, [at for _, at in pairs], 1.0, (len(known) + 1, len(parts)))
        options = job.reader().options(self.skeleton.learnt)
        for chunk, table in zip(self.chunks, self._tables(), strict=True):
            rows, owners = np.arange(len(table.frame)), np.zeros(len(table.frame), dtype=int)
            if plan.column is not None:
                labels = labels_of(table, options, plan.column)
                if labels.isna().any():
                    raise InputError(
                        f"{plan.column} is blank in {table.place(labels.isna().argmax())}."
                    )
                places = np.append(known.get_indexer(labels.categories), -1) % (len(known) + 1)
                entries, counts = entries_of(readers, places[labels.codes])
                rows, owners = np.repeat(rows, counts), readers.indices[entries]
            hashes = row_hashes(table.frame)
            for places in pd.Series(owners).groupby(owners).indices.values():
                part, chosen = parts[owners[places[0]]], rows[places]
                part.append(table.holding(compact(table.frame.take(chosen))))
                part.digest.update(hashes[chosen].tobytes())
            chunk.path.unlink()
        return dict(zip(plan.parts, parts, strict=True))

    def _tables(self) -> Iterable[RawTable]:
        return (table for chunk in self.chunks for table in unpacked(chunk.path.read_bytes()))


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A hash of each row's cells. Lists and the like go by their text."""
    nested = {name: "str" for name, dtype in frame.dtypes.items() if dtype == "object"}
    return pd.util.hash_pandas_object(frame.astype(nested), index=False).to_numpy()


def compact(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the labels of the chunk's other rows, which every part would store again."""
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column.cat.remove_unused_categories()
    return frame
