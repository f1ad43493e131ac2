"""The public names explain themselves, and the examples in their docstrings are true."""

import doctest
import inspect
import re
import runpy
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import pytest

import constraintcube as cc

ROOT = Path(__file__).parents[1]
REFERENCE = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.glob("constraintcube/**/*.py")
    if ">>> " in path.read_text("utf-8")
)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_in_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.testmod(import_module(module), optionflags=flags)
    assert result.attempted
    assert not result.failed


def public_functions():
    for name in cc.__all__:
        if inspect.isclass(thing := getattr(cc, name)):
            members = REFERENCE["public_members"](thing)
            yield from ((f"{name}.{part}", it) for part, it in members if callable(it))
        else:
            yield name, thing


def test_return_types_are_stated():
    returns = {
        name: inspect.signature(function, annotation_format=Format.STRING).return_annotation
        for name, function in public_functions()
    }
    vague = {name for name, kind in returns.items() if kind in ("Any", inspect.Signature.empty)}
    # A CVXPY or a Pyomo object; and a table of whichever library it was given.
    assert vague <= {"Export.expression", "FDImputer.transform"}


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    lost = [p for p in paths if not ((ROOT / p).exists() or (ROOT / "constraintcube" / p).exists())]
    assert len(paths) > 50
    assert not lost


def test_the_reference_is_current():
    assert REFERENCE["PAGE"].read_text("utf-8") == REFERENCE["page"](), "run docs/make_api.py"
