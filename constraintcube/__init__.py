"""Fill the holes in a table from the totals that are known.

A ``Cube`` describes a table, and its methods give expressions. A ``Model`` collects constraints on
them, and gives estimates (``solve``), guaranteed ranges (``bounds``) and conflicts (``diagnose``).
``read_cube`` makes a cube from a published file.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import ConflictError, ConstraintCubeError, InputError, SolverError

if TYPE_CHECKING:
    from .auditing import Audit, audit
    from .backtesting import Backtest, backtest
    from .bounds.exact import Term
    from .bounds.explain import Explanation, Proof
    from .bounds.queries import Range
    from .categorical import FDImputer, find_dependencies
    from .conflicts.conflict import Conflict
    from .conflicts.diagnosis import Diagnosis
    from .estimation.summary import Info
    from .export import Export
    from .jobs.parts import Parts, fill_parts
    from .model import Model
    from .modeling.constraint import Constraint
    from .modeling.cube import Cube
    from .modeling.expression import Expression
    from .sampling import Draws, Interval
    from .solution import Solution
    from .solving.engine import solvers
    from .tables import read_cube
    from .tables.describing import Description, describe

# Names load on first use, so that `--help` and `import constraintcube` wait for no library.
_HOMES = {
    "Audit": "auditing",
    "Backtest": "backtesting",
    "Conflict": "conflicts.conflict",
    "Constraint": "modeling.constraint",
    "Cube": "modeling.cube",
    "Description": "tables.describing",
    "Diagnosis": "conflicts.diagnosis",
    "Draws": "sampling",
    "Explanation": "bounds.explain",
    "Export": "export",
    "Expression": "modeling.expression",
    "FDImputer": "categorical",
    "Info": "estimation.summary",
    "Interval": "sampling",
    "Model": "model",
    "Parts": "jobs.parts",
    "Proof": "bounds.explain",
    "Range": "bounds.queries",
    "Solution": "solution",
    "Term": "bounds.exact",
    "audit": "auditing",
    "backtest": "backtesting",
    "describe": "tables.describing",
    "fill_parts": "jobs.parts",
    "find_dependencies": "categorical",
    "read_cube": "tables",
    "solvers": "solving.engine",
}

__all__ = [
    "Audit",
    "Backtest",
    "Conflict",
    "ConflictError",
    "Constraint",
    "ConstraintCubeError",
    "Cube",
    "Description",
    "Diagnosis",
    "Draws",
    "Explanation",
    "Export",
    "Expression",
    "FDImputer",
    "Info",
    "InputError",
    "Interval",
    "Model",
    "Parts",
    "Proof",
    "Range",
    "Solution",
    "SolverError",
    "Term",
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
