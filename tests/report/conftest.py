import shutil
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import constraintcube as cc

mpl.use("agg")


@pytest.fixture
def example():
    """The path of the example table."""
    return Path(__file__).parents[2] / "examples" / "data" / "cancellations.csv"


@pytest.fixture
def flights(example):
    """A model of the example table. Three of its seven hidden cells are pinned."""
    cube = cc.read_cube(
        example,
        dims=["airline", "airport"],
        measure="flights",
        total_labels={"airline": "Total", "airport": "Total"},
        marks={"(D)": None},
        integer=True,
    )
    return cc.Model(cube)


@pytest.fixture
def awkward_labels():
    return [
        "</script><b id=stray>bold</b>",
        "<!-- <script>",
        'A & B "quoted"',
        r"$\nosuch$ to $10",
        "{{ 7 * 7 }}",
        "Zürich 東京",
    ]


@pytest.fixture
def awkward(awkward_labels):
    """A model in conflict, whose every name would mean something to HTML, TeX or Jinja2."""
    dim, measure = "<i id=stray>$a_$", "<u id=stray>$\\m$"
    frame = pd.DataFrame({dim: awkward_labels * 2, "side": ["<l>"] * 6 + ["$\\r$\x07"] * 6})
    cube = cc.Cube(frame.assign(**{measure: [np.nan] * 6 + [1.0] * 6}), [dim, "side"], measure)
    totals = pd.Series(4.0, index=pd.Index(awkward_labels, name=dim))
    model = cc.Model(cube).add(cube.sum(by=dim) == totals, name="<em id=stray>")
    return model.add(cube.sum() == 31, name="$\\all$")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install chromium to test the report in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Open a file offline. Any error, or a request for anything else, fails the test."""
    context, complaints = browser.new_context(offline=True), []

    def open_file(path):
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda sent: sent.url == path.as_uri() or complaints.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert not complaints
