"""Who may use the control socket, and what it does with bad requests."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from p4pf.controller.control import Client, ControlError, default_socket, listener, protocol, server
from p4pf.controller.errors import ControllerError, InputsNeeded
from p4pf.controller.rulesets.live import Loader


def answer(path, data):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(data)
        return json.loads(connection.makefile().readline())


def test_only_the_owner_may_open_it(controller):
    assert controller.socket.stat().st_mode & 0o777 == 0o600
    controller.load("pass all\n")
    assert [(rule["uid"], rule["pid"]) for rule in controller.json("-sr")] == [(os.geteuid(), os.getpid())]


def test_another_user_is_refused_whatever_the_mode(controller, monkeypatch):
    monkeypatch.setattr(server, "peer_of", lambda writer: Loader(os.geteuid() + 1, 1))
    code, _, err = controller.run("-d")
    assert code == 1 and "Permission denied" in err and controller.rules.active.config.enabled


def test_a_stale_socket_is_replaced_and_nothing_else(controller):
    with pytest.raises(ControllerError, match="another firewall is running"):
        listener.ensure_free(controller.socket)
    with pytest.raises(ControllerError, match="not a socket"):
        listener.ensure_free(controller.startup.file)
    stale = controller.folder / "stale"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(stale))
    listener.ensure_free(stale)
    assert not stale.exists() and controller.out("-sr") == "block drop all\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"\xff", "not one of the control protocol"),
        (b"[]", "not one of the control protocol"),
        (b'{"version": 2}', "speaks version 1"),
        (b'{"version": 1, "op": "_count", "args": {}}', "unknown request"),
        (b'{"version": 1, "op": "enable", "args": {"x": 1}}', "failed"),
        (b'{"version": 1, "op": "kill_states", "args": {}}', "which states"),
    ],
)
def test_bad_requests(controller, line, cause):
    assert cause in answer(controller.socket, line + b"\n")["error"]
    assert controller.out("-sr") == "block drop all\n"


def test_request_size_is_bounded(controller, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_REQUEST_BYTES", 1000)
    controller.start()
    assert "larger than" in answer(controller.socket, b" " * 2000)["error"]
    with pytest.raises(ControlError, match="larger than"):
        Client(controller.socket).load("#" * 2000)


def test_the_controller_opens_no_file_for_a_client(controller):
    text = f'include "{controller.startup.file}"\n'
    with pytest.raises(InputsNeeded):
        Client(controller.socket).request("load", text=text)
    with pytest.raises(ControlError, match="No such file"):
        Client(controller.socket).request("load", text=text, files={})


def test_a_client_with_a_timeout_waits_for_a_busy_firewall(controller):
    path = str(controller.folder / "busy")
    with socket.socket(socket.AF_UNIX) as busy, socket.socket(socket.AF_UNIX) as first:
        busy.bind(path)
        busy.listen(0)
        busy.settimeout(20)
        first.connect(path)
        with pytest.raises(ControlError, match="timed out"):
            Client(path, timeout=0.05).anchors()
        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(Client(path, timeout=20).anchors)
            time.sleep(0.05)
            busy.accept()[0].close()
            with busy.accept()[0] as connection:
                connection.sendall(b'{"result": ["a"]}\n')
                assert asked.result() == ["a"]


def test_default_paths(monkeypatch):
    assert str(default_socket()) == os.environ["P4PF_SOCKET"]
    monkeypatch.delenv("P4PF_SOCKET")
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/run/user/5")
    for uid, path in ((0, "/run/p4pf/control.sock"), (5, "/run/user/5/p4pf/control.sock")):
        monkeypatch.setattr(os, "geteuid", lambda uid=uid: uid)
        assert str(default_socket()) == path
