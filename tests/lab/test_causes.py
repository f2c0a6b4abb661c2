"""Each mistake in setting up a firewall gets a one-line cause."""

import os
import re
import socket
import subprocess
import sys

import pytest
from lab_support import GATEWAY_NET, GATEWAY_RULES, needs_bmv2, needs_root, p4pf

from p4pf.common import peers
from p4pf.common.channels import Endpoint
from p4pf.common.errors import SetupError
from p4pf.common.tools import run_tool
from p4pf.controller.errors import ControllerError
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.devices import check_devices
from p4pf.topo.listener import listening
from p4pf.topo.switch import BMV2

pytestmark = [needs_root, pytest.mark.usefixtures("devices")]
RUN = ("run", "-f", GATEWAY_RULES, "--net", GATEWAY_NET)
SWITCH = ("switch", "--net", GATEWAY_NET)


def cause(result):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    (line,) = result.stderr.splitlines()
    return line


def test_missing_device():
    run_tool("ip", "link", "delete", "eth2")
    assert "device eth2 of port 2 does not exist" in cause(p4pf(*RUN))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("link set eth1 down", "is down"),
        ("link set eth1 mtu 1400", "has an MTU of 1400"),
        ("address add 192.0.2.9/24 dev eth1", "has the address 192.0.2.9, so this machine is using it"),
        ("link add name br0 type bridge\nlink set eth1 master br0", "is a member of br0"),
        ("link add name upper link eth1 type macvlan", "carries the device upper"),
    ],
)
def test_the_command_in_the_cause_mends_the_device(damage, expected):
    run_tool("ip", "-batch", "-", stdin=f"address add 169.254.7.7/16 dev eth1 scope link\n{damage}\n")
    line = cause(p4pf(*SWITCH))
    assert f"device eth1 {expected}" in line
    assert run_tool("nft", "list", "ruleset") == ""
    run_tool(*line.partition("run: ")[2].split())
    check_devices({1: "eth1"}, {1: 1500})


def test_tun_device():
    run_tool("ip", "tuntap", "add", "tun0", "mode", "tun")
    run_tool("ip", "link", "set", "tun0", "up")
    assert "device tun0 is not an Ethernet device" in cause(p4pf(*SWITCH, "-i", "1@tun0"))


def test_bad_net_toml(tmp_path):
    net = tmp_path / "net.toml"
    net.write_text('[interfaces.lan]\nport = 1\ndevise = "eth1"\n')
    expected = f"{net}:3: [interfaces.lan] unknown key `devise`; did you mean `device`?"
    assert cause(p4pf(*RUN, "--net", net)) == expected


def test_port_without_a_device(tmp_path):
    net = tmp_path / "net.toml"
    net.write_text("[interfaces.lan]\nport = 1\n")
    assert cause(p4pf("switch", "--net", net)).startswith(f"{net}: no `device` for lan")


def test_bad_rules_are_refused_before_any_switch_starts(tmp_path):
    rules = tmp_path / "pf.conf"
    rules.write_text("pass\nblok all\n")
    result = p4pf(*RUN, "-f", rules, "--pcap", tmp_path / "captures")
    assert result.returncode == 1
    assert result.stderr.startswith(f"{rules}:2: ")
    assert not (tmp_path / "captures").exists()


def test_missing_compiler(tmp_path):
    assert "needs a C compiler" in cause(p4pf(*RUN, "--target", "embedded", PATH=str(tmp_path), CC=""))


def test_missing_bmv2(tmp_path):
    assert f"{BMV2} is not on PATH" in cause(p4pf(*SWITCH, "--target", "bmv2", PATH=str(tmp_path)))


def test_busy_port():
    with socket.create_server(("127.0.0.1", 9559), reuse_port=True):
        assert (
            cause(p4pf(*SWITCH, "--listen", "127.0.0.1:9559"))
            == "p4pf: cannot listen on 127.0.0.1:9559: Address already in use"
        )


def test_only_loopback():
    assert "loopback only" in cause(p4pf(*SWITCH, "--listen", "0.0.0.0:9559"))


@pytest.mark.parametrize("command", [SWITCH, ("lab", *RUN[1:])], ids=["switch", "lab"])
def test_no_privileges(command):
    unprivileged = ["setpriv", "--bounding-set=-net_raw,-sys_admin", *p4pf_command(*map(str, command))]
    assert "needs root" in cause(subprocess.run(unprivileged, capture_output=True, text=True, timeout=120))


def test_pipeline_that_is_not_one(tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    assert "expected one P4Info" in cause(p4pf(*RUN, "--pipeline", tmp_path))
    (tmp_path / "mine.p4info.txtpb").write_text("tables {")
    assert f"--pipeline {tmp_path}: not a P4Info text file" in cause(p4pf(*RUN, "--pipeline", tmp_path))


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([sys.executable, "-m", "p4pf.engine", "--cpu-port", "200"], id="embedded"),
        pytest.param([BMV2, "--no-p4", "--"], id="bmv2", marks=needs_bmv2),
    ],
)
@pytest.mark.slow
def test_switch_without_our_cpu_port(command):
    switch = Child("the switch", [*command, "--grpc-server-addr", "127.0.0.1:9559"])
    try:
        switch.wait_ready(lambda: peers.servers(Endpoint("127.0.0.1", 9559)))
        assert "--cpu-port 255" in cause(p4pf(*RUN, "--connect", "127.0.0.1:9559"))
    finally:
        switch.stop()


def test_switch_that_dies_at_once(tmp_path):
    fake = tmp_path / BMV2
    fake.write_text("#!/bin/sh\necho starting\necho out of cheese >&2\nexit 3\n")
    fake.chmod(0o755)
    line = cause(p4pf(*SWITCH, PATH=f"{tmp_path}:{os.environ['PATH']}"))
    assert line == "p4pf: the switch exited with status 3: out of cheese"


@pytest.mark.parametrize("text", ["9559", "127.0.0.1", "127.0.0.1:70000", "example:1"])
def test_malformed_listen_address(text):
    with (
        pytest.raises((SetupError, ControllerError), match=re.escape(f"`{text}` is not an address and port")),
        listening(text, None, dict),
    ):
        pytest.fail("it listens")
