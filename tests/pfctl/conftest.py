import socket
import tempfile
from pathlib import Path

import pytest
from pfctl_support import Controller


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test asks the DNS, or finds a firewall that happens to run on this machine."""

    def unknown(*arguments, **options):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setattr(socket, "getnameinfo", unknown)
    monkeypatch.setenv("P4PF_SOCKET", str(tmp_path / "none"))


@pytest.fixture
def controller():
    # pytest's own folders are too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder)).start("block all\n")
        yield controller
        controller.close()
