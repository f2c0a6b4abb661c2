import tempfile

import pytest
from engine_support import TARGETS, Client, process


@pytest.fixture(autouse=True, scope="module")
def warnings_are_errors():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("P4PF_ENGINE_WERROR", "1")
        yield


@pytest.fixture(scope="module", params=TARGETS)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def address(target, warnings_are_errors):
    # Not under tmp_path, which can be too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder, process(target, f"unix:{folder}/p4runtime"):
        yield f"unix:{folder}/p4runtime"


@pytest.fixture(scope="module")
def client(address, target):
    with Client(address, election_id=10) as connected:
        connected.has_direct_counters = target != "kernel"
        yield connected
