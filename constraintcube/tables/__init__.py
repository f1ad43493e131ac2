"""Published tables: readers, marks and presets, and writers for results."""

from .presets import Preset
from .read import read_cube

__all__ = ["Preset", "read_cube"]
