"""Presets for the files of statistical agencies."""

from pathlib import Path
from typing import Any

from ...errors import InputError, suggestion
from ..options import read_toml
from .bea import BEA
from .cbp import CBP, CBP_TOTALS
from .ees import EES
from .eurostat import EUROSTAT
from .preset import Preset
from .qcew import QCEW
from .sdmx import SDMX
from .statcan import STATCAN
from .wonder import WONDER

__all__ = ["PRESETS", "Preset", "find_preset"]

PRESETS = {
    preset.name: preset
    for preset in (QCEW, CBP, CBP_TOTALS, BEA, EUROSTAT, SDMX, STATCAN, WONDER, EES)
}


def find_preset(wanted: Any) -> Preset:
    """The preset of that name or in that TOML file; for None, one that says nothing."""
    if wanted is None or isinstance(wanted, Preset):
        return wanted or Preset("none")
    if str(wanted).lower().endswith(".toml"):
        options = read_toml(path := Path(wanted))
        measures, optional_dims = options.pop("measures", {}), options.pop("optional_dims", ())
        if isinstance(measures, list):
            measures = {name: {} for name in measures}
        signature = options.pop("signature", "")
        return Preset(path.stem, options, measures, optional_dims, signature=signature)
    if str(wanted).lower() not in PRESETS:
        raise InputError(f"There is no preset {wanted!r}. {suggestion(wanted, PRESETS)}")
    return PRESETS[str(wanted).lower()]
