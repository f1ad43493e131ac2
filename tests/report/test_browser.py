"""The report, as a reader meets it in Chromium."""

import numpy as np
import pandas as pd
import pytest

import constraintcube as cc
from benchmarks import published
from tests.tables_by_hand import line, paper, two_way


@pytest.fixture
def shown(opened, tmp_path):
    return lambda solution, **options: opened(solution.report(tmp_path / "out.html", **options))


def rows(page, table="rows"):
    cells = "lines => lines.map(line => [...line.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"#{table} tbody tr").evaluate_all(cells)


def tiles(page):
    return [" ".join(text.split()) for text in page.locator(".tile").all_text_contents()]


def pictures(page):
    """Whether each picture could be decoded."""
    return page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)")


def test_the_page_says_what_was_hidden_and_how_it_was_filled(flights, shown):
    page = shown(flights.solve("least_squares", backend="cvxpy", solver="osqp"))
    assert page.title() == "flights by airline, airport"
    assert tiles(page) == [
        "7 hidden, of 20 figures",
        "3 pinned to one value",
        "4 confined to a range",
        "0 unbounded",
        "0 totals violated",
    ]
    assert pictures(page) == [True, True]
    method = page.locator("#method dd").all_inner_texts()
    assert method[:4] == ["least_squares", "none", "cvxpy", "osqp"]
    assert "The exact totals agree" in page.inner_text("#conflicts")
    assert page.locator("#hidden .count").first.inner_text() == "2 of 4"


def test_the_table_holds_every_row_with_its_range(flights, shown):
    solution = flights.solve()
    expected = [
        [airline, airport, f"{value:,}", *(f"{end:.0f}" if filled else "" for end in ends)]
        for airline, airport, value, filled, *ends, _ in solution.with_bounds().to_numpy()
    ]
    assert [row[:5] for row in rows(shown(solution))] == expected


def test_search_filter_and_sort(flights, shown):
    page = shown(flights.solve())
    page.fill("#search", "jfk UNIT")
    assert rows(page) == [["United", "JFK", "44", "44", "44", "one value"]]
    page.fill("#search", "nowhere")
    assert (rows(page), page.inner_text("#status")) == ([], "No row matches")
    page.fill("#search", "")
    page.select_option("#filter", "pinned")
    page.click("[data-sort=value]")
    assert [row[2] for row in rows(page)] == ["44", "74", "77"]
    page.click("[data-sort=value]")
    assert [row[2] for row in rows(page)] == ["77", "74", "44"]


def test_paging_and_natural_order(shown):
    page = shown(two_way(np.full((12, 3), np.nan), [3] * 12, [12] * 3).solve())
    assert page.is_disabled("#previous")
    page.click("[data-sort='0']")
    page.click("#next")
    assert page.inner_text("#status") == "26 to 36 of 36"
    assert rows(page)[-1][:2] == ["r11", "c2"]
    assert page.is_disabled("#next")


def test_ranges_are_rounded_outward_and_may_be_open(shown):
    cube = line([np.nan, np.nan, 1234.5678])
    model = cc.Model(cube).add(cube.sum(k="a").between(1.239, 7.001))
    page = shown(model.solve("least_squares"))
    assert [row[1:] for row in rows(page)] == [
        ["1.24", "1.23", "7.01", ""],
        ["0", "0", "∞", "unbounded"],
        ["1,234.5678", "", "", ""],
    ]
    page.select_option("#filter", "unbounded")
    assert [row[0] for row in rows(page)] == ["b"]
    assert "No total covers 1 hidden cell" in page.inner_text("#hidden")


def test_float32_figures_appear_as_they_were_written(shown):
    frame = pd.DataFrame({"k": ["a", "b"], "v": np.array([0.1, 2.7], dtype="float32")})
    page = shown(cc.Model(cc.Cube(frame, "k", "v")).solve())
    assert [row[1] for row in rows(page)] == ["0.1", "2.7"]


def test_bent_exact_totals_make_the_ranges_conditional(shown):
    page = shown(paper("over").solve(reconcile=True))
    assert "No range is guaranteed" in page.inner_text(".warning")
    assert page.inner_text("[data-sort=width]") == "Conditional range"
    assert "a gap of" in page.locator("summary").first.inner_text()
    violated = rows(page, "violated")
    assert violated[0] == ["abc", "", "exact", "7", "6.714285714", "0.2857142857"]
    assert sorted(row[0] for row in violated) == ["ab", "abc", "ac", "bc"]


def test_a_bent_soft_total_leaves_the_ranges_guaranteed(shown):
    model = paper()
    page = shown(model.add(model.cube.sum() == 9, name="guess", priority="weak").solve())
    assert rows(page, "violated") == [["guess", "", "weak", "9", "8", "1"]]
    assert page.inner_text("[data-sort=width]") == "Guaranteed range"
    assert page.locator(".warning").count() == 0


def test_labels_stay_text(awkward, awkward_labels, shown):
    page = shown(awkward.solve(reconcile=True), title="</title><s id=stray>")
    assert page.locator("#stray").count() == 0
    assert page.title() == page.inner_text("h1") == "</title><s id=stray>"
    assert [row[0] for row in rows(page)] == awkward_labels * 2
    assert pictures(page) == [True, True]
    assert "<em id=stray>" in page.locator("#conflicts pre").first.inner_text()
    page.fill("#search", "zurich 東")
    assert len(rows(page)) == 2


def test_notebook_reprs_keep_labels_as_text(awkward, opened, tmp_path):
    things = [awkward.cube, awkward, awkward.diagnose(), awkward.solve(reconcile=True)]
    cards = "".join(thing._repr_html_() for thing in things)
    (path := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{cards}", "utf-8")
    page = opened(path)
    assert page.locator("#stray").count() == 0
    texts = page.locator("body > div").all_inner_texts()
    assert ["id=stray>" in text for text in texts] == [True] * 4


def test_names_and_levels_can_be_searched(shown):
    frame = pd.DataFrame(
        {
            "code": ["01", "02", "03"] * 2,
            "note": ["private", "remark"] * 3,
            "name": ["Kent", "Essex", "Devon"] * 2,
            "coast": ["East", "East", "West"] * 2,
            "year": [2025] * 3 + [2026] * 3,
            "jobs": [1, 2, 3, 4, np.nan, 6],
        }
    )
    cube = cc.Cube(frame, ["code", "year"], "jobs", hierarchies={"code": ["coast"]})
    page = shown(cc.Model(cube).solve())
    page.fill("#search", "east essex 2026")
    assert [row[:2] for row in rows(page)] == [["02\nEssex, East", "2026"]]
    assert "remark" not in page.content()


def test_without_ranges(flights, shown):
    page = shown(flights.solve(), bounds=False)
    assert "Ranges were not computed" in page.inner_text("#ranges")
    assert rows(page)[4] == ["JetBlue", "EWR", "74"]


def test_it_fits_a_phone(flights, shown):
    page = shown(flights.solve())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_texas_keeps_only_one_page_of_rows_as_elements(data, shown):
    page = shown(cc.Model(published.texas()).solve(prior="mean"), refine=False)
    assert page.inner_text("#status") == "1 to 25 of 100,449"
    assert page.locator("*").count() < 1000
    assert "perhaps not the narrowest" in page.inner_text("#ranges")
    page.fill("#search", "texas 113110")
    assert [[row[0], row[1], row[3], row[4]] for row in rows(page)] == [
        ["Texas", "113110", "0", "130"]
    ]


def test_buttons_switch_between_measures(shown):
    frame = pd.DataFrame({"shop": list("abT"), "units": [None, 2, 5], "sales": [None, None, 40]})
    cube = cc.Cube(frame, "shop", ["units", "sales"], total_labels={"shop": "T"})
    model = cc.Model(cube).add(cube["sales"].cells() >= 5 * cube["units"].cells())
    page = shown(model.solve())
    assert page.title() == "units, sales by shop"
    assert rows(page)[0][:4] == ["a", "3", "3", "3"]
    assert not page.is_visible("#rows-1")
    page.click("button:text-is('sales')")
    assert (page.is_visible("#rows"), page.is_visible("#rows-1")) == (False, True)
    assert [row[2:4] for row in rows(page, "rows-1")[:2]] == [["15", "30"], ["10", "25"]]
    assert page.locator(".tile:visible b").first.inner_text() == "2"
    page.fill("#search-1", "b")
    assert len(rows(page, "rows-1")) == 1


def test_linked_cubes_each_have_their_own_table(shown):
    ages = cc.Cube(pd.DataFrame({"age": ["young", "old"], "n": [None, 4]}), "age", "n")
    towns = cc.Cube(pd.DataFrame({"town": list("XYZ"), "n": [1, 2, 7]}), "town", "n")
    page = shown(cc.Model(ages, towns).add(ages.sum() == towns.sum()).solve())
    assert page.locator(".measures button").all_inner_texts() == ["n by age", "n by town"]
    assert rows(page)[0][:2] == ["young", "6"]
    page.click("button:text-is('n by town')")
    assert [row[0] for row in rows(page, "rows-1")] == list("XYZ")


def test_likely_ranges_are_shown_inside_the_guaranteed_ones(shown):
    values = np.random.default_rng(0).poisson(100, (9, 9)).astype(float)
    totals, values[:3, :3] = values.sum(axis=1), np.nan
    cube = cc.Cube.from_array(values, dims=["r", "c"])
    draws = (
        cc.Model(cube)
        .add(cube.sum(by="r") == dict(enumerate(totals)))
        .sample(19, prior="loglinear")
    )
    page, first = shown(draws.solution, draws=draws), draws.interval().iloc[0]
    low, high = map(float, rows(page)[0][-1].split(" to "))
    assert [low, high] == pytest.approx([first["lower"], first["upper"]], abs=0.01)
    outer, inner = (page.locator(name).first.bounding_box() for name in (".range", ".range i"))
    assert outer["x"] < inner["x"] < inner["x"] + inner["width"] < outer["x"] + outer["width"]
    bars = {
        one.get_label(): one for one in draws.solution.plot(kind="ranges", draws=draws).collections
    }
    starts = sorted(segment[0, 0] for segment in bars["likely range"].get_segments())
    assert starts == pytest.approx(sorted(draws.interval()["lower"]))
