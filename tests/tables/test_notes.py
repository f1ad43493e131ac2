"""Notes are told from rows by structure, and wording can only raise a question."""

import pandas as pd
import pytest
from click.testing import CliRunner

import constraintcube as cc
from constraintcube.cli import main

LAST_LABELS = ["Exported goods", "Generated electricity", "*Other", "(b) Other", "#1 store"]
NOTES = ["Figures are provisional", "Vorläufig", "__________", "Stand 2024"]


@pytest.fixture
def read(saved):
    def cube(source, **options):
        source = saved(source) if isinstance(source, str) else source
        return cc.read_cube(source, "k", "v", total_labels={"k": "Total"}, **options)

    return cube


@pytest.mark.parametrize("last", LAST_LABELS)
def test_a_last_row_with_a_blank_figure_stays(read, saved, ranges, last):
    expected = {"Mining": (0, 40), last: (0, 40)}
    assert ranges(read(f"k,v\nTotal,100\nFarming,60\nMining,\n{last},\n")) == expected
    frame = pd.DataFrame({"k": ["Total", "Farming", "Mining", last], "v": [100, 60, None, None]})
    assert ranges(read(frame)) == expected
    wide = saved(f"k,2020,2021\nTotal,100,9\nFarming,60,1\nMining,,2\n{last},,\n")
    cube = cc.read_cube(wide, ["k", "year"], "v", across="year", total_labels={"k": "Total"})
    assert ranges(cube)["Mining", "2020"] == (0, 40)


@pytest.mark.parametrize("note", NOTES)
@pytest.mark.parametrize("form", ["{}\n", "\n{},\n", ",\n{},\n{},\n"])
def test_a_short_or_set_off_row_is_a_note_in_any_wording(read, ranges, note, form):
    cube = read("k,v\nNorth,4\nSouth,x\nTotal,10\n" + form.replace("{}", note), marks="x")
    assert ranges(cube) == {"South": (6, 6)}
    assert note in cube.notes[0]
    assert note in repr(cube)


def test_a_row_with_no_label_in_another_dimension_is_a_note(saved, ranges):
    path = saved("k,year,v\na,1,4\nb,1,\nTotal,1,10\nVorläufig,,\n")
    cube = cc.read_cube(path, ["k", "year"], "v", total_labels={"k": "Total"})
    assert ranges(cube) == {("b", "1"): (6, 6)}


def test_notes_under_a_cross_tab(saved, ranges):
    path = saved("k;a;b;Total\nN;4;.;10\nS;.;5;12\nTotal;11;11;22\n______\nExample Office 2024\n")
    totals = {"k": "Total", "kind": "Total"}
    cube = cc.read_cube(path, ["k", "kind"], "v", across="kind", total_labels=totals, marks=".")
    assert ranges(cube) == {("N", "b"): (6, 6), ("S", "a"): (7, 7)}


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Total,10\nNorth,4\nSouth,x\nVorläufig,\n", 5),  # other hidden figures have a mark
        ("North,4\nSouth,\nTotal,10\nEntwurf,\n", 5),  # after the closing total
        ("Total,10\nNorth,4\nSouth,\nSource: survey,\n", 5),
        ("North,4\nSouth\nTotal,10\nVorläufig\n", 5),  # the file trims its rows
        ("North,4\nVorläufig\nSouth,x\nTotal,10\n", 3),
        ("North,4\n\nSouth,\nTotal,10\n\nVorläufig,\n", 7),  # empty rows are in the table too
        ("North,4\nSouth,x\nTotal,10\nSource:,2013\n", 5),
    ],
)
def test_a_row_that_could_be_either_is_a_question(read, ranges, text, row):
    with pytest.raises(cc.InputError, match=rf"row {row} of .* may be a note .* notes=\[\]"):
        read("k,v\n" + text, marks="x")
    label = text.splitlines()[row - 2].split(",")[0]
    assert ranges(read("k,v\n" + text, marks="x", notes=label)) == {"South": (6, 6)}
    assert label in read("k,v\n" + text, marks="x", notes=[]).frame["k"].tolist()


def test_a_frame_is_asked_about_and_never_loses_a_row(read):
    frame = pd.DataFrame({"k": ["a", "b", "Total", "Source: survey"], "v": [1, None, 3, None]})
    with pytest.raises(cc.InputError, match="'Source: survey' in row 3 of the table may be a note"):
        read(frame)
    assert len(read(frame, notes=[]).frame) == 4


def test_an_audit_sees_through_a_note_and_names_it(saved):
    path = saved("area,cows\nNorth,4\nSouth,x\nTotal,10\nFigures are provisional\n")
    flags = "--dims area --measure cows --mark x --total-label area=Total"
    result = CliRunner().invoke(main, ["audit", str(path), *flags.split()])
    assert result.exit_code == 5
    assert "Dropped a note in row 5" in result.stderr
