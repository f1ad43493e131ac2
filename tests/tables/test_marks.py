"""Numbers, marks, flags and rounding."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import constraintcube as cc


@pytest.fixture
def read(saved):
    def cube(text, **options):
        return cc.read_cube(saved(text), "k", "v", **{"total_labels": {"k": "Total"}, **options})

    return cube


def column(*cells, delimiter=";"):
    return f"k{delimiter}v\n" + "".join(f'k{n}{delimiter}"{c}"\n' for n, c in enumerate(cells))


def test_codes_stay_text(read):
    codes = ["NA", "None", "01001", "1E5", "null", "1001", "TRUE"]
    cube = read("k,v\n" + "".join(f"{code},1\n" for code in codes))
    assert cube.frame["k"].tolist() == codes
    assert cc.Model(cube).solve().table["k"].tolist() == codes


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1.234", "2.5"], {}, [1.234, 2.5]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["7", "1" + "0" * 25], {}, [7, 1e25]),
        (["0.123", "1.234"], {}, [0.123, 1.234]),
        (["1.5", "1,234.5", " 7 "], {}, [1.5, 1234.5, 7]),
        (["12,34,567", "1 234"], {}, [1234567, 1234]),
        (["\u22125", "+5", "1e3", "-.5"], {"lower": None}, [-5, 5, 1000, -0.5]),
        (["1.507E+03", "7"], {}, [1507, 7]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1.234"], {"decimal": "."}, [1.234]),
        (["1,234"], {"rounding": 5}, [1234]),
        (["1,234"], {"integer": True}, [1234]),
    ],
)
def test_numbers(read, cells, options, values):
    assert read(column(*cells), **options).frame["v"].tolist() == values


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1,234", "7"], {}, r"'1,234' in row 2 of .* is ambiguous"),
        (["1.5", "2.25", "2,5"], {}, r"decimal points \('1.5' in row 2.*commas \('2,5' in row 4"),
        (["2,5"], {"decimal": "."}, r"'2,5' in row 2 of .* not a number under decimal='.'"),
        (["2.5", "3.5"], {"decimal": ","}, r"'2.5' in row 2"),
        (["1.5", "1.2.3"], {}, r"not declared:\n  '1.2.3'"),
        (["1.5", "nan", "inf"], {}, r"'nan': 1 time.*\n  'inf'"),
        (["12 34"], {}, r"'12 34'"),
        (["1e999"], {}, r"infinite in row 2"),
    ],
)
def test_numbers_that_are_not_clear(read, cells, options, message):
    with pytest.raises(cc.InputError, match=message):
        read(column(*cells), **options)


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
)
def test_any_convention_gives_the_same_numbers(cents, signs):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", signs)) for n in cents]
    cube = cc.read_cube(io.StringIO(column(*cells)), "k", "v", lower=None)
    assert cube.frame["v"].tolist() == [n / 100 for n in cents]


def test_float32_figures_raise_no_false_conflict():
    frame = pd.DataFrame({"k": ["a", "b", "Total"], "v": np.float32([0.1, 0.7, 0.8])})
    cube = cc.read_cube(frame, "k", "v", total_labels={"k": "Total"})
    assert cc.Model(cube).diagnose().scenario == "ideal"


def test_an_undeclared_mark_is_listed_with_its_count_and_row(read):
    with pytest.raises(cc.InputError) as caught:
        read("k,v\na,1\nb,x\nc,(D)\nd,(D)\n")
    lines = str(caught.value).splitlines()
    assert lines[1].startswith("  '(D)': 2 times, first in row 4 of ")
    assert lines[2].startswith("  'x': 1 time, first in row 3 of ")
    assert "marks={'(D)': None}" in lines[3]


def test_marks_mean_nothing_a_range_or_a_value(read, ranges):
    marks = {"(D)": None, "<5": (0, 4), "-": 0, "10+": (10, None)}
    cube = read("k,v\na,(D)\nb,<5\nc,-\nd,10+\ne,5\nTotal,25\n", marks=marks)
    assert ranges(cube) == {"a": (0, 10), "b": (0, 4), "d": (10, 20)}
    assert list(cube.frame.columns) == ["k", "v"]


def test_a_range_applies_to_a_subtotal_and_leaves_other_limits_alone(read, ranges):
    text, marks = "k,v\na,x\nb,x\nTotal,B\n", {"x": None, "B": (20, 99)}
    assert ranges(read(text, marks=marks, upper=15))["a"] == (5, 15)
    assert ranges(read(text, marks=marks, lower=None, upper=15))["Total"] == (20, 30)


def test_a_flagged_zero_is_hidden(read, ranges):
    text = "k,flag,v\na,N,0\nb,,0\nc,p,7\nd,B,0\nTotal,,40\n"
    cube = read(text, flags="flag", marks={"N": None, "p": "keep", "B": (20, 99)})
    assert ranges(cube) == {"a": (0, 13), "d": (20, 33)}
    with pytest.raises(cc.InputError, match=r"flag has marks that are not declared:\n  'B': 1"):
        read(text, flags="flag", marks={"N": None, "p": "keep"})


def test_a_remark_after_a_figure(read):
    cube = read(column("1,200.5 p", "3*", "4 u", "6"), marks={"p": "keep", "*": "keep", "u": None})
    np.testing.assert_array_equal(cube.frame["v"], [1200.5, 3, np.nan, 6])
    with pytest.raises(cc.InputError, match="'3 e'"):
        read(column("2 p", "3 e"), marks={"p": "keep"})


def test_a_number_or_a_blank_can_be_a_mark(read, ranges):
    cube = read("k,v\na,-999\nb,\nc,2\nTotal,9\n", marks={"-999": None, "": 0})
    assert ranges(cube) == {"a": (7, 7)}


def test_marks_that_differ_only_in_case_keep_their_own_meanings(read, ranges):
    cube = read("k,v\np,a\nq,A\n", marks={"a": (0, 1), "A": (5, 6)})
    assert ranges(cube) == {"p": (0, 1), "q": (5, 6)}


def test_not_applicable_is_exactly_nothing_in_a_cell_and_says_nothing_as_a_total(read, ranges):
    marks = {"z": "n/a", "x": None}
    assert ranges(read("k,v\na,z\nb,x\nTotal,10\n", marks=marks, rounding=2)) == {"b": (9, 11)}
    assert ranges(read("k,v\na,3\nb,x\nTotal,z\n", marks=marks)) == {"b": (0, np.inf)}


def test_a_meaning_that_is_none_of_these_is_refused(read):
    with pytest.raises(cc.InputError, match=r"The mark 'x' must mean .* not \(5, 1\)"):
        read("k,v\na,x\n", marks={"x": (5, 1)})


def test_rounding_may_differ_between_levels(read, ranges):
    rules = [10, {"unit": 100, "where": {"k": "Total"}}]
    assert ranges(read("k,v\na,120\nb,\nTotal,300\n", rounding=rules)) == {"b": (125, 235)}
    by_column = read("k;v;unit\na;120;0,5\nb;;\nTotal;300;100\n", rounding="unit")
    assert ranges(by_column) == {"b": (129.75, 230.25)}


def test_columns_of_sizes_limits_and_truths_are_read(read, ranges):
    text = "k;v;N;Most;Secret\na;6;1 000;;TRUE\nb;4;2;4,5;yes\nc;1;3;;\nTotal;11;;;no\n"
    cube = read(text, size="n", upper="most", hide="secret")
    assert ranges(cube) == {"a": (5.5, 10), "b": (0, 4.5)}
    assert cube.frame["n"][0] == 1000
    with pytest.raises(cc.InputError, match="secret must be true or false, not 'maybe' in row 3"):
        read(text.replace("yes", "maybe"), hide="secret")


@pytest.mark.parametrize("last", ["b", "#1 store", "Agriculture, forestry and fishing etc."])
def test_a_last_row_with_a_blank_figure_is_no_footnote(read, ranges, last):
    assert ranges(read(f'k,v\nTotal,9\na,2\n"{last}",\n\nOur own figures\n')) == {last: (7, 7)}


@pytest.mark.parametrize("unit", [5, 10, 100])
def test_figures_that_look_rounded_need_their_rounding_stated(read, ranges, unit):
    parts = "".join(f"k{n},{n * unit}\n" for n in range(1, 10))
    text = f"k,v\n{parts}h,\nTotal,{50 * unit}\n"
    with pytest.raises(cc.InputError, match=rf"rounding={unit} if they are, or rounding=0"):
        read(text)
    assert ranges(read(text, rounding=0)) == {"h": (5 * unit, 5 * unit)}
    assert ranges(read(text, rounding=unit)) == {"h": (0, 10 * unit)}
    assert len(ranges(read(text.replace(f"k1,{unit}", f"k1,{unit + 1}")))) == 1


def test_complete_lines_speak_against_rounding(saved, ranges):
    path = saved("k,a,b,c,Total\nx,10,20,30,60\ny,10,,30,70\nz,40,20,30,90\n")
    cube = cc.read_cube(path, ["k", "j"], "v", across="j", total_labels={"j": "Total"})
    assert ranges(cube) == {("y", "b"): (30, 30)}


@pytest.mark.parametrize(
    "options", [{"marks": {"x": True}}, {"header": True}, {"fill_down": 1}, {"notes": 5}]
)
def test_an_option_of_another_type_is_not_coerced(read, options):
    with pytest.raises(cc.InputError, match=r"not (True|1|5)"):
        read("k,v\na,1\n", **options)
