"""Fill the holes in a table from the totals that are known."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import ConflictError, ConstraintCubeError, InputError, SolverError

if TYPE_CHECKING:
    from .auditing import audit
    from .backtesting import Backtest, backtest
    from .bounds.queries import Range
    from .categorical import FDImputer, find_dependencies
    from .jobs.parts import Parts, fill_parts
    from .model import Model
    from .modeling.cube import Cube
    from .sampling import Draws, Interval
    from .solution import Solution
    from .solving.engine import solvers
    from .tables import read_cube
    from .tables.describing import Description, describe

# Names load on first use, so that `--help` and `import constraintcube` wait for no library.
_HOMES = {
    "Backtest": "backtesting",
    "Cube": "modeling.cube",
    "Draws": "sampling",
    "Interval": "sampling",
    "FDImputer": "categorical",
    "Model": "model",
    "Parts": "jobs.parts",
    "fill_parts": "jobs.parts",
    "Range": "bounds.queries",
    "Solution": "solution",
    "audit": "auditing",
    "backtest": "backtesting",
    "solvers": "solving.engine",
    "find_dependencies": "categorical",
    "read_cube": "tables",
    "describe": "tables.describing",
    "Description": "tables.describing",
}

__all__ = [
    "Backtest",
    "ConflictError",
    "ConstraintCubeError",
    "Cube",
    "Description",
    "Draws",
    "FDImputer",
    "InputError",
    "Interval",
    "Model",
    "Parts",
    "Range",
    "Solution",
    "SolverError",
    "audit",
    "backtest",
    "describe",
    "fill_parts",
    "find_dependencies",
    "read_cube",
    "solvers",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
