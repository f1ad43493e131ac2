"""The library's messages name Python arguments. On the command line they name flags."""

import ast
import re
import shlex
from typing import Any

import click

# The name of a cell stays as it is, though a dimension may be called size or lower.
_CELL = r"[\[(][^\])=]+=[^\])]*[\])]"
_LITERAL = r"""\{.*?\}|\[.*?\]|\(.*?\)|'[^']*'|"[^"]*"|None|True|-?\d+(?:\.\d+)?"""


def with_flags(message: str, command: click.Command) -> str:
    """``marks={'(D)': None}`` becomes ``--mark '(D)'``, for the options that the command has."""
    options = (param for param in command.params if isinstance(param, click.Option))
    flags = {option.name: max(option.opts, key=len) for option in options if option.name}

    def rewritten(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        flag, written = flags[match[1]], match[2]
        if written is None:
            return flag
        try:
            value = ast.literal_eval(written)
        except ValueError, SyntaxError:
            return f"{flag} {'LOW:HIGH' if written == '(low, high)' else written}"
        if value is True:
            return flag
        return " ".join(f"{flag} {shlex.quote(text)}" for text in _arguments(flag, value))

    message = message.replace("are in .conflicts.", "are written by diagnose --output FILE.")
    names = "|".join(flags)
    pattern = rf"{_CELL}|(?:^|(?<=\s))({names})=(?:({_LITERAL})|(?=[\s,.:]|$))"
    return re.sub(pattern, rewritten, message) if flags else message


def _arguments(flag: str, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return [_text(value)]
    blank = "" if flag == "--mark" else "="
    return [
        f"{key}{blank}" if said is None else f"{key}={_text(said)}" for key, said in value.items()
    ]


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return (":" if isinstance(value, tuple) else ",").join(map(_text, value))
    return "none" if value is None else str(value)
