"""``constraintcube solvers``."""

import click

from .flags import Flag, choice
from .terminal import Terminal


@click.command(params=[Flag("--format", "Print it as data.", type=choice("csv", "tsv", "json"))])
def solvers(format: str | None) -> None:
    """List the installed backends and what their solvers can do."""
    from ..solving import engine

    found = engine.solvers()
    if format is not None:
        Terminal({"format": format}).write(found)
        return
    from rich.console import Console
    from rich.table import Table

    table = Table(*found.columns, box=None, pad_edge=False)
    for backend, solver, *able in found.itertuples(index=False):
        table.add_row(backend, solver, *("yes" if can else "-" for can in able))
    Console().print(table)
