"""What the tests of the network formats share."""

import pytest

import sepset as ss


@pytest.fixture
def load(tmp_path):
    """Loads a model from a file's extension and its text."""

    def from_text(extension, text):
        path = tmp_path / f"model.{extension}"
        path.write_text(text)
        return ss.load(path)

    return from_text
