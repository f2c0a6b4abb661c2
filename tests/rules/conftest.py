import pytest
from rules_support.rig import Rig


@pytest.fixture(scope="session")
def _rig():
    rig = Rig()
    yield rig
    rig.switch.close()


@pytest.fixture
def rig(_rig):
    """Its first load takes over from whatever the last test left."""
    _rig.image = None
    return _rig
