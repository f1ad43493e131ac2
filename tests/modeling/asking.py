"""Short ways to build a cube and to ask it questions."""

from contextlib import contextmanager

import pandas as pd
import pytest

import constraintcube as cc
from constraintcube.modeling.cube import cube_of


def keyed(labels, values, columns=None, /, **options):
    """A cube of v by k."""
    return cc.Cube(pd.DataFrame({"k": labels, "v": values, **(columns or {})}), "k", "v", **options)


def by(name, **figures):
    return pd.Series(figures).rename_axis(name)


def cube_in(expression):
    return cube_of(*expression._variables.cubes)


def value(expression):
    """An expression of known cells: a number, or a dict by group."""
    found = cc.Model(cube_in(expression)).solve("least_squares").value(expression)
    return found.to_dict() if isinstance(found, pd.Series) else found


def ranges(model, query=None):
    """Ranges by label, of a cube or a model."""
    frame = (model if isinstance(model, cc.Model) else cc.Model(model)).bounds(query)
    frame = frame.set_index(list(frame.columns[:-3]))
    return dict(zip(frame.index, zip(frame["lower"], frame["upper"], strict=True), strict=True))


@contextmanager
def refused(beginning):
    """The block raises an InputError whose message begins with these words."""
    with pytest.raises(cc.InputError) as caught:
        yield
    assert str(caught.value)[: len(beginning)] == beginning
