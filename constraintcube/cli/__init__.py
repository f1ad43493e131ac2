"""The ``constraintcube`` command.

Nothing here imports NumPy or pandas until a command runs, so that ``--help`` is instant.
"""

import click

from .commands import audit, backtest, bounds, diagnose, fill, impute, solvers
from .describe import DESCRIBE
from .output import ReportingGroup

__all__ = ["main"]


@click.group(
    cls=ReportingGroup,
    commands=[DESCRIBE, fill, bounds, diagnose, audit, backtest, impute, solvers],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 2 bad input, 3 the totals conflict, 4 a solver failed, "
    "5 an audit found a disclosure, 6 an audit is undecided.",
)
@click.version_option(package_name="constraintcube")
def main() -> None:
    """Fill the holes in a table from the totals that are known.

    \b
    constraintcube fill jobs.csv --dims county,industry --measure jobs \\
        --total-label county=Total --total-label industry=All --mark "(D)"
    """
