"""The HTML of notebook reprs. Every text passed in is escaped; only the results are markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

# Colours are translucent, so that they suit a notebook's light theme and its dark one.
_RULE = "1px solid rgba(128,128,128,.35)"
_MARKED = ";background:rgba(232,116,28,.22)"


@dataclass(frozen=True)
class Amount:
    """A cell that holds a number: set to the right, and tinted if it is hidden or filled."""

    text: str
    marked: bool = False


type Row = Sequence[str | Amount]


def card(title: str, summary: str, *parts: str) -> str:
    """A heading over the results of ``table``, ``note`` and ``block``."""
    # The two classes keep MathJax from reading labels between dollar signs as formulas.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="display:inline-block;max-width:100%;'
        f'overflow-x:auto;border:{_RULE};border-radius:6px;padding:8px 12px">'
        f"<div><strong>{escape(title)}</strong> {escape(summary)}</div>{''.join(parts)}</div>"
    )


def table(headings: Sequence[str], rows: Iterable[Row], total: int = 0) -> str:
    """The rows, and a count of the rest if they are the first of ``total``. Nothing if none."""
    body = list(rows)
    if not body:
        return ""
    head = [
        Amount(heading) if isinstance(cell, Amount) else heading
        for heading, cell in zip(headings, body[0], strict=True)
    ]
    lines = "".join(_row("td", row) for row in body)
    return (
        '<table style="border-collapse:collapse;margin:8px 0 0">'
        f"<thead>{_row('th', head)}</thead><tbody>{lines}</tbody></table>"
    ) + (note(f"... {total - len(body):,} more") if total > len(body) else "")


def note(text: str) -> str:
    """A remark in a lighter shade."""
    return f'<div style="opacity:.7;margin-top:6px">{escape(text)}</div>'


def block(text: str) -> str:
    """Text whose lines and columns matter. Nothing if it is empty."""
    return f'<pre style="margin:8px 0 0">{escape(text)}</pre>' if text else ""


def _row(tag: str, cells: Row) -> str:
    def written(cell: str | Amount) -> str:
        style = f"padding:2px 10px;border-bottom:{_RULE};text-align:"
        if isinstance(cell, Amount):
            style, cell = f"{style}right{_MARKED * cell.marked}", cell.text
        else:
            style += "left"
        return f'<{tag} style="{style}">{escape(cell)}</{tag}>'

    return f"<tr>{''.join(map(written, cells))}</tr>"
