"""The client fetches what the firewall asks for, and shows how a slow change is getting on."""

import asyncio
import io
import json
import os
import select
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from p4pf.cli.pfctl import main, progress
from p4pf.compiler.inputs import Inputs
from p4pf.controller.control import Client, LoadError, protocol, questions

LONG = "".join(f"2001:db8::{n:x} # {'é' * 99}\n" for n in range(1, 6000))


@pytest.fixture
def asked(monkeypatch):
    rounds, real = [], questions.answer
    monkeypatch.setattr(questions, "answer", lambda *it: rounds.append(it[0]) or real(*it))
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda name, *_, **__: [(0, 0, 0, "", (f"10.1.0.{name[1:]}", 0))]
    )
    return rounds


def test_all_that_one_file_names_is_asked_for_at_once(controller, asked, tmp_path):
    (tmp_path / "list").write_text(LONG + "h201\nh202\n")
    (tmp_path / "more").write_text('m = "h203"\n')
    hosts = " ".join(f"h{n}" for n in range(150))
    text = f'table <t> file "{tmp_path}/list"\ninclude "{tmp_path}/more"\nblock from {{ {hosts} }}\n'
    controller.load(text + "pass from $m to <t>\n")
    assert [(len(each["files"]), len(each["hosts"])) for each in asked] == [(2, 150), (0, 3)]
    rules, addresses = controller.out("-sr"), controller.out("-t", "t", "-Ts").split()
    assert "10.1.0.149" in rules and "10.1.0.203" in rules and "192.0.2.1" not in rules
    assert len(addresses) == 6001 and "10.1.0.202" in addresses


def test_a_table_command_asks_for_its_hosts(controller, asked):
    controller.out("-t", "t", "-Ta", "h1", "-f-", stdin="h2\n10.0.0.3\n")
    assert controller.out("-t", "t", "-Ts").split() == ["10.0.0.3", "10.1.0.1", "10.1.0.2"]
    assert len(asked) == 1


@pytest.mark.parametrize(
    "text",
    ['include "gone"', 'include "/"', 'table <t> file "bad"', "pass from nowhere", 'include "bad"\npas'],
)
def test_errors_are_those_of_a_local_parse(controller, tmp_path, text):
    (tmp_path / "bad").write_bytes(b"10.0.0.1\n10.0.0.\xff\n")
    (tmp_path / "pf.conf").write_text(text)
    local = controller.run("-nf", tmp_path / "pf.conf", "--net", controller.startup.net)
    assert local[0] == 1 and controller.run("-f", tmp_path / "pf.conf") == local


def test_a_list_of_the_root_that_cannot_be_read_matters_only_if_it_is_needed(controller, tmp_path):
    (tmp_path / "etc/protocols").mkdir(parents=True)
    Client(controller.socket, root=tmp_path).load("pass\n")
    with pytest.raises(LoadError, match="etc/protocols: cannot read it"):
        Client(controller.socket, root=tmp_path).load("pass proto tcp\n")


def test_a_start_knows_the_files_that_a_client_loaded(controller, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/services").write_text("mine 7/tcp\n")
    (tmp_path / "more").write_text("pass proto tcp to port mine\n")
    controller.startup = replace(controller.startup, root=tmp_path)
    origin = controller.start('include "/more"\n').rules.live.origin
    controller.out("-f", controller.startup.file)
    assert controller.rules.live.origin == origin and "port = 7" in controller.out("-sr")


@pytest.mark.parametrize("reply", [b"", b'{"answers": {}}\n', b'{"answers": {"attached": 9}}\nabc'])
def test_a_client_that_does_not_answer_holds_up_nobody(controller, reply):
    request = {"version": 1, "op": "load", "args": {"text": "pass from host\n"}, "answers": {}}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as lines:
        connection.connect(str(controller.socket))
        connection.sendall(protocol.encode(request))
        assert json.loads(lines.readline())["questions"]["hosts"] == ["host"]
        Client(controller.socket, timeout=20).load("block in\n")
        connection.sendall(reply)
        connection.shutdown(socket.SHUT_WR)
        assert "error" in json.loads(lines.readline())
    assert controller.out("-sr") == "block drop in all\n"


def test_a_client_that_brings_its_files_is_asked_nothing(controller, asked):
    inputs = Inputs()
    inputs.resolve("h7")
    Client(controller.socket).submit("load", text="block from h7\n", files={}, hosts=inputs.snapshot.hosts)
    assert "10.1.0.7" in controller.out("-sr") and not asked


def test_changes_import_nothing_heavy(controller, tmp_path):
    (tmp_path / "list").write_text("10.0.0.1\n")
    (tmp_path / "rules").write_text(f'table <t> file "{tmp_path}/list"\n')
    script = "import sys, p4pf.cli.pfctl.main as m; assert m.main() == 0; print(*sys.modules)"
    for arguments, heavy in (
        ("-t t -Ta 10.0.0.2", "dataclasses"),
        (f"-t t -Tr -f {tmp_path}/list", "dataclasses"),
        ("-t t -Ta 10.0.0.3 -k 10.0.0.3", "dataclasses"),
        (f"-f {tmp_path}/rules", "p4pf.compiler.syntax"),
    ):
        command = [sys.executable, "-c", script, "-q", "--socket", controller.socket, *arguments.split()]
        assert not {heavy, "numpy", "asyncio"} & set(subprocess.check_output(command, text=True).split())


@pytest.fixture
def slow(controller, monkeypatch):
    """A load reports its progress, and then waits for this."""
    go, real = asyncio.Event(), controller.rules.load

    async def load(*arguments, progress, **options):
        progress("halfway\x1b")
        await go.wait()
        return await real(*arguments, progress=progress, **options)

    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(controller.rules, "load", load)
    return lambda: controller.call(go.set)


def test_a_terminal_gets_one_line_of_progress_which_is_cleared(controller, slow):
    ours, theirs = os.openpty()
    arguments, shown = ["--socket", str(controller.socket), "-f-"], b""
    with open(theirs, "w") as terminal, open(ours, "rb", 0) as screen, ThreadPoolExecutor(1) as pool:
        done = pool.submit(main._run, arguments, io.BytesIO(b"pass on nowhere\n"), terminal, terminal)
        while b"halfway?" not in shown and select.select([screen], [], [], 20)[0]:
            shown += screen.read(999)
        slow()
        assert done.result() == 0
        while b"\n" not in shown:
            shown += screen.read(999)
    *_, last, cleared, warning = shown.decode().partition("\r\n")[0].split("\r")
    assert last.startswith("p4pfctl: ") and last.endswith(" s, halfway?") and cleared == " " * len(last)
    assert warning.startswith("stdin:1: warning")


def test_a_script_gets_no_progress(controller, slow):
    slow()
    assert controller.run("-f-", stdin="pass\n") == (0, "", "")
