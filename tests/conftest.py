import pytest
from hypothesis import HealthCheck, settings

from benchmarks.data import DATA

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets. Tests that ask for it skip when it is not there."""
    if not DATA.is_dir():
        pytest.skip("set CONSTRAINTCUBE_DATA to the folder of real data sets")
    return DATA
