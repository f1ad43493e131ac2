import io
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from constraintcube.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a scratch folder that holds the example data."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def example():
    """The arguments that read the example table."""
    return (
        "cancellations.csv --dims airline,airport --measure flights --mark (D) "
        "--total-label airline=Total --total-label airport=Total"
    )


@pytest.fixture
def run():
    """Run a command line, and check its exit code. ``table`` is its stdout, parsed."""

    def invoke(line, code=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        result.table = lambda: pd.read_csv(io.StringIO(result.stdout))
        return result

    return invoke
