"""The commands. Each imports the library when it runs."""

import sys
import warnings
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError, counted, listing
from . import options
from .config import (
    Settings,
    effort_of,
    in_database,
    inputs,
    job,
    job_of,
    picked,
    sources,
    time_left,
)
from .options import (
    EFFORT,
    FILE,
    OUTPUT,
    PATH,
    READING,
    RECONCILE,
    SOLVER,
    SOURCE,
    ByMeasure,
    Flag,
    choice,
)
from .output import Exit, Terminal, describe_ranges, echo, tidy_on_interrupt, with_flags

if TYPE_CHECKING:
    import pandas as pd

    from ..sampling import Draws
    from ..solution import Solution


ESTIMATE = [
    Flag("--method", "auto, cross_entropy, max_entropy, least_squares or denton.", "NAME"),
    Flag("--prior", "auto, loglinear, mean, or a column.", "NAME", ByMeasure(options.only)),
    Flag("--normalize", "Compare shares rather than amounts.", is_flag=True),
    Flag("--scale", "Make least squares the chi-square distance.", type=choice("prior")),
    Flag("--along", "For denton: the dimensions of time.", "A,B", options.names),
    Flag("--criterion", "For denton.", type=choice("proportional", "additive")),
    RECONCILE,
    Flag("--solver-option solver_options", "For the solver.", "NAME=VALUE", options.solver_options),
]
RESULT = [
    Flag("--adjusted", "Move published figures too, so that all adds up exactly.", is_flag=True),
    Flag("--draws", "Write N tables that spread as the truth might.", "N", type=click.IntRange(1)),
    Flag("--seed", "Decides the draws. [default: 0]", "N", type=click.IntRange(0)),
    Flag("--no-bounds", "Write the estimates alone.", is_flag=True),
    Flag("--report", "Also write a page to read in a browser.", "FILE.html", type=PATH),
]
PARTS = [
    Flag("--part-rows", "With a folder as -o: the size of a part.", "N", type=click.IntRange(1)),
    Flag("--workers", "How many parts at once. [default: all cores]", "N", type=click.IntRange(1)),
]
ENDS = ["lower", "upper", "tight"]
SHOWN = 5  # violated totals
CONDITIONAL = "Exact totals were violated, so the ranges are conditional, not guaranteed."


@job({**READING, "Solving": [*ESTIMATE, *EFFORT], "Output": [*OUTPUT, *RESULT, *PARTS]})
def fill(settings: Settings) -> None:
    """Estimate every hidden figure, beside its guaranteed range.

    With a folder as -o, the table is filled in independent parts, each written as a Parquet file
    when it is done. Run the command again to finish a job that was stopped.
    """
    terminal = Terminal(settings, folders=True)
    if in_database(settings):
        return _fill_stored(settings, terminal)
    (_fill_whole if terminal.folder is None else _fill_folder)(settings, terminal)


def _fill_stored(settings: Settings, terminal: Terminal) -> None:
    from ..jobs.job import with_ranges

    if whole := picked(settings, "report", "draws", "adjusted", "part_rows", "workers"):
        raise InputError(f"{min(whole)}= does not go with a table that stays in its database.")
    if terminal.folder is not None:
        raise InputError("Only the filled rows are written. Give output= a file, or pass into=.")
    with effort_of(settings) as effort:
        model, how = terminal.read_model(), _estimate_options(settings)
        with terminal.doing("Estimating"):
            solution = model.solve(**how, **effort, time_limit=time_left(settings, at_least=0.5))
        terminal.say(_describe(solution))
        table = solution.filled
        try:
            if not settings.get("no_bounds"):
                effort["time_limit"] = time_left(settings)
                table = with_ranges(solution, **effort, progress=terminal.progress)
                terminal.say(describe_ranges(table, len(model.cube.measures)))
                if solution.conditional:
                    terminal.say(CONDITIONAL)
        finally:
            terminal.write(table)


def _fill_whole(settings: Settings, terminal: Terminal) -> None:
    from ..cube.filling import listed_rows
    from ..jobs.job import with_ranges
    from ..modeling.cube import data_of
    from ..report.data import LIKELY
    from ..report.page import check_report_path
    from ..sampling.draws import draws_needed

    report, count = settings.get("report"), settings.get("draws")
    bounded, how = not settings.get("no_bounds"), _estimate_options(settings)
    if misplaced := picked(settings, "part_rows", "workers"):
        raise InputError(f"{min(misplaced)}= is for a job in parts. Name a folder with output=.")
    if count and (unused := how.keys() - {"prior", "reconcile"}):
        raise InputError(f"draws= spread around the default estimate, and take no {min(unused)}=.")
    if report is not None:
        check_report_path(report, inputs(settings))
    with effort_of(settings) as effort:
        model = terminal.read_model(numeric=settings.get("prior"))
        measures = model.cube.measures
        rows = len(listed_rows(data_of(model.cube[measures[0]]))[0]) * (count or 1)
        terminal.check_size(rows, model.cube.frame.shape[1] + (1 + 3 * bounded) * len(measures))
        with terminal.doing("Estimating"):
            if count:
                draws = model.sample(count, **how, **picked(settings, "seed", "backend", "solver"))
                solution = draws.solution
            else:
                limit, draws = time_left(settings, at_least=0.5), None
                solution = model.solve(**how, **effort, time_limit=limit)
        terminal.say(_describe(solution))
        table = solution.table
        # Each step keeps what those before it gave, even if it fails itself.
        try:
            if bounded:
                effort["time_limit"] = time_left(settings)
                table = with_ranges(solution, **effort, progress=terminal.progress)
                terminal.say(describe_ranges(table, len(measures)))
                if solution.conditional:
                    terminal.say(CONDITIONAL)
        finally:
            with terminal.doing("Drawing") if draws else nullcontext():
                result = _with_values(table, solution, draws, adjust=bool(settings.get("adjusted")))
            terminal.write(result)
    if report is not None:
        if draws and len(draws) < (needed := draws_needed(LIKELY)):
            terminal.say(f"The report shows likely ranges only from {needed} draws or more.")
            draws = None
        with terminal.doing("Drawing the report"), tidy_on_interrupt():
            solution.report(report, bounds=bounded and table, draws=draws)
        terminal.say(f"Wrote the report to {report}.")


def _estimate_options(settings: Settings) -> Settings:
    return picked(settings, *(str(flag.name) for flag in ESTIMATE))


def _with_values(
    table: pd.DataFrame, solution: Solution, draws: Draws | None, *, adjust: bool
) -> pd.DataFrame:
    """The table with the estimates or, one copy below the other, with each draw."""
    import pandas as pd

    from ..cube.inputs import free_name
    from ..jobs.job import with_values

    if draws is None:
        return with_values(table, solution, adjust=adjust)
    copies = [with_values(table, draw, adjust=adjust) for draw in draws]
    stacked = pd.concat(copies, ignore_index=True)
    stacked.insert(0, free_name("draw", table.columns), stacked.index // len(table))
    return stacked


def _fill_folder(settings: Settings, terminal: Terminal) -> None:
    from ..jobs.parts import fill_parts

    if whole := picked(settings, "report", "draws"):
        raise InputError(f"{min(whole)}= needs the table in one piece. Give output= a file.")
    solve = _estimate_options(settings) | picked(settings, "time_limit")
    with effort_of(settings) as effort, tidy_on_interrupt():
        done = fill_parts(
            sources(settings),
            settings["output"],
            executor=effort.pop("executor", None),
            solve=solve | effort,
            bounds=not settings.get("no_bounds"),
            adjust=bool(settings.get("adjusted")),
            progress=terminal.progress,
            **picked(settings, "totals", "totals_column", "constraints", "part_rows", "workers"),
            **job_of(settings).options,
        )
    terminal.say_notes(done.notes)
    if done.unplaced:
        terminal.say(f"Left out {done.column} {listing(done.unplaced)}: in no part.")
    parts: dict[str, list[str]] = {}
    for failure in done.failures:
        parts.setdefault(failure.message, []).append(failure.part)
    for message, names in parts.items():
        where = f" in {done.column} {listing(names)}" if done.column else ""
        echo(f"Error{where}: {with_flags(message)}")
    terminal.say(f"{done!r}.")
    codes = {"input": Exit.BAD_INPUT, "conflict": Exit.CONFLICT, "solver": Exit.SOLVER_FAILED}
    sys.exit(max((codes[failure.kind] for failure in done.failures), default=0))


def _describe(solution: Solution) -> str:
    from ..cube.labels import number
    from ..display.models import worst
    from ..jobs.job import count_filled

    info, violated = solution.info, solution.violations
    variables = solution._problem.variables
    count = (
        len(variables.hidden)
        if variables.cubes[0].stored
        else count_filled(solution, solution.table)
    )
    filled = counted(count, "figure")
    prior = f" from the {info.prior} prior" if info.prior else ""
    lines = [f"Filled {filled} by {info.method}{prior} on {info.backend}/{info.solver}."]
    if info.out_of_time:
        lines.append("The time limit came before a better prior was learned.")
    if len(solution.labels):
        lines.append(f"Chose labels for {counted(len(solution.labels), 'record')}.")
    if info.untouched:
        lines.append(f"No total covers {counted(info.untouched, 'hidden cell')}.")
    if len(violated):
        lines.append(f"Violated {counted(len(violated), 'total')}, most of all:")
        lines += [
            f"  {row['constraint']} {row['labels']}".rstrip()
            + f": {number(row['target'])} to {number(row['achieved'])}"
            for row in worst(violated, SHOWN).to_dict("records")
        ]
    if info.tied:
        lines.append("Relaxing another set of as many totals would serve too.")
    return "\n".join(lines)


QUESTION = [
    Flag("--query", 'Such as year=2020,age=65 or sum(age="65") / sum().', "TEXT", multiple=True),
    Flag("--by", "One range for each group; DIM=DEPTH in a tree.", "A,B", options.grouping),
    Flag("--no-refine", "Answer at once, with ranges that may be wider.", is_flag=True),
    Flag("--explain", "Print the figures that prove each query's range.", is_flag=True),
]


@job({**READING, "The question": QUESTION, "Solving": EFFORT, "Output": OUTPUT})
def bounds(settings: Settings) -> None:
    """The guaranteed range of every hidden figure, or of a query."""

    from ..jobs.queries import read_query

    terminal = Terminal(settings)
    texts = settings.get("query") or (["sum()"] if "by" in settings else [])
    if settings.get("explain") and ("by" in settings or not texts):
        raise click.UsageError("--explain needs a --query, and no --by.")
    with effort_of(settings) as effort:
        model = terminal.read_model()
        queries = {text: read_query(text, model.cube, settings.get("by")) for text in texts}
        effort |= {"refine": not settings.get("no_refine"), "progress": terminal.progress}

        def answer(query: Any = None) -> Any:
            return model.bounds(query, **effort, time_limit=time_left(settings))

        answers = {text: answer(query) for text, query in queries.items()}
        ranges = _stacked(answers) if answers else answer()
    for query in queries.values() if settings.get("explain") else ():
        echo(model.explain(query))
    terminal.say(describe_ranges(ranges))
    terminal.write(ranges)


def _stacked(answers: dict[str, Any]) -> pd.DataFrame:
    """One table, which names the query of each row unless all are groups of the same one."""
    import pandas as pd

    from ..cube.inputs import free_name

    frames = [
        one if isinstance(one, pd.DataFrame) else pd.DataFrame([[*one, one.tight]], columns=ENDS)
        for one in answers.values()
    ]
    if len(frames) == 1 and frames[0].shape[1] > 3:
        return frames[0]
    table = pd.concat(frames, ignore_index=True)
    ends = frames[0].columns[-3:]
    table = table[[*table.columns.drop(ends), *ends]]
    texts = pd.Index(list(answers)).repeat([len(frame) for frame in frames])
    table.insert(0, free_name("query", table.columns), texts)
    return table


@job({**READING, "Solving": EFFORT[:-1], "Output (the figures of each conflict)": OUTPUT})
def diagnose(settings: Settings) -> None:
    """Say whether the totals pin the cells, leave room, or conflict."""
    terminal = Terminal(settings)
    model = terminal.read_model()
    with terminal.doing("Checking"):
        effort = picked(settings, "backend", "solver")
        diagnosis = model.diagnose(**effort, time_limit=time_left(settings), progress=False)
        account = with_flags(str(diagnosis))
    if picked(settings, "output", "format"):
        terminal.say(account)
        terminal.write(diagnosis.to_frame())
    else:
        echo(account, err=False)
    if diagnosis.conflicts:
        sys.exit(Exit.CONFLICT)


PROTECTION = [
    Flag("--protection", "The margin to reach: 10%, or a column.", "SHARE", options.number_or_name),
    Flag("--margin", "A least margin, in the measure's units.", "X", type=click.FloatRange(0)),
]


@job({**READING, "Protection": PROTECTION, "Solving": EFFORT, "Output": OUTPUT})
def audit(settings: Settings) -> None:
    """Find the hidden figures that a reader can work out.

    Exits with 0 only if every one is proved safe: 5 if any is disclosed, else 6.
    """
    from .. import auditing

    terminal = Terminal(settings)
    with effort_of(settings) as effort:
        model = terminal.read_model(numeric=settings.get("protection"))
        needs = picked(settings, "protection", "margin")
        needs["time_limit"] = time_left(settings)
        found = auditing.audit(model, **needs, **effort, progress=terminal.progress)
    terminal.say(str(found))
    terminal.write(found.table)
    if not found.safe:
        sys.exit(Exit.DISCLOSED if len(found.disclosed) else Exit.UNDECIDED)


SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
TRIALS = [
    Flag("--share", "How much to hide in a round. [default: 0.1]", "SHARE", type=SHARE),
    Flag("--repeats", "How many rounds.", "N", type=click.IntRange(1)),
    Flag("--seed", "Decides which cells are hidden. [default: 0]", "N", type=click.IntRange(0)),
    Flag("--level", "Write likely ranges at this level, such as 0.9.", "SHARE", type=SHARE),
]


@job({**READING, "Trials": TRIALS, "Solving": [RECONCILE, *SOLVER], "Output": OUTPUT})
def backtest(settings: Settings) -> None:
    """Hide known cells, and rank the methods on filling them."""
    from .. import backtesting

    terminal = Terminal(settings)
    model = terminal.read_model()
    with terminal.doing("Backtesting"):
        how = picked(settings, "share", "repeats", "seed", "reconcile", "backend", "solver")
        found = backtesting.backtest(model, **how)
    if "level" in settings:
        terminal.say(repr(found))
        terminal.write(found.likely_ranges(settings["level"], progress=terminal.progress))
        return
    terminal.say(
        f"Hid {counted(found.cells, 'known cell')} in {counted(found.repeats, 'round')}; "
        f"the totals pinned {found.pinned:,}."
    )
    terminal.write(found.table)


IMPUTING = [
    Flag("--columns", "The columns to fill. [default: all categories]", "A,B", options.names),
    Flag("--mark marks", "Text that is a hole, as a blank is.", "MARK", multiple=True),
    Flag("--strategy", "The likeliest value, or a drawn one.", type=choice("mode", "sample")),
    Flag("--max-size", "The most columns in one dependency. [default: 2]", "N", type=int),
    Flag("--min-confidence", "Leave less likely values empty.", "P", type=click.FloatRange(0, 1)),
    Flag("--random-state", "The seed of --strategy sample.", "N", type=int),
]


@job({"The table": [*SOURCE, *FILE], "Imputing": IMPUTING, "Output": OUTPUT})
def impute(settings: Settings) -> None:
    """Fill categorical columns from the columns that determine them."""
    from ..categorical import FDImputer
    from ..tables.records import read_records
    from ..tables.writing import TextStyle

    terminal, named = Terminal(settings), settings.get("columns", [])
    with terminal.doing("Reading"):
        reading = picked(settings, "header", "notes", "sheet", "encoding", "delimiter")
        marks = settings.get("marks", ())
        records = read_records(sources(settings), named, marks, **reading)
    values = records.values
    terminal.say_notes(records.table.notes)
    if records.units_row:
        terminal.say("The row below the header holds units, not a record. It is left as it is.")
    how = picked(settings, "strategy", "max_size", "min_confidence", "random_state")
    imputer = FDImputer(named or None, **how)
    with terminal.doing("Imputing"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        filled = imputer.fit_transform(values)
    for line in (*imputer.describe().splitlines(), *(str(each.message) for each in caught)):
        terminal.say(with_flags(line))
    holes, left = values.isna().sum(), filled.isna().sum()
    terminal.say(f"Filled {counted((holes - left).sum(), 'hole')} and left {left.sum():,}.")
    delimiter = records.table.delimiter
    encoding = settings.get("encoding", "utf-8") if delimiter else "utf-8"
    style = TextStyle(delimiter or ",", encoding, bool(delimiter), records.headings)
    terminal.write(records.with_holes_from(filled), style)


@job({"Output": [Flag("--format", "Print it as data.", type=choice("csv", "tsv", "json"))]})
def solvers(settings: Settings) -> None:
    """List the installed backends and what their solvers can do."""
    from ..solving import engine

    found = engine.solvers()
    if "format" in settings:
        Terminal(settings).write(found)
    else:
        click.echo(found.replace({True: "yes", False: "-"}).to_string(index=False))
