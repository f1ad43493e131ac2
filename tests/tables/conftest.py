import pytest

import constraintcube as cc


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def ranges():
    """A cube's guaranteed ranges, as a dict by label or tuple of labels."""

    def of(cube):
        found = cc.Model(cube).bounds().set_index(list(cube.dims))
        return dict(zip(found.index, zip(found["lower"], found["upper"], strict=True), strict=True))

    return of
