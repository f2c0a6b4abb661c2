"""The log's file and socket. tcpdump itself reads the log in ptf-tests/packet_log.py."""

import asyncio
import os
import resource
import signal
import socket
import stat
import struct

import pytest

from p4pf.cli.main import main
from p4pf.compiler.rules import Action, Direction
from p4pf.controller.errors import ControllerError
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.logfile import LogFile
from p4pf.controller.net.pflog import FILE_HEADER, Record
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.wire import Reason


def record(number):
    return Record(Action.BLOCK, Reason.MATCH, Direction.IN, "wan", 2, 4, bytes(1000), number)


def pcap(number):
    return record(number).as_pcap(0, 100)


def rule_numbers(capture):
    assert capture.startswith(FILE_HEADER)
    at, numbers = len(FILE_HEADER), []
    while at < len(capture):
        numbers.append(struct.unpack_from("!I", capture, at + 16 + 36)[0])
        at += 16 + struct.unpack_from("<I", capture, at + 8)[0]
    assert at == len(capture)
    return numbers


def append(path, *numbers):
    file = LogFile(path)
    file.append(b"".join(map(pcap, numbers)))
    file.close()


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def opened(**settings):
    return Logbook(NetSettings(log_devices=False, **settings)).opened()


@pytest.mark.parametrize("lost", [0, 1, 170])
def test_a_restart_appends_after_the_last_whole_record(tmp_path, lost):
    path = tmp_path / "pflog"
    append(path, 1, 2)
    os.truncate(path, path.stat().st_size - lost)
    append(path, 3)
    assert rule_numbers(path.read_bytes()) == ([1, 3] if lost else [1, 2, 3])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("content", [b"notes\n", FILE_HEADER + b"\xff" * 99])
def test_another_file_is_refused_and_kept(tmp_path, content):
    path = tmp_path / "pflog"
    path.write_bytes(content)
    with pytest.raises(ControllerError, match="move it away"):
        append(path, 1)
    assert path.read_bytes() == content


def test_a_pipe_or_a_missing_folder_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("pipe", "not a regular file"), ("no/pflog", "No such file")):
        with pytest.raises(ControllerError, match=cause):
            append(tmp_path / name, 1)


def test_both_kinds_of_rotation_start_a_new_capture(tmp_path):
    path, file = tmp_path / "pflog", LogFile(tmp_path / "pflog")
    file.append(pcap(1))
    old = path.rename(tmp_path / "pflog.0")
    file.append(pcap(2))
    assert (rule_numbers(old.read_bytes()), rule_numbers(path.read_bytes())) == ([1], [2])
    os.truncate(path, 0)
    file.append(pcap(3))
    file.close()
    assert rule_numbers(path.read_bytes()) == [3]


def test_a_failed_write_leaves_no_half_record(tmp_path):
    path = tmp_path / "pflog"
    append(path, 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 50, limits[1]))
    try:
        with pytest.raises(ControllerError, match="too large"):
            append(path, 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert rule_numbers(path.read_bytes()) == [1]


def test_sighup_reopens_and_closing_writes_the_rest(tmp_path):
    path = tmp_path / "pflog"

    async def scenario():
        async with opened(log_file=path) as logbook:
            path.unlink()
            signal.raise_signal(signal.SIGHUP)
            await until(path.exists)
            logbook.write(record(1))

    asyncio.run(scenario())
    assert rule_numbers(path.read_bytes()) == [1]


def test_a_stalled_reader_loses_whole_records_and_the_other_none(tmp_path):
    path, count = tmp_path / "s", 3000

    async def scenario():
        async with opened(log_socket=path, log_snaplen=1000) as logbook:
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
            with socket.socket(socket.AF_UNIX) as stalled:
                stalled.connect(str(path))
                quick, writer = await asyncio.open_unix_connection(path)
                await until(lambda: len(logbook.readers) == 2)
                capture = await quick.readexactly(len(FILE_HEADER))
                for number in range(count):
                    logbook.write(record(number))
                    capture += await quick.readexactly(1080)
                writer.close()
                assert rule_numbers(capture) == list(range(count))
                kept = count - logbook.counts["log-lost-readers"]
                assert 0 < kept < count / 2
                late, writer = await asyncio.open_unix_connection(sock=stalled)
                assert rule_numbers(await late.readexactly(len(FILE_HEADER) + kept * 1080)) == list(
                    range(kept)
                )
                writer.close()
            await until(lambda: not logbook.readers)

    asyncio.run(scenario())
    assert not path.exists()


def test_a_dead_socket_is_replaced_and_a_live_one_is_not(tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))

    async def scenario():
        async with opened(log_socket=path):
            with pytest.raises(ControllerError, match="in use"):
                async with opened(log_socket=path):
                    pass
            assert path.exists()

    asyncio.run(scenario())


def test_the_command_says_when_no_firewall_runs(tmp_path, capsys):
    assert main(["log", "--socket", str(tmp_path / "s")]) == 1
    assert "no firewall is running" in capsys.readouterr().err
