"""The report: one HTML file that needs no other."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..conflicts.conflict import MOST, Conflict
from ..cube.labels import number
from ..display.models import worst
from ..errors import counted
from ..linear.arrays import EPS, Floats
from ..tables.writing import check_destination, replacing
from .data import LIKELY, Findings, crosstab
from .plots import HeatMap, RangeChart, as_data_uri, largest

FORMATS = (".html", ".htm")
SHOWN = {
    "dimensions": 3,
    "labels": 6,
    "heat map": 24,
    "ranges": 15,
    "conflicts": 20,
    "violated": 200,
}


def check_report_path(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse a path that is an input, or that is not HTML, as a link to a table would not be."""
    check_destination(path, inputs, FORMATS)
    check_destination(path.resolve(), (), FORMATS)


@dataclass(frozen=True)
class Page:
    """``measures`` has a panel for each measure, and ``info`` the fields of ``Solution.info``."""

    title: str
    measures: Sequence[Findings]
    info: Mapping[str, Any]
    violations: pd.DataFrame
    conflicts: Sequence[Conflict]
    conditional: bool

    def write(self, path: Path) -> None:
        """Write the file whole, or not at all."""
        text = self.html()
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")

    def html(self) -> str:
        """The page."""
        import jinja2

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"number": number, "counted": counted, "data_uri": as_data_uri}
        script = _asset("table.js")
        return environment.from_string(_asset("page.jinja")).render(
            vars(self),
            likely=f"{LIKELY:.0%}",
            kind="conditional" if self.conditional else "guaranteed",
            shown=SHOWN,
            sought=MOST,
            violated=worst(self.violations, SHOWN["violated"]).to_dict("records"),
            heat_map=_heat_map,
            range_chart=self._range_chart,
            data=_as_json([_table_data(findings) for findings in self.measures]),
            style=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _range_chart(self, findings: Findings) -> RangeChart | None:
        filled = findings.hidden & findings.finest
        if findings.ranges is None or not filled.any():
            return None
        rows = largest(findings.values, filled, SHOWN["ranges"])
        return RangeChart(
            findings.cube,
            findings.figures[rows],
            findings.values[rows],
            findings.ranges.lower[rows],
            findings.ranges.upper[rows],
            int(filled.sum()),
            self.conditional,
            likely=None if findings.likely is None else findings.likely[:, rows],
        )


def _heat_map(findings: Findings) -> HeatMap:
    return HeatMap(crosstab(findings.cube, findings.cells, None, None, None, SHOWN["heat map"]))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _table_data(findings: Findings) -> dict[str, Any]:
    """The table as columns. Each label is written once, and ranges only for hidden rows."""
    hidden = findings.hidden
    data: dict[str, Any] = {
        "keys": [key._asdict() | {"nodes": key.nodes.tolist()} for key in findings.keys],
        "values": _numbers(findings.values),
        "digits": 17 if findings.cube.precision <= EPS else 7,  # a float32 0.1 is 0.10000000149
        "hidden": np.flatnonzero(hidden).tolist(),
        "subtotals": np.flatnonzero(~findings.finest).tolist(),
    }
    if (ranges := findings.ranges) is not None:
        data["lower"], data["upper"] = (_numbers(ends[hidden]) for ends in ranges[:2])
        data["loose"] = np.flatnonzero(~ranges.tight).tolist()
    if findings.likely is not None:
        data["likely"] = [_numbers(ends[hidden]) for ends in findings.likely]
    return data


def _as_json(data: Any) -> str:
    # With no "<" in it, no label can end the element that holds it.
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _numbers(values: Floats) -> list[float | None]:
    """Whole numbers without a point, which is shorter, and None for an open end."""
    written = values.astype(object)
    whole = (np.abs(values) < 2**53) & (values == np.trunc(values))
    written[whole], written[np.isinf(values)] = values[whole].astype(np.int64), None
    return list(written)
