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
from p4pf.controller.net.pflog import FILE_HEADER, LogRecord
from p4pf.controller.net.settings import NetSettings
from p4pf.p4src.generated.layout import Reason


def record(number):
    return LogRecord(Action.BLOCK, Reason.MATCH, Direction.IN, "wan", 2, 4, bytes(1000), number)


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


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


@pytest.mark.parametrize("lost", [0, 1, 170, 300])
def test_a_start_reads_only_the_end_of_a_long_log(tmp_path, lost):
    path = tmp_path / "pflog"
    # Each packet holds what looks like a record.
    decoy = record(1)._replace(ip=pcap(9) + b"tail").as_pcap(0, 256)
    path.write_bytes(FILE_HEADER + decoy * 20000 + pcap(2)[: 180 - lost % 180])
    before = bytes_read()
    append(path, 3)
    assert bytes_read() - before < 300_000
    assert rule_numbers(path.read_bytes()) == [1] * 20000 + ([3] if lost else [2, 3])


@pytest.mark.parametrize(
    "content",
    [
        FILE_HEADER + b"\xff" * 99,
        FILE_HEADER + pcap(1) * 3000 + bytes(4096),
        FILE_HEADER + pcap(1) + bytes(1 << 20),
        FILE_HEADER[:9],
        bytes(4096),
    ],
    ids=len,
)
def test_a_damaged_log_is_set_aside(tmp_path, content, caplog):
    path = tmp_path / "pflog"
    for number in (1, 2):
        path.write_bytes(content)
        append(path, 7)
        assert rule_numbers(path.read_bytes()) == [7]
        assert (tmp_path / f"pflog.damaged.{number}").read_bytes() == content
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("fault", ["foreign", "no folder", "full"])
def test_no_fault_of_the_file_stops_a_start(tmp_path, fault, caplog):
    path = tmp_path / "logs" / "pflog"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    if fault != "no folder":
        path.parent.mkdir()
        path.write_text("notes\n" if fault == "foreign" else "")

    async def scenario():
        async with opened(log_file=path) as logbook:
            logbook.write(record(1))
            await until(lambda: logbook.counts["log-lost-file"])
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)
            logbook.write(record(2))

    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]) if fault == "full" else limits)
    try:
        asyncio.run(scenario())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caplog.text.count("records are being lost") == 1
    assert rule_numbers(path.read_bytes()) == [2]


def test_another_file_is_refused_and_kept(tmp_path):
    path, content = tmp_path / "pflog", b"notes\n"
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
