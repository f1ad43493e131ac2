"""``describe``: propose the options that read a table, each with its evidence."""

from .job import Description, Finding
from .proposal import describe

__all__ = ["Description", "Finding", "describe"]
