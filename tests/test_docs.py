"""The README, the manual and the examples run, and print what they show.

A page's ``python`` blocks run as one script; ``py`` blocks do not run. A ``text output`` block is
what the block before it prints, with ``...`` for anything left out. A command must exit with 0,
unless its line ends in a comment such as ``# exit code 3``.
"""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import matplotlib
import pytest
from click.testing import CliRunner
from matplotlib import pyplot

from constraintcube.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
QUICKER = {"paper_experiments.py": ["--draws", "1"]}


class Block(NamedTuple):
    language: str
    code: str
    line: int
    output: str | None


def blocks(page, language):
    text = page.read_text("utf-8")
    fences = list(FENCE.finditer(text))
    outputs = [fence[2] if fence[1] == "text output" else None for fence in fences[1:]]
    return [
        Block(language, fence[2], text.count("\n", 0, fence.start(2)), output)
        for fence, output in zip(fences, [*outputs, None], strict=False)
        if fence[1] == language
    ]


def commands(page):
    """The page's commands on the example data, each with the output shown for it."""
    for block in blocks(page, "sh"):
        for line in block.code.replace("\\\n", " ").splitlines():
            program, _, arguments = line.removeprefix("uv run ").partition(" ")
            if program == "constraintcube" and "examples/" in arguments:
                yield pytest.param(arguments, block.output, id=f"{page.name}:{block.line}")


def shows(printed, shown):
    parts = (re.escape(part) for part in shown.split("..."))
    trimmed = re.sub(r" +$", "", printed, flags=re.MULTILINE)
    return re.search("^" + ".*".join(parts), trimmed, re.MULTILINE | re.DOTALL)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a script in this process, which has the libraries loaded, and give what it prints."""
    matplotlib.use("agg")

    def printed(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    yield printed
    pyplot.close("all")


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def name(path):
    return str(path.relative_to(ROOT))


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Work in a scratch folder that holds a copy of the examples."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_blocks(page, clone, run):
    script = ""
    for block in (found := blocks(page, "python")):  # on the page's lines, for tracebacks
        script += "\n" * (block.line - script.count("\n")) + block.code
    (clone / "page.py").write_text(script, "utf-8")
    printed = run("page.py")
    for block in found:
        assert shows(printed, block.output or ""), f"line {block.line}; it printed:\n{printed}"


@pytest.mark.parametrize(("arguments", "shown"), [c for page in PAGES for c in commands(page)])
def test_commands(arguments, shown, clone):
    result = CliRunner().invoke(main, shlex.split(arguments, comments=True))
    code = re.search(r"# exit code (\d+)$", arguments)
    assert result.exit_code == (int(code[1]) if code else 0), result.output
    assert shows(result.output, shown or ""), result.output


def test_the_readme_shows_the_output_of_its_main_command(clone):
    ((arguments, shown),) = (command.values for command in commands(PAGES[0]))
    result = CliRunner().invoke(main, shlex.split(arguments))
    assert result.exit_code == 0
    assert result.stdout.startswith(shown.removesuffix("...\n"))
    assert (clone / "report.html").is_file()


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_examples(script, clone, run, request):
    if re.search(r"CONSTRAINTCUBE_DATA|(from|import) benchmarks", script.read_text("utf-8")):
        request.getfixturevalue("data")
    assert run(name(script), *QUICKER.get(script.name, ())).strip()


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("examples/**/*.md"))], ids=name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
