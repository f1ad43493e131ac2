"""Queries and constraints written as text. The text is parsed, never run as Python.

The syntax is the library's own without ``cube.``: ``sum(county="Kent") / sum()``. With several
measures each is named, as in ``wages.sum(by="year")``, and a name alone stands for its cells.
"""

import ast
import csv
import operator
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from ..errors import InputError, suggestion
from ..modeling.constraint import Constraint
from ..modeling.cube import Cube
from ..modeling.expression import Expression

AGGREGATES = ("sum", "avg", "min", "max")
METHODS = ("shift", "diff", "cumsum", "rename")
_CALL = re.compile(rf"[^=]*\b({'|'.join(AGGREGATES)}|cells)\s*\(")
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_COMPARISONS: dict[type, Any] = {ast.Eq: operator.eq, ast.LtE: operator.le, ast.GtE: operator.ge}


def read_query(text: str, cube: Cube, by: Any) -> Expression:
    """``county=Kent,year=2020`` for a sum, or arithmetic on ``sum(county="Kent")`` and the like."""
    if not _CALL.match(text) and ("=" in text or len(cube.measures) == 1):
        selection = _selection(text)
        named = selection.pop("measure", ()) if len(cube.measures) > 1 else ()
        sums = [cube[name].sum(selection, by=by) for name in named] or [cube.sum(selection, by=by)]
        return sum(sums[1:], sums[0])
    with _parsed(text, "query") as node:
        if not isinstance(query := _evaluated(node, cube, by), Expression):
            raise ValueError(text)
    return query


def read_constraints(text: str, cube: Cube) -> list[Constraint]:
    """The comparisons in ``sum(by="year") <= 100``; a chain such as ``1 <= x <= 2`` has two."""
    with _parsed(text, "constraint") as node:
        if not isinstance(node, ast.Compare) or {*map(type, node.ops)} - _COMPARISONS.keys():
            raise InputError(f"The constraint {text!r} needs one of ==, <= and >=.")
        sides = pairwise(_evaluated(side, cube, None) for side in (node.left, *node.comparators))
        found = [_COMPARISONS[type(op)](*pair) for op, pair in zip(node.ops, sides, strict=True)]
        if not all(isinstance(one, Constraint) for one in found):
            raise ValueError(text)
    return found


def holds_by_label(text: str, dim: str, levels: Collection[str]) -> bool:
    """Whether a constraint says the same of each label of a dimension, and links no two."""
    with _parsed(text, "constraint") as root:
        nodes, groupings = list(ast.walk(root)), 0
        for node in nodes:
            if isinstance(node, ast.Call) and _function(node) in AGGREGATES:
                by = next((_literal(k.value) for k in node.keywords if k.arg == "by"), ())
                if dim not in ([by] if isinstance(by, str | dict) else by):
                    return False
                groupings += 1
    words = [getattr(node, "arg", None) or getattr(node, "value", None) for node in nodes]
    mentions = sum(isinstance(word, str) and word in (dim, *levels) for word in words)
    return mentions == groupings and not any(isinstance(node, ast.Dict) for node in nodes)


@contextmanager
def _parsed(text: str, what: str) -> Iterator[ast.expr]:
    try:
        yield ast.parse(f"({text}\n)", mode="eval").body
    except InputError as error:
        raise InputError(f"In {text!r}: {error}") from error
    except SyntaxError, ValueError, TypeError, ZeroDivisionError, RecursionError:
        raise InputError(
            f"Cannot read the {what} {text!r}. It may hold numbers, + - * /, and sum, avg, min, "
            """max or cells of a selection with its labels in quotes, as in sum(county="Kent")."""
        ) from None


def _selection(text: str) -> dict[str, list[str]]:
    """A part with no ``=`` is one more label of the name before it."""
    selection: dict[str, list[str]] = {}
    labels = None
    for part in next(csv.reader([re.sub(r'([^,="]+)=\s*"', r'"\1=', text)], skipinitialspace=True)):
        name, equals, label = part.partition("=")
        if equals:
            labels = selection.setdefault(name.strip(), [])
        if labels is None:
            raise InputError(f"A query is like county=Kent,year=2020 or sum(), not {text!r}.")
        labels.append((label if equals else part).strip())
    return selection


def _evaluated(node: ast.expr, cube: Cube, by: Any) -> Any:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluated(left, cube, by), _evaluated(right, cube, by))
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluated(operand, cube, by)
        case ast.Constant(int() | float()) | ast.Dict():
            return _literal(node)
        case ast.Name() | ast.Subscript():
            return _measure(node, cube).cells()
        case ast.Call(ast.Name("abs"), [operand], []):
            return abs(_evaluated(operand, cube, by))
        case ast.Call(ast.Attribute(operand, name), args) if name in METHODS:
            if isinstance(expression := _evaluated(operand, cube, by), Expression):
                return getattr(expression, name)(*map(_literal, args), **_keywords(node))
        case ast.Call(function, args) if (name := _function(node)) in (*AGGREGATES, "cells"):
            owner = _measure(function.value, cube) if isinstance(function, ast.Attribute) else cube
            grouping = {} if name == "cells" else {"by": by}
            return getattr(owner, name)(*map(_literal, args), **grouping | _keywords(node))
    raise ValueError(node)


def _function(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _measure(node: ast.expr, cube: Cube) -> Cube:
    """``wages``, or ``cube["total wages"]`` for a name that is no identifier."""
    match node:
        case ast.Name("cube") if "cube" not in cube.measures:
            return cube
        case ast.Name(name) | ast.Subscript(ast.Name("cube"), ast.Constant(str() as name)):
            if name not in cube.measures:
                raise InputError(f"There is no measure {name!r}. {suggestion(name, cube.measures)}")
            return cube[name]
    raise ValueError(node)


def _keywords(call: ast.Call) -> dict[Any, Any]:
    keywords = {word.arg: _literal(word.value) for word in call.keywords}
    if len(keywords) < len(call.keywords):
        raise InputError("A name is selected twice. Give it a list of labels.")
    return keywords


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name("slice"), args, []):
            return slice(*map(ast.literal_eval, args))
    return ast.literal_eval(node)
