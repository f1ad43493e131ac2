"""Notebook reprs, read back as the text of their cells."""

from xml.etree import ElementTree

import numpy as np

import constraintcube as cc
from tests.tables_by_hand import by_k, line, paper


def read(thing):
    """The heading, and the rows of every table."""
    card = ElementTree.fromstring(thing._repr_html_())
    return "".join(card[0].itertext()), [[c.text or "" for c in row] for row in card.iter("tr")]


def test_cube(flights):
    heading, rows = read(flights.cube)
    assert heading == "Cube of flights 12 cells, 7 missing; 8 subtotals, 0 hidden"
    assert rows[2] == ["airport", "3", "EWR, JFK, LGA", ""]
    assert rows[3:7] == [
        ["airline", "airport", "flights"],
        ["Delta", "EWR", "?"],
        ["Delta", "JFK", "?"],
        ["Delta", "LGA", "210"],
    ]
    assert "... 12 more" in flights.cube._repr_html_()


def test_model():
    cube = line([np.nan] * 3)
    assert "No constraints yet." in cc.Model(cube)._repr_html_()
    model = cc.Model(cube).add(cube.cells() <= by_k(1, 2), name="caps", priority="weak")
    assert read(model) == (
        "Model of v 3 missing cells",
        [["constraint", "figures", "priority", ""], ["caps", "2", "weak", "1 group has no figure"]],
    )


def test_diagnosis():
    assert read(paper().diagnose())[0] == str(paper().diagnose())
    diagnosis = paper("over").diagnose()
    sums = ElementTree.fromstring(diagnosis._repr_html_()).find("pre").text
    assert sums.startswith(f"Conflict 1: {diagnosis.conflicts[0]}")


def test_solution():
    heading, rows = read(paper("over").solve("least_squares", reconcile=True))
    assert heading == "Solution for v 3 cells filled by least_squares on native/newton; 4 violated"
    assert rows[:4] == [["k", "v"], ["a", "1.57"], ["b", "3.57"], ["c", "1.57"]]
    assert rows[4] == ["violated total", "labels", "target", "achieved"]
    assert rows[5][:3] == ["abc", "", "7"]


def test_the_size_of_a_repr_does_not_grow_with_the_cube():
    cube = cc.Cube.from_array(np.full((100, 100), np.nan), dims=["row", "column"])
    solution = cc.Model(cube).add(cube.sum() == 1).solve("least_squares")
    assert max(len(thing._repr_html_()) for thing in (cube, solution)) < 6000
