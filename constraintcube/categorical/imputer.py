"""The scikit-learn transformer that fills columns from their functional dependencies."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..errors import InputError, counted, listing
from ..linear.arrays import Ints
from .backoff import BackoffModel
from .encoding import Column, as_table, check_max_size, encode_columns, target_column, unpacked
from .summary import describe_steps, expected_accuracy, list_steps

FIELDS = ["row", "column", "value", "confidence", "dependency", "filled"]
SURE_ENOUGH = 0.5  # to fill, unasked, a column that may hold amounts or identifiers
NAME_IT = "Name it in columns= to have it filled all the same."


class FDImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill holes with values that the row's other columns determine, exactly or nearly.

    Only values seen in a column are filled in. Known values, dtypes and the index are kept, and
    the input is not changed. A frame comes back as a frame and an array as an array.

    Args:
        columns: The name or names to fill. Every other column may serve as a predictor. By
            default all are filled but amounts and identifiers, which are left with a warning.
        strategy: ``"mode"`` fills in the likeliest value. ``"sample"`` draws one, which keeps the
            column's distribution.
        max_size: The most columns in one dependency.
        min_confidence: Leave a cell empty if its value is less likely than this.
        random_state: Seeds ``strategy="sample"``. Nothing else is random.

    Attributes:
        dependencies_: The steps that are tried in turn for each column that was learned in ``fit``.
        accuracy_: Their expected accuracy by column, from leaving out each known row in turn.

    Example:
        >>> frame = pd.DataFrame({"country": ["FR", "US", "FR", "US", "US"],
        ...                       "currency": ["EUR", "USD", None, "USD", None]})
        >>> FDImputer().fit_transform(frame)["currency"].tolist()
        ['EUR', 'USD', 'EUR', 'USD', 'USD']
    """

    def __init__(
        self,
        columns: Hashable | Sequence[Hashable] | None = None,
        *,
        strategy: Literal["mode", "sample"] = "mode",
        max_size: int = 2,
        min_confidence: float = 0.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.columns = columns
        self.strategy = strategy
        self.max_size = max_size
        self.min_confidence = min_confidence
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the known values of ``X``.

        A column that is complete here is learned when a later frame first has a hole in it.

        Args:
            X: A pandas, Polars or Arrow table, or a 2D array, whose columns then go by position.
            y: Ignored.

        Returns:
            The imputer itself.

        Raises:
            InputError: An option is invalid, or a named column is absent or has no values.
        """
        self._check_options()
        frame = self._read(X, fitting=True)
        self._columns = encode_columns(frame)
        self._models: dict[Hashable, BackoffModel] = {}
        self._targets = wanted = self._named_columns()
        if self.columns is None:
            wanted = [c for c in wanted if frame[c.name].hasnans and not self._reason_to_leave(c)]
        models = {column.name: self._model(column.name) for column in wanted}
        self.dependencies_ = list_steps(models, drawn=self.strategy == "sample")
        self.accuracy_ = expected_accuracy(self.dependencies_)
        return self

    def transform(self, X: Any) -> Any:
        """A copy of ``X`` with its holes filled. Filled values never predict one another.

        Args:
            X: A table with the fitted columns, in their order.

        Returns:
            A pandas frame for a table, and an array for an array.

        Raises:
            InputError: The columns differ from those fitted, in name or in kind.
        """
        frame = self._read(X)
        filled, table = frame.copy(), as_table(X)
        array = _as_array(X).copy() if table is None else None
        for column, holes in self._propose(frame):
            name, taken = column.name, holes[holes["filled"]]
            positions, values = (
                taken.index.to_numpy(),
                pd.Index(taken["value"], tupleize_cols=False),
            )
            if array is not None:
                array[positions, frame.columns.get_loc(name)] = values
            elif len(positions):
                filled[name] = _with_values(frame[name], positions, values, column)
        return array if table is None else filled.set_axis(table.columns, axis=1)

    def explain(self, X: Any) -> pd.DataFrame:
        """One row for each hole that ``transform`` would consider.

        Args:
            X: As for ``transform``.

        Returns:
            A frame. ``row`` and ``column`` locate the hole, ``value`` is the proposal and
            ``confidence`` the probability that it is right. ``dependency`` is the tuple of columns
            that did most for the likeliest value, empty where there was only the column's
            distribution to go by. ``filled`` is false where the hole is left. Drawn values match
            ``transform`` if ``random_state`` is a number.

        Example:
            >>> frame = pd.DataFrame({"zip": [1, 1, 2, 2, 2], "city": ["A", "A", "B", "B", None]})
            >>> FDImputer().fit(frame).explain(frame)[["row", "value", "dependency"]]
               row value dependency
            0    4     B     (zip,)
        """
        frames = [holes.astype({"value": object}) for _, holes in self._propose(self._read(X))]
        if not frames:
            return pd.DataFrame(columns=FIELDS).astype({"confidence": float, "filled": bool})
        return pd.concat(frames, ignore_index=True)

    def predict_proba(self, X: Any, column: Hashable | None = None) -> pd.DataFrame:
        """The probability of each value of ``column`` in each row, from the other columns.

        Args:
            X: As for ``transform``. The result is dense, so pass only the rows that you need.
            column: With none, all columns stand side by side, labelled (column, value).

        Returns:
            A frame with the index of ``X`` and one column for each value seen, commonest first.

        Example:
            >>> frame = pd.DataFrame({"zip": [1, 1, 2, 2, 2], "city": ["A", "A", "B", "B", None]})
            >>> FDImputer().fit(frame).predict_proba(frame, "city").idxmax(axis=1).tolist()
            ['A', 'A', 'B', 'B', 'B']
        """
        frame = self._read(X)
        if column is not None:
            return _probabilities(self._model(column), column, frame)
        names = [target.name for target in self._targets if len(target.values)]
        parts = [_probabilities(self._model(name), name, frame) for name in names]
        pairs = [(name, value) for name, part in zip(names, parts, strict=True) for value in part]
        joined = pd.concat([frame[[]], *parts], axis=1, ignore_index=True)
        return joined.set_axis(pd.MultiIndex.from_tuples(pairs, names=["column", "value"]), axis=1)

    def describe(self) -> str:
        """One line for each column of ``accuracy_``: what fills it, and how well.

        Example:
            >>> frame = pd.DataFrame({"zip": [1, 1, 2, 2, 2], "city": ["A", "A", "B", "B", None]})
            >>> FDImputer().fit(frame).describe()
            'city from zip, exactly: expected accuracy 100.0%'
        """
        check_is_fitted(self, "dependencies_")
        return describe_steps(self.dependencies_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_options(self) -> None:
        check_max_size(self.max_size)
        strategy, least, seed = self.strategy, self.min_confidence, self.random_state
        if not isinstance(strategy, str) or strategy not in ("mode", "sample"):
            raise InputError(f"strategy must be 'mode' or 'sample', not {strategy!r}.")
        if isinstance(least, bool) or not isinstance(least, Real) or not 0 <= least <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {least!r}.")
        is_seed = pd.api.types.is_integer(seed) and 0 <= seed < 2**32
        if not (is_seed or isinstance(seed, np.random.RandomState | None)):
            raise InputError(f"random_state cannot be {seed!r}. Pass a whole number from 0 up.")

    def _named_columns(self) -> list[Column]:
        given: Any = self.columns
        if given is None:
            return list(self._columns.values())
        one = isinstance(given, Mapping) or (isinstance(given, tuple) and given in self._columns)
        names = given if pd.api.types.is_list_like(given) and not one else [given]
        return list(dict.fromkeys(target_column(name, self._columns) for name in names))

    def _read(self, X: Any, *, fitting: bool = False) -> pd.DataFrame:
        if not fitting:
            check_is_fitted(self, "dependencies_")
        frame = as_table(X)
        if fitting:
            self._by_position = frame is None
        elif frame is not None:
            if self._by_position and frame.shape[1] == len(self._columns):
                return frame.set_axis(list(self._columns), axis=1)
            _check_same_columns(list(frame.columns), list(self._columns))
            return frame
        table = _as_array(X) if frame is None else frame
        # scikit-learn records feature names only where all are text, and refuses a mixture.
        named = frame is None or all(isinstance(name, str) for name in frame.columns)
        recorded = table if named else np.empty((0, table.shape[1]))
        try:
            validate_data(self, recorded, reset=fitting, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from None
        if frame is not None:
            return frame
        return pd.DataFrame(table, columns=None if fitting else list(self._columns)).infer_objects()

    def _model(self, name: Hashable) -> BackoffModel:
        target = target_column(name, self._columns)
        if name not in self._models:
            self._models[name] = BackoffModel(target, list(self._columns.values()), self.max_size)
        return self._models[name]

    def _propose(self, frame: pd.DataFrame) -> Iterator[tuple[Column, pd.DataFrame]]:
        """Each column with its holes: the ``FIELDS`` of ``explain``, indexed by position."""
        random = check_random_state(self.random_state)
        for column in self._targets:
            if not len(holes := np.flatnonzero(frame[column.name].isna())):
                continue
            if reason := self._reason_to_leave(column):
                warnings.warn(f"Column {column.name!r} {reason}", stacklevel=2)
                continue
            model = self._model(column.name)
            predicted = model.predict(frame, holes)
            classes, confidence = predicted.likeliest(), predicted.confidence
            unsure = (confidence < SURE_ENOUGH) & (self.columns is None and column.many_valued)
            if unsure.any():
                reason = f"has many values, none of them likely in {counted(unsure.sum(), 'hole')}"
                warnings.warn(f"Column {column.name!r} {reason}. {NAME_IT}", stacklevel=2)
            if self.strategy == "sample":
                confidence = predicted.probability_of(classes := predicted.draw(random))
            values = pd.Series(model.labels.take(classes), holes, model.labels.dtype)
            where = frame.index[holes].to_flat_index(), [column.name] * len(holes)
            why = confidence, predicted.reasons, (confidence >= self.min_confidence) & ~unsure
            yield column, pd.DataFrame(dict(zip(FIELDS, (*where, values, *why), strict=True)))

    def _reason_to_leave(self, column: Column) -> str:
        if column.unlearnable:
            return f"{column.unlearnable}. It is left as it is."
        unasked = self.columns is None and column.no_category
        return f"{column.no_category}. {NAME_IT}" if unasked else ""


def _probabilities(model: BackoffModel, name: Hashable, frame: pd.DataFrame) -> pd.DataFrame:
    dense = model.predict(frame, np.arange(len(frame))).dense()
    return pd.DataFrame(dense, index=frame.index, columns=model.labels.rename(name), copy=False)


def _as_array(X: Any) -> Any:
    try:
        array = check_array(X, dtype=None, ensure_all_finite=False)
        # NumPy turns a list of text and NaN into text, and the hole into "nan".
        if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
            return np.array(X, dtype=object)
    except ValueError as error:
        raise InputError(f"FDImputer needs a DataFrame or a 2D array. {error}") from None
    return array


def _check_same_columns(given: list[Hashable], fitted: list[Hashable]) -> None:
    if given == fitted:
        return
    detail = ""
    for kind, names, others in ("Missing", fitted, given), ("Unexpected", given, fitted):
        if odd := [name for name in names if name not in others]:
            detail += f" {kind}: {listing(map(repr, odd))}."
    detail = detail or f" Put them in this order: {listing(map(repr, fitted))}."
    raise InputError(f"The columns differ from those that the imputer was fitted on.{detail}")


def _with_values(series: Any, positions: Ints, values: pd.Index[Any], fitted: Column) -> Any:
    """The series' values with some replaced, in its own dtype wherever that can hold them."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        needed = dtype.categories.append(values.unique().difference(dtype.categories, sort=False))
        if len(needed) > len(dtype.categories):
            order = getattr(fitted.dtype, "categories", needed)  # if that places them all
            placed = order[order.isin(needed)]
            series = series.cat.set_categories(placed if len(placed) == len(needed) else needed)
    elif dtype != fitted.dtype and series.isna().all():
        # An empty column's dtype is an accident of reading it, float as a rule.
        numbers = all(pd.api.types.is_any_real_numeric_dtype(each) for each in (dtype, values))
        text = isinstance(values.dtype, pd.StringDtype)
        series = series if numbers else series.astype(values.dtype if text else object)
    filled = unpacked(series).copy()
    try:
        filled.iloc[positions] = values.to_numpy()
    except TypeError, ValueError:
        raise InputError(
            f"Column {fitted.name!r} has the dtype {dtype}, which cannot hold the values it had "
            f"when the imputer was fitted ({fitted.dtype}). Convert it with astype."
        ) from None
    return filled.astype(series.dtype)
