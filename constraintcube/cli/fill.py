"""``constraintcube fill``."""

from typing import TYPE_CHECKING

from ..errors import counted
from .cluster import effort_of
from .flags import EFFORT, OUTPUT, PATH, READING, RECONCILE, Flag, choice
from .reading import inputs, read_model
from .settings import Settings, job, picked
from .terminal import Terminal, describe_ranges, tidy_on_interrupt

if TYPE_CHECKING:
    from ..solution import Solution

ESTIMATE = [
    Flag("--method", "auto, cross_entropy, max_entropy or least_squares.", "NAME"),
    Flag("--prior", "auto, loglinear, mean, or a column.", "NAME"),
    Flag("--normalize", "Compare shares rather than amounts.", is_flag=True),
    Flag("--scale", "Make least squares the chi-square distance.", type=choice("prior")),
    RECONCILE,
]
RESULT = [
    Flag("--adjusted", "Move published figures too, so that all adds up exactly.", is_flag=True),
    Flag("--no-bounds", "Write the estimates alone.", is_flag=True),
    Flag("--report", "Also write a page to read in a browser.", "FILE.html", type=PATH),
]
SHOWN = 5  # bent figures


@job({**READING, "Solving": [*ESTIMATE, *EFFORT], "Output": [*OUTPUT, *RESULT]})
def fill(settings: Settings) -> None:
    """Estimate every hidden figure, beside its guaranteed range."""
    terminal, report = Terminal(settings), settings.get("report")
    if report is not None:
        from ..report.page import check_report_path

        check_report_path(report, inputs(settings))
    with effort_of(settings) as effort:
        with terminal.doing("Reading"):
            model = read_model(settings, numeric=settings.get("prior"))
        with terminal.doing("Estimating"):
            how = picked(settings, "method", "prior", "normalize", "scale", "reconcile")
            solution = model.solve(**how, **effort)
        table = solution.table
        if not settings.get("no_bounds"):
            table = solution.with_bounds(**_for_ranges(effort), progress=terminal.progress)
    if report is not None:
        with terminal.doing("Drawing the report"), tidy_on_interrupt():
            solution.report(report, bounds=False if settings.get("no_bounds") else table)
    if settings.get("adjusted"):
        table = table.assign(**{model.cube.measure: solution.adjusted[model.cube.measure]})
    terminal.say(_describe(solution))
    if not settings.get("no_bounds"):
        terminal.say(describe_ranges(table))
        if solution.conditional:
            terminal.say("Exact totals were bent, so the ranges are conditional, not guaranteed.")
    if report is not None:
        terminal.say(f"Wrote the report to {report}.")
    terminal.write(table)


def _for_ranges(effort: Settings) -> Settings:
    """The ranges are a side problem: a solver chosen for the estimate need not solve LPs."""
    from ..solving.engine import Engine
    from ..solving.program import Kind

    chosen = Engine.of(effort.get("backend", "auto"), effort.get("solver"), None, None)
    able = chosen.for_side(Kind.LINEAR)
    return {**effort, "backend": able.backend, "solver": able.solver}


def _describe(solution: Solution) -> str:
    from ..cube.labels import number
    from ..display.models import worst

    info, bent = solution.info, solution.violations
    filled = counted(solution.table.iloc[:, len(solution.cube.frame.columns)].sum(), "figure")
    prior = f" from the {info.prior} prior" if info.prior else ""
    lines = [f"Filled {filled} by {info.method}{prior} on {info.backend}/{info.solver}."]
    if len(solution.labels):
        lines.append(f"Chose labels for {counted(len(solution.labels), 'record')}.")
    if info.untouched:
        lines.append(f"No total covers {counted(info.untouched, 'hidden cell')}.")
    if len(bent):
        lines.append(f"Bent {counted(len(bent), 'total')}, most of all:")
        lines += [
            f"  {row['constraint']} {row['labels']}".rstrip()
            + f": {number(row['target'])} to {number(row['achieved'])}"
            for row in worst(bent, SHOWN).to_dict("records")
        ]
    if info.tied:
        lines.append("Bending another set of as many totals would serve too.")
    return "\n".join(lines)
