import pytest

from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network


@pytest.fixture(autouse=True)
def own_socket(tmp_path_factory, monkeypatch):
    """A firewall that really runs on this machine must not be disturbed."""
    monkeypatch.setenv("P4PF_SOCKET", str(tmp_path_factory.mktemp("s") / "control.sock"))


@pytest.fixture
def devices():
    """A private network with the devices that the home gateway names, and a far end for each."""
    with private_network():
        for number in (1, 2, 3):
            add_veth(f"eth{number}", f"far{number}")
        yield
