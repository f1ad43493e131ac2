"""Compiled loops run wherever the package is installed."""

from numba.core.caching import CacheImpl

from constraintcube.linear.compiled import compiled


def test_a_loop_is_compiled_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])

    def triangle(count):
        return count * (count + 1) // 2

    loop = compiled(triangle)
    assert (loop(4), len(loop.signatures)) == (10, 1)
