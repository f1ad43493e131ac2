"""Hide known cells to learn which method suits a table, and how far to trust its estimates."""

from .run import Backtest, backtest

__all__ = ["Backtest", "backtest"]
