"""``constraintcube backtest``."""

import click

from ..errors import counted
from .flags import OUTPUT, READING, RECONCILE, SOLVER, Flag
from .reading import read_model
from .settings import Settings, job, picked
from .terminal import Terminal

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
    with terminal.doing("Reading"):
        model = read_model(settings)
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
