"""Several measures from one file."""

import io

import pytest

import constraintcube as cc
from constraintcube.tables import Preset
from constraintcube.tables.totals_file import read_totals

BOTH = ["jobs", "pay"]


def read(text, measure=BOTH, dims="k", **options):
    return cc.read_cube(io.StringIO(text), dims, measure, total_labels={"k": "Total"}, **options)


def ranges(model):
    found = (model if isinstance(model, cc.Model) else cc.Model(model)).bounds()
    return {(row.measure, row.k): (row.lower, row.upper) for row in found.itertuples()}


def test_options_are_for_all_measures_or_by_measure():
    text = 'k,Jobs,Pay\na,S,"1,100"\nb,S,S\nc,x,-\nTotal,9,"3,000"\n'
    marks = {"x": None, "S": None, "-": 0, "jobs": {"S": (0, 2)}}
    assert ranges(read(text, marks=marks, rounding={"pay": 100})) == {
        ("jobs", "a"): (0, 2),
        ("jobs", "b"): (0, 2),
        ("jobs", "c"): (5, 9),
        ("pay", "b"): (1750, 2000),
    }


@pytest.mark.parametrize("flags", ["f", {"jobs": "f", "pay": "g"}, {"jobs": "f"}])
def test_each_measure_has_the_ranges_that_it_has_alone(flags):
    text = "k,f,g,jobs,pay,most\na,N,,0,7,3\nb,N,N,0,0,\nc,,N,2,0,8\nTotal,,,9,7,\n"
    together = ranges(read(text, flags=flags, marks="N", upper={"jobs": "most"}))
    for name, upper in {"jobs": "most", "pay": None}.items():
        own = flags.get(name) if isinstance(flags, dict) else flags
        alone = ranges(read(text, [name], flags=own, marks="N", upper=upper))
        assert alone == {key: ends for key, ends in together.items() if key[0] == name}


def test_a_dict_by_measure_leaves_the_presets_value_to_the_others():
    preset = Preset("office", {"rounding": 10})
    cube = read("k,jobs,pay\na,10,10\nb,,\nTotal,50,50\n", preset=preset, rounding={"pay": 0})
    assert ranges(cube) == {("jobs", "b"): (30, 50), ("pay", "b"): (40, 40)}


def test_a_subtotal_that_does_not_apply_to_one_measure_still_binds_the_other():
    found = ranges(read("k,jobs,pay\na,1,z\nb,,\nTotal,5,z\n", marks={"z": "n/a"}))
    assert (found["jobs", "b"], found["pay", "b"]) == ((4, 4), (0, float("inf")))


def test_units_and_variances_are_read():
    text = "k;jobs;pay;var\na;4;;0,5\nb;4;;1,5\nc;1;;\nTotal;13;1,00;\n"
    solution = cc.Model(read(text, unit={"pay": 0.01}, variance={"jobs": "var"})).solve()
    assert solution.table["var"].tolist()[:2] == [0.5, 1.5]
    a, b, *facts = solution.adjusted["jobs"]
    assert [a + b, *facts] == pytest.approx([12, 1, 13])
    assert sorted(solution.table["pay"]) == pytest.approx([0.33, 0.33, 0.34, 1])


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (
            "k,jobs 2020,pay 2020,jobs 2021\n",
            {"across": "year", "columns": {"jobs": r"jobs (\d+)", "pay": r"pay (\d+)"}},
        ),
        (",2020,,2021\nk,Jobs,Pay,Jobs\n", {"across": ["year", "measure"]}),
    ],
)
def test_measures_in_a_cross_tab(header, options):
    cube = read(header + "a,1,,3\nb,,20,4\nTotal,3,50,7\n", dims=["k", "year"], **options)
    found = cc.Model(cube).bounds().set_index(["measure", "k", "year"])["upper"]
    assert (found["jobs", "b", "2020"], found["pay", "a", "2020"]) == (2, 30)
    assert found["pay", "Total", "2021"] == float("inf")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounding": {"pya": 5}}, "rounding has a value for 'pya', which is no measure. Did you"),
        ({"marks": {"wages": {"x": None}}}, "marks has a value for 'wages'"),
        ({}, r"(?s)jobs has marks .*'x'.*pay has marks .*'y'"),
        ({"measure": ["jobs", "jobs"]}, "repeat a name"),
        ({"dims": ["k", "j"], "across": "j", "marks": ["x", "y"]}, "which columns hold each"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(cc.InputError, match=message):
        read("k,jobs,pay\na,x,y\nTotal,1,2\n", **options)


@pytest.mark.parametrize(("text", "pay"), [("jobs,pay\n5,50\n", 40), ("jobs\n5\n", float("inf"))])
def test_a_file_of_totals_has_a_column_for_any_of_the_measures(text, pay):
    model = cc.Model(cube := read("k,jobs,pay\na,1,10\nb,,\n"))
    for totals in read_totals(io.StringIO(text), cube, {}):
        model.add(totals.constraint, **totals.settings)
    assert [ends[1] for ends in ranges(model).values()] == [4, pay]
