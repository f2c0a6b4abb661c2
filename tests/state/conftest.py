import pytest
from gateway_support import running


@pytest.fixture
def gateway(tmp_path):
    with running(tmp_path) as gateway:
        yield gateway
