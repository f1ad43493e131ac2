"""``constraintcube fill``."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .cluster import effort_of
from .flags import EFFORT, OUTPUT, READING, Flag, choice
from .reading import read_model
from .settings import Settings, job, picked
from .terminal import Terminal, counted, describe_ranges

if TYPE_CHECKING:
    from ..solution import Solution

ESTIMATE = [
    Flag("--method", "auto, cross_entropy, max_entropy or least_squares.", "NAME"),
    Flag("--prior", "auto, loglinear, mean, or a column.", "NAME"),
    Flag("--normalize", "Compare shares rather than amounts.", is_flag=True),
    Flag("--scale", "Make least squares the chi-square distance.", type=choice("prior")),
    Flag(
        "--reconcile",
        "Let totals that conflict bend: least_squares, least_absolute or fewest.",
        "[NORM]",
        type=choice("least_squares", "least_absolute", "fewest"),
        is_flag=False,
        flag_value="least_squares",
    ),
]
RESULT = [
    Flag("--adjusted", "Move published figures too, so that all adds up exactly.", is_flag=True),
    Flag("--no-bounds", "Write the estimates alone.", is_flag=True),
]
SHOWN = 5  # bent figures


@job({**READING, "Solving": [*ESTIMATE, *EFFORT], "Output": [*OUTPUT, *RESULT]})
def fill(settings: Settings) -> None:
    """Estimate every hidden figure, beside its guaranteed range."""
    terminal = Terminal(settings)
    with effort_of(settings) as effort:
        with terminal.doing("Reading"):
            model = read_model(settings, numeric=settings.get("prior"))
        with terminal.doing("Estimating"):
            how = picked(settings, "method", "prior", "normalize", "scale", "reconcile")
            solution = model.solve(**how, **effort)
        table = solution.table
        if not settings.get("no_bounds"):
            table = solution.with_bounds(**_for_ranges(effort), progress=terminal.progress)
    if settings.get("adjusted"):
        table = table.assign(**{model.cube.measure: solution.adjusted[model.cube.measure]})
    terminal.say(_describe(solution))
    if not settings.get("no_bounds"):
        terminal.say(describe_ranges(table))
        if solution.conditional:
            terminal.say("Exact totals were bent, so the ranges are conditional, not guaranteed.")
    terminal.write(table)


def _for_ranges(effort: Settings) -> Settings:
    """The ranges are a side problem: a solver chosen for the estimate need not solve LPs."""
    from ..solving.engine import Engine
    from ..solving.program import Kind

    chosen = Engine.of(effort.get("backend", "auto"), effort.get("solver"), None, None)
    able = chosen.for_side(Kind.LINEAR)
    return {**effort, "backend": able.backend, "solver": able.solver}


def _describe(solution: Solution) -> str:
    from ..language.labels import number

    info, bent = solution.info, solution.violations
    filled = counted(solution.table.iloc[:, -1].sum(), "figure")
    prior = f" from the {info.prior} prior" if info.prior else ""
    lines = [f"Filled {filled} by {info.method}{prior} on {info.backend}/{info.solver}."]
    if info.untouched:
        lines.append(f"No total covers {counted(info.untouched, 'hidden cell')}.")
    if len(bent):
        lines.append(f"Bent {counted(len(bent), 'total')}, most of all:")
        worst = bent.loc[bent["residual"].abs().nlargest(SHOWN).index]
        lines += [
            f"  {row['constraint']} {row['labels']}".rstrip()
            + f": {number(row['target'])} to {number(row['achieved'])}"
            for row in worst.to_dict("records")
        ]
    if info.tied:
        lines.append("Bending another set of as many totals would serve too.")
    return "\n".join(lines)
