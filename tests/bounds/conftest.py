import pytest

from constraintcube.bounds import batches


@pytest.fixture(params=["lp", "compiled"])
def strategies(request, monkeypatch):
    """Run a test with the strategies of small tables, and again with those of large ones."""
    monkeypatch.setattr(batches, "COMPILED_FROM", 0 if request.param == "compiled" else 10**18)
