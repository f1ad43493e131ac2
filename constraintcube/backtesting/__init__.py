"""Hide known cells to learn which method suits a table, and how far to trust its estimates."""

from .result import Backtest
from .running import backtest

__all__ = ["Backtest", "backtest"]
