"""The command line, the report, and memory."""

import gc
import gzip
import itertools
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from replay_support import CLIENT, PUBLIC, REMOTE, command, files, pcap, tcp, udp

from p4pf.controller.rulesets.files import Startup
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.switch.variants import save_pipeline
from p4pf.replay import job, progress
from p4pf.topo.child import p4pf_command

RULES = (
    f"block all\npass in on lan proto udp\npass out on wan inet nat-to {PUBLIC} port 6000\npass proto gre\n"
)
LAN = pcap([udp(CLIENT, 1000, REMOTE, 53), tcp(CLIENT, 1001, REMOTE, 23, "S"), udp(REMOTE, 53, CLIENT, 1000)])


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files(tmp_path, RULES, lan=LAN)
    return "-f", "pf.conf", "--net", "net.toml"


def test_the_report(arguments):
    status, out, err = command(*arguments, "--on", "lan", "lan.pcap")
    assert (status, err) == (0, "")
    assert out == (
        """\
Packets: 2 passed, 1 blocked (match 1)
Flows:   1 passed, 1 blocked

Flows  Packets  Blocked  Bytes  Source     Rule
    1        1        1     40  pf.conf:1  block drop all
    1        2        0     64  pf.conf:2  pass in on lan proto udp all
    1        2        0     64  pf.conf:3  pass out on wan inet all flags S/SA nat-to 198.51.100.1 port 6000
Rules that counted no packet: 1

Verdict  Passed  Blocked  Path       Flow                                                     Why
block         0        1  lan        tcp 10.0.0.2:1001 -> 203.0.113.7:23                      pf.conf:1
pass          2        0  lan > wan  udp 10.0.0.2:1000 (198.51.100.1:6000) -> 203.0.113.7:53  pf.conf:2, pf.conf:3

Frames seen only leaving the firewall, and replayed from where they came: 1
"""  # noqa: E501
    )


def test_a_variant_takes_the_place_of_our_program(arguments, tmp_path):
    path = save_pipeline(Pipeline.builtin(), tmp_path)
    words = *arguments, "--on", "lan", "lan.pcap"
    assert command(*words, "--pipeline", path) == command(*words)
    p4info = path.with_suffix(".p4info.txtpb")
    p4info.write_text(p4info.read_text().replace('.gateway"', '.renamed"'))
    status, _, err = command(*words, "--pipeline", path)
    assert status == 2 and "renamed" in err


@pytest.mark.parametrize(
    ("words", "status"),
    [("lan.pcap --on lan --fail-on blocked", 1), ("--on eth1=lan.pcap --fail-on changed", 0)],
)
def test_exit_status(arguments, words, status):
    found, out, _ = command(*arguments, *words.split(), "--json")
    assert (found, json.loads(out)["captures"][0]["on"]) == (status, "lan")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a capture"),
        ("gone.pcap", "gone.pcap: No such file"),
        ("pf.conf -w kept", "pf.conf: is not a pcap"),
        ("--on lna lan.pcap", "no such interface; did you mean"),
        ("--on lo0 lan.pcap", "has no port"),
        ("--on lan", "needs its capture"),
        ("- -", "only one capture"),
        (".", "holds no DEVICE_in.pcap"),
        ("lan.pcap -w ./lan.pcap", "already uses that file"),
        ("lan.pcap -w kept --pflog kept", "already uses that file"),
        ("lan.pcap -w kept -f net.toml", "net.toml:2: "),
    ],
)
def test_errors_lose_nothing(arguments, tmp_path, words, cause):
    (tmp_path / "kept").write_text("kept")
    status, out, err = command(*arguments, *words.split())
    assert (status, out) == (2, "")
    assert cause in err
    assert ((tmp_path / "kept").read_text(), (tmp_path / "lan.pcap").read_bytes()) == ("kept", LAN)


def test_damage_in_the_middle_is_an_error(arguments, tmp_path):
    (tmp_path / "bad").write_bytes(LAN + b"\xff" * 32)
    assert command(*arguments, "bad") == (
        2,
        "",
        "p4pf: bad: after packet 3: the file is damaged: a record claims 4294967295 bytes\n",
    )


def test_progress(arguments, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    (tmp_path / "long").write_bytes(pcap([bytes(udp(CLIENT, 1000, REMOTE, 53))] * 600))
    assert command(*arguments, "long")[2] == "read 600 frames, 0.0 MB (100%)\n"


def test_a_cut_gzipped_capture_on_standard_input(arguments):
    words = p4pf_command("replay", *arguments, "--json", "-q", "-")
    result = subprocess.run(words, input=gzip.compress(LAN[:-3]), capture_output=True)
    assert result.stderr == b"stdin: warning: the file ends inside a record, after 2 packets\n"
    assert (result.returncode, json.loads(result.stdout)["packets"]) == (0, 2)


def long_capture(path, count):
    """Fifty translated flows and fifty blocked and logged ones, at 500 packets a second."""
    models = [bytes(udp(CLIENT, port, REMOTE, 53 + port % 2, bytes(200))) for port in range(1000, 1100)]
    with path.open("wb") as file:
        file.write(pcap([]))
        for number in range(count):
            model = models[number % 100 if number % 1000 < 100 else number % 50 * 2]
            data = model[:4] + struct.pack("!H", number & 0xFFFF) + model[6:]
            file.write(struct.pack("<IIII", *divmod(number * 2000, 10**6), len(data), len(data)) + data)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_capture(tmp_path):
    """After a tenth of the capture, and near its end. P4PF_FULL=1 makes it a million packets."""
    count = 1_024_000 if os.environ.get("P4PF_FULL") else 30_720
    long_capture(tmp_path / "long", count)
    files(tmp_path, f"pass\npass out on wan inet nat-to {PUBLIC}\nblock log proto udp to port 54")
    calls, samples = itertools.count(1), []

    def sample(_):
        if next(calls) * job.PROGRESS_EVERY in (count // 10, count - count // 10):
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            samples.append((sys.getallocatedblocks(), pages * os.sysconf("SC_PAGE_SIZE")))

    startup = Startup(tmp_path / "pf.conf", tmp_path / "net.toml")
    inputs = [job.Input(str(tmp_path / "long"))]
    tally = job.replay(job.Job(startup, inputs, tmp_path / "out", tmp_path / "log"), sample).tally
    assert (tally.passed + tally.reasons.total(), len(tally.flows)) == (count, 100)
    (objects, resident), (later_objects, later_resident) = samples
    assert later_objects - objects < 1000, samples
    assert later_resident - resident < 3 << 20, samples
