"""Today's controller takes the first release's journals, and answers its clients."""

import json
import os
import socket
import tempfile
from pathlib import Path

import pytest
from pfctl_support import Controller
from stored_support import RELEASE, like, shape, stored

from p4pf.controller.auth.server import AuthServer


@pytest.fixture
def controller():
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder))
        controller.startup.net.write_text((RELEASE / "net.toml").read_text())
        yield controller.start("block all\n")
        controller.close()


def ask(path, request):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
        connection.connect(str(path))
        connection.sendall(json.dumps(request).encode() + b"\n")
        first = answers.readline()
        connection.shutdown(socket.SHUT_WR)
        return list(map(json.loads, [first, *answers]))


@pytest.mark.parametrize("dialect", ["modern", "classic"])
def test_a_journal_with_every_kind_of_rule(controller, dialect):
    def model():
        config = controller.rules.active.config
        return {(ref.path, ref.list, ref.number): ref.rule for ref in config.refs()}, config.options.timeouts

    controller.load((RELEASE / f"{dialect}.conf").read_text())
    parsed = model()
    controller.startup.journal.write_bytes((RELEASE / f"{dialect}.journal").read_bytes())
    # With a file that does not load, the rules can only come from the journal.
    assert controller.start("pass sideways\n").rules.adopted
    assert model() == parsed
    for command, shown in stored(f"{dialect}.shown.json").items():
        # That release listed a pool of several addresses by a name that does not load back.
        listed = shown.replace("rdr-to <__automatic_0>", "rdr-to { 10.0.0.2 weight 3, 10.0.0.3 }")
        assert controller.out(*command.split()) == listed


def test_the_control_protocol(controller):
    for known in stored("control.jsonl"):
        answers = [each for each in ask(controller.socket, known["request"]) if "progress" not in each]
        assert shape(like(known["answers"], answers)) == shape(known["answers"]), known["request"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may log in without an sshd")
def test_the_auth_protocol(controller):
    request, *answers = stored("auth.jsonl")
    rules, path = controller.folder / "login.rules", controller.folder / "auth"
    rules.write_text("pass from $user_ip\n")
    server = AuthServer(path, controller.folder, controller.rules, controller.states)
    controller.wait(server.__aenter__())
    try:
        assert ask(path, request | {"rules": str(rules)}) == answers
    finally:
        controller.wait(server.__aexit__())
