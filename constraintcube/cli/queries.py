"""The text of ``--query``, as an expression of the cube. It is parsed, never run as Python."""

import ast
import operator
import re
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .options import names

if TYPE_CHECKING:
    from ..modeling.cube import Cube
    from ..modeling.expression import Expression

AGGREGATES = ("sum", "avg", "min", "max")
_CALL = re.compile(rf"[^=]*\b({'|'.join(AGGREGATES)})\s*\(")
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def read_query(text: str, cube: Cube, by: Any) -> Expression:
    """``county=Kent,year=2020`` for a sum, or arithmetic on ``sum(county="Kent")`` and the like."""
    if not _CALL.match(text):
        return cube.sum(_selection(text), by=by)
    try:
        query: Expression = _evaluated(ast.parse(text.strip(), mode="eval").body, cube, by)
    except InputError:
        raise
    except SyntaxError, ValueError, TypeError, ZeroDivisionError:
        raise InputError(
            f"Cannot read the query {text!r}. It may hold numbers, + - * /, and sum, avg, min or "
            """max of a selection with its labels in quotes, as in sum(county="Kent") / sum()."""
        ) from None
    return query


def _selection(text: str) -> dict[str, list[str]]:
    """A part with no ``=`` is one more label of the name before it."""
    selection: dict[str, list[str]] = {}
    labels = None
    for part in names([re.sub(r'([^,="]+)=\s*"', r'"\1=', text)]):
        name, equals, label = part.partition("=")
        if equals:
            labels = selection.setdefault(name.strip(), [])
        if labels is None:
            raise InputError(f"A query is like county=Kent,year=2020 or sum(), not {text!r}.")
        labels.append(label.strip() if equals else part)
    return selection


def _evaluated(node: ast.expr, cube: Cube, by: Any) -> Any:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluated(left, cube, by), _evaluated(right, cube, by))
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluated(operand, cube, by)
        case ast.Constant(int() | float() as number):
            return number
        case ast.Call(ast.Name(name), args, keywords) if name in AGGREGATES and len(args) < 2:
            selection = dict(*map(ast.literal_eval, args))
            for word in keywords:
                if word.arg in selection:
                    raise InputError(f"The query selects {word.arg} twice. Give a list of labels.")
                selection[word.arg] = ast.literal_eval(word.value)
            options = {"by": selection.pop("by", by)}
            if name == "sum":
                options["weights"] = selection.pop("weights", None)
            return getattr(cube, name)(selection, **options)
    raise ValueError(node)
