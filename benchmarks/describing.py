"""Whether ``describe`` and the answers to its questions read each real table as an expert would.

``python -m benchmarks.describing`` writes a job file for each table, answers its questions, runs
the command on it, and compares the ranges with those under a preset or options written by hand.
Both sides skip the LPs, which would take hours on the largest tables.
"""

import io
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from click.testing import CliRunner

import constraintcube as cc
from benchmarks import published
from benchmarks.published import PUBLISHED
from constraintcube.cli import main as command

STUDY_LEVELS = ["province", "level"]
STUDY_PERMITS = {
    "dims": ["program", "period"],
    "measure": "permits",
    "names": STUDY_LEVELS,
    "outline": {"program": STUDY_LEVELS},
    "subtotals": "after",
    "across": "period",
    "nested": {"period": ["year", "quarter", "month"]},
    "total_labels": {"program": "Total"},
    "marks": {"--": (0, 5)},
    "rounding": 5,
}
POPULATION = {
    "dims": ["code", "sex"],
    "measure": "people",
    "encoding": "cp1252",
    "header": 8,
    "names": ["code", "name"],
    "across": "sex",
    "prefixes": "code",
    "total_labels": {"code": "DG", "sex": "Insgesamt"},
    "marks": "-",
    "where": {"code!": ["03241001", "05334002", "10041100"]},  # cities listed within a district
}
QCEW_MONTH = {"preset": "qcew", "measure": "month3_emplvl"}


class Case(NamedTuple):
    """The reference, as options or a function; answers other than the examples; a part to read."""

    reference: Any
    answers: dict[str, Any] = {}  # noqa: RUF012
    where: dict[str, str] = {}  # noqa: RUF012


CASES = {
    "CAEMP25N_GA_2001_2018.csv.gz": Case({"preset": "bea"}),
    "CAGDP2_GA_2001_2018.csv.gz": Case({"preset": "bea"}),
    "cbp05pr_mun.csv.gz": Case({"preset": "cbp"}),
    "cbp05st.zip": Case({"preset": "cbp"}, where={"fipstate": "10"}),
    "cbp06st.zip": Case({"preset": "cbp"}, where={"fipstate": "10"}),
    "cbp12us.txt.gz": Case({"preset": "cbp"}),
    "cbp17pr_co.csv.gz": Case({"preset": "cbp"}),
    "genesis_12411.csv": Case(POPULATION, {"encoding": "cp1252"}),
    "ircc_study_permits.xlsx": Case(STUDY_PERMITS, {"marks.--": [0, 5]}),
    "ircc_work_permits.xlsx": Case(published.ircc, {"marks.--": [0, 5]}),
    "qcew-de-2016q": Case(QCEW_MONTH, {"measure": "month3_emplvl"}),
    "qcew_metros.csv": Case(None),
    "qcew_us_2016.parquet": Case(QCEW_MONTH, {"measure": "month3_emplvl"}, {"area_fips": "10001"}),
    "statcan_fruit_2006.csv": Case(published.statcan, {"encoding": "cp850"}),
    "texas_2006.csv.gz": Case(published.texas),
    "waste_gen_eu.tsv.gz": Case({"preset": "eurostat"}, where={"geo": "AT"}),
}


def answered(job: str, found: cc.Description, answers: dict[str, Any]) -> str:
    """The job file with each question answered as given, or else as in its example."""
    questions = iter(found.questions)

    def line(match: re.Match[str]) -> str:
        question = next(questions)
        answer = answers.get(".".join(question.key), question.value)
        if question.key[0] == "unresolved":
            return ""
        return f"{match[1]} = {json.dumps('missing' if answer is None else answer)}"

    return re.sub(r'^([^#\n]+) = "\?\?\?"$', line, job, flags=re.MULTILINE)


def ends(ranges: pd.DataFrame) -> np.ndarray:
    """The ranges in order of size, since the two sides may name their labels differently."""
    pairs = ranges[["lower", "upper"]].to_numpy(dtype=float).round(6)
    return pairs[np.lexsort(pairs.T)]


def compare(name: str, case: Case, folder: Path) -> str:
    """One row of the table that ``main`` prints."""
    path, job, started = PUBLISHED / name, folder / f"{name}.toml", time.process_time()
    try:
        found = cc.describe(path)
    except cc.InputError as error:
        return f"| {name} | | | says: {str(error).replace(str(path), 'it')} |"
    seconds = time.process_time() - started
    found.write(job)
    job.write_text(answered(job.read_text("utf-8"), found, case.answers), "utf-8")
    flags = [f"--where={column}={label}" for column, label in case.where.items()]
    result = CliRunner().invoke(command, ["bounds", "--no-refine", "--config", str(job), *flags])
    if callable(case.reference):
        cube = case.reference()
    else:
        cube = cc.read_cube(path, **{"where": case.where, **case.reference})
    try:
        expected = ends(cc.Model(cube).bounds(refine=False))
    except cc.ConflictError as error:
        gap = re.compile(r"[\d,.]+ against [\d,.]+")
        same = result.exit_code == 3 and gap.findall(str(error)) == gap.findall(result.stderr)
        outcome = "the same conflicts" if same else "DIFFERENT"
    else:
        got = None if result.exit_code else ends(pd.read_csv(io.StringIO(result.stdout)))
        same = got is not None and got.shape == expected.shape and np.allclose(got, expected, 1e-12)
        outcome = f"the same {len(expected):,} ranges" if same else f"DIFFERENT {result.stderr}"
    how = "by preset, " * ("preset" in found.options)
    return f"| {name} | {seconds:.1f} s | {len(found.questions)} | {how}{outcome} |"


def main() -> None:
    """Print, for each table, the time and the questions of ``describe``, and the outcome."""
    print("| File | `describe` | Questions | Outcome |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            print(compare(name, case, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
