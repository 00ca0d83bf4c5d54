import pytest

from tests.sensors.samples import CAMERA


@pytest.fixture
def folder(tmp_path):
    """Has a camera.toml."""
    (tmp_path / "camera.toml").write_text(CAMERA)
    return tmp_path
