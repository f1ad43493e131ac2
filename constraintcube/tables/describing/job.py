"""What ``describe`` found, and the job file that says it."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError, counted
from ...modeling.cube import Cube
from ..options import OPEN, layered
from ..read import read_cube

_UNRESOLVED = "unresolved"
_NONE = {"marks": "missing", "total_labels": "", "lower": "none"}  # TOML has no None
_SPLIT_AT_COMMAS = ("dims", "measure", "across", "names", "notes", "fill_down", "numbers")
_WIDTH = 98


@dataclass(frozen=True)
class Finding:
    """One option of ``read_cube``, or one entry of an option that is a dict.

    Attributes:
        key: The option, then any entry, as in ``("total_labels", "county")``. A remark has none.
        value: What is proposed. For a question, the answer that the other findings assume.
        evidence: Why, or what is asked.
        is_question: Whether the table cannot show the value, so that the user must give it.
    """

    key: tuple[str, ...]
    value: Any
    evidence: str
    is_question: bool = False

    @property
    def option(self) -> dict[str, Any]:
        """The finding as keyword arguments of ``read_cube``."""
        if not self.key or self.key[0] == _UNRESOLVED:
            return {}
        return {self.key[0]: {self.key[1]: self.value} if self.key[1:] else self.value}


def unresolved(subject: str, problem: str) -> Finding:
    """A question that no one option answers."""
    return Finding((_UNRESOLVED, subject), None, problem, is_question=True)


def options_of(findings: Iterable[Finding]) -> dict[str, Any]:
    """The keyword arguments that some findings make together."""
    return layered(*(finding.option for finding in findings))


@dataclass(frozen=True, repr=False)
class Description:
    """The result of ``describe``. It prints as a job file for the command's ``--config``."""

    source: Any
    findings: tuple[Finding, ...]

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of ``read_cube`` that the table itself bears out."""
        return options_of(finding for finding in self.findings if not finding.is_question)

    @property
    def questions(self) -> list[Finding]:
        """What the table cannot show."""
        return [finding for finding in self.findings if finding.is_question]

    def read(self, **answers: Any) -> Cube:
        """Read the table with the proposed options, and ``answers`` to the questions on top.

        Raises:
            InputError: If a question has no answer.
        """
        options = layered(self.options, answers)
        if unanswered := [
            f"{'.'.join(question.key)}: {question.evidence}"
            for question in self.questions
            if not _is_answered(question, answers)
        ]:
            raise InputError("\n  ".join(["These questions are still open:", *unanswered]))
        return read_cube(rewound(self.source), **options)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the job file. It must not exist, since it may hold answers already."""
        try:
            text = self._toml(Path(path).resolve().parent)
            with open(path, "x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error

    def __repr__(self) -> str:
        return self._toml(None)

    def _toml(self, folder: Path | None) -> str:
        count = len(self.questions)
        opening = "Check each line, then run: constraintcube fill --config THIS_FILE"
        if count:
            opening = f'First replace each "{OPEN}" ({counted(count, "question")}). {opening}'
        lines = _comment(opening)
        sources = self.source if isinstance(self.source, list | tuple) else [self.source]
        if all(isinstance(one, str | os.PathLike) for one in sources):
            paths = [Path(one).expanduser().resolve() for one in sources]
            names = [os.path.relpath(path, folder) if folder else str(path) for path in paths]
            lines.append(f"source = {_value(names if names[1:] else names[0])}")
        for finding in sorted(self.findings, key=lambda finding: finding.is_question):
            lines += ["", *_lines(finding)]
        return "\n".join(lines) + "\n"


def rewound(source: Any) -> Any:
    """The source, ready to be read again if it is an open file."""
    for one in source if isinstance(source, list | tuple) else [source]:
        if hasattr(one, "read"):
            one.seek(0)
    return source


def _is_answered(question: Finding, answers: Mapping[str, Any]) -> bool:
    if question.key[0] == _UNRESOLVED:
        return bool(answers)
    option, *entry = question.key
    given = layered(answers).get(option)
    if entry and isinstance(given, Mapping) and option != "where":
        return entry[0] in given
    return option in answers


def _lines(finding: Finding) -> list[str]:
    if not finding.key:
        return _comment(finding.evidence)
    option, value = finding.key[0], finding.value
    if option in _SPLIT_AT_COMMAS:  # as the flags of these names do
        value = [_field(one) for one in value] if isinstance(value, list) else _field(value)
    key = ".".join(map(_key, finding.key))
    line = f"{key} = {_value(_NONE.get(option, '') if value is None else value)}"
    if not finding.is_question:
        return [*_comment(finding.evidence), line]
    example = (
        "Delete the next line once that is settled."
        if option == _UNRESOLVED
        else f"For example: {line}"
    )
    return [*_comment(f"QUESTION: {finding.evidence}"), *_comment(example), f'{key} = "{OPEN}"']


def _comment(text: str) -> list[str]:
    printable = "".join(sign if sign.isprintable() else " " for sign in text)
    lines = textwrap.wrap(printable, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def _field(name: Any) -> Any:
    is_split = isinstance(name, str) and ("," in name or name.startswith('"'))
    return '"' + name.replace('"', '""') + '"' if is_split else name


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(k)} = {_value(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        items = [_value(one) for one in value]
        if sum(map(len, items)) + 2 * len(items) > _WIDTH - 20:
            return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        return f"[{', '.join(items)}]"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in text)
