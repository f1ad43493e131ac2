"""Where a report may be written, from Python and from the command line."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import constraintcube as cc
from constraintcube.cli import main
from tests.tables_by_hand import line, paper

FLAGS = [
    *("--dims", "airline,airport", "--measure", "flights", "--mark", "(D)"),
    *("--total-label", "airline=Total", "--total-label", "airport=Total"),
]


def fill(source, *more):
    return CliRunner().invoke(main, ["fill", str(source), *FLAGS, *map(str, more)])


@pytest.mark.parametrize(
    ("flags", "said"), [([], "Guaranteed range"), (["--no-bounds"], "Ranges were not computed")]
)
def test_fill_writes_the_report_beside_the_same_table(example, tmp_path, flags, said):
    result = fill(example, "--report", report := tmp_path / "out.html", *flags)
    assert result.exit_code == 0, result.stderr
    assert result.stdout == fill(example, *flags).stdout
    assert f"Wrote the report to {report}." in result.stderr
    assert said in report.read_text("utf-8")
    assert list(tmp_path.iterdir()) == [report]


def test_fill_never_writes_over_its_input(example, tmp_path):
    source = Path(shutil.copy(example, tmp_path / "table.html"))
    result = fill(source, "--report", source)
    assert result.exit_code == 2
    assert "would be written over" in result.stderr
    assert source.read_bytes() == example.read_bytes()


def test_only_html_files_are_replaced(example, tmp_path):
    source = Path(shutil.copy(example, tmp_path))
    (link := tmp_path / "link.html").symlink_to(source)
    for path in (source, link):
        with pytest.raises(cc.InputError, match=r"End it in one of \.html, \.htm"):
            paper().solve().report(path)
    assert source.read_bytes() == example.read_bytes()


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(cc.InputError, match="Cannot write"):
        paper().solve().report(tmp_path / "nowhere" / "out.html")


def test_a_failed_write_leaves_the_old_report(tmp_path, monkeypatch):
    (path := tmp_path / "out.html").write_text("old")

    def fill_the_disk(self, text, **options):
        self.write_bytes(text[:100].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(cc.InputError, match="No space left"):
        paper().solve().report(path)
    assert {each: each.read_text() for each in tmp_path.iterdir()} == {path: "old"}


def test_ranges_at_hand_give_the_same_page(flights, tmp_path):
    solution = flights.solve()
    fresh = solution.report(tmp_path / "a.html")
    reused = solution.report(str(tmp_path / "b.html"), bounds=solution.with_bounds())
    assert fresh.read_bytes() == reused.read_bytes()
    with pytest.raises(cc.InputError, match="this solution's with_bounds"):
        solution.report(fresh, bounds=flights.bounds())


def test_true_values_under_hide_stay_out(tmp_path):
    frame = pd.DataFrame({"k": list("abc"), "v": [271828, 314159, 5], "secret": [1, 1, 0]})
    cube = cc.Cube(frame, "k", "v", hide="secret")
    solution = cc.Model(cube).add(cube.sum() == 585992).solve()
    page = solution.report(tmp_path / "out.html").read_text("utf-8")
    for text in (page, cube._repr_html_(), solution._repr_html_()):
        assert "271828" not in text.replace("271,828", "271828")


def unlabeled():
    frame = pd.DataFrame({"k": ["a", "b", None], "v": [1, np.nan, 5]})
    cube = cc.Cube(frame, "k", "v", duplicates="sum", unlabeled="assign")
    return cc.Model(cube).add(cube.sum(k="a") == 6).add(cube.sum() == 9)


def clashing_names():
    frame = pd.DataFrame({"lower": [1, 2], "tight": [0.5, 0.5], "imputed": [np.nan, 2]})
    return cc.Model(cc.Cube(frame, ["lower", "tight"], "imputed"))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: cc.Model(line([0, 0])), "No figure was hidden"),
        (lambda: cc.Model(line([np.nan])), "1 cell had no value"),
        (lambda: cc.Model(line([-4, np.nan, 1e15], lower=None)), "1 cell had no value"),
        (lambda: cc.Model(line([1], labels={"k": list("abc")}, absent=(0, 4))), "2 cells had no"),
        (unlabeled, "1 cell had no value"),
        (clashing_names, "1 cell had no value"),
    ],
)
def test_unusual_cubes_can_be_seen(make, said, tmp_path):
    from matplotlib.figure import Figure

    solution = make().solve()
    assert said in solution.report(tmp_path / "out.html").read_text("utf-8")
    assert "Solution for" in solution._repr_html_()
    assert solution.plot(kind="ranges", ax=Figure().add_subplot()).get_title("left")


def test_solving_and_reprs_load_no_drawing_library():
    script = (
        "import sys; from tests.tables_by_hand import paper; paper().solve()._repr_html_(); "
        "print({'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True) == "set()\n"
