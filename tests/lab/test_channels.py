"""Mutual TLS on every channel beyond loopback, the firewall pair, metrics and the live view."""

import contextlib
import http.client
import json
import runpy
import shutil
import signal
import socket
import ssl
import subprocess
import sys

import pytest
from lab_support import (
    CURL,
    FULL,
    GATEWAY_NET,
    GATEWAY_RULES,
    ROOT,
    TARGETS,
    WEB_SERVER,
    needs_root,
    p4pf,
    wait_until,
)

from p4pf.common.channels import Endpoint, Tls
from p4pf.common.tools import run_tool
from p4pf.controller import metrics
from p4pf.controller.control.client import Client
from p4pf.controller.errors import ControlError
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.lab import Lab
from p4pf.topo.links import add_veth

# An address of the test's own network namespace that is not loopback.
HERE = "192.0.2.1"
FILES = ("-f", GATEWAY_RULES, "--net", GATEWAY_NET)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two authorities, each with a certificate for HERE."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    folder = tmp_path_factory.mktemp("tls")
    new = (
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "1",
    )
    for name in ("ours", "theirs"):
        authority = ("-subj", f"/CN={name} ca", "-keyout", f"{name}-ca.key", "-out", f"{name}-ca.pem")
        signed = ("-CA", f"{name}-ca.pem", "-CAkey", f"{name}-ca.key", "-addext", f"subjectAltName=IP:{HERE}")
        leaf = ("-subj", "/CN=p4pf", "-keyout", f"{name}.key", "-out", f"{name}.pem", *signed)
        for arguments in (authority, leaf):
            subprocess.run([*new, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def tls(folder, identity="ours"):
    return (
        "--tls-cert",
        folder / f"{identity}.pem",
        "--tls-key",
        folder / f"{identity}.key",
        "--tls-ca",
        folder / "ours-ca.pem",
    )


@pytest.fixture
def start(devices):
    add_veth("here", "there")
    run_tool("ip", "address", "add", f"{HERE}/32", "dev", "here")
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            child = Child("p4pf", p4pf_command(*map(str, arguments)))
            stack.callback(child.stop)
            return child

        yield start


def scrape(connection):
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


@needs_root
@pytest.mark.parametrize(
    "arguments",
    [
        ("switch", "--net", GATEWAY_NET, "--listen", f"{HERE}:9559"),
        ("run", *FILES, "--connect", f"{HERE}:9559"),
        ("run", *FILES, "--metrics", f"{HERE}:9560"),
        ("run", *FILES, "--sync-listen", f"{HERE}:9561", "--sync-peer", "127.0.0.1:9562"),
        ("run", *FILES, "--sync-listen", "127.0.0.1:9561", "--sync-peer", f"{HERE}:9562"),
    ],
    ids=["switch", "connect", "metrics", "sync-listen", "sync-peer"],
)
def test_no_channel_leaves_loopback_without_tls(start, arguments):
    result = p4pf(*arguments)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "mutual TLS" in result.stderr


@needs_root
@pytest.mark.parametrize("target", TARGETS)
def test_p4runtime_and_metrics_take_only_our_certificates(start, certificates, target, tmp_path):
    switch = start(
        "switch", "--net", GATEWAY_NET, "--target", target, "--listen", f"{HERE}:9559", *tls(certificates)
    )
    switch.wait_ready()
    run = ("run", *FILES, "--connect", f"{HERE}:9559")
    stranger = start(*run, "--socket", tmp_path / "s", *tls(certificates, "theirs"))
    start(*run, "--metrics", f"{HERE}:9560", *tls(certificates)).wait_ready()

    context = ssl.create_default_context(cafile=certificates / "ours-ca.pem")
    with pytest.raises(OSError):
        scrape(http.client.HTTPSConnection(HERE, 9560, context=context, timeout=30))
    context.load_cert_chain(certificates / "ours.pem", certificates / "ours.key")
    assert scrape(http.client.HTTPSConnection(HERE, 9560, context=context, timeout=30))["p4pf_up"] == 1
    assert "no P4Runtime switch answers" in stranger.wait()


@needs_root
def test_a_silent_client_holds_up_no_scrape(start, certificates, tmp_path, capfd):
    ours = Tls(certificates / "ours.pem", certificates / "ours.key", certificates / "ours-ca.pem")
    anonymous = ssl.create_default_context(cafile=ours.ca)
    with (
        metrics.serving(Endpoint(HERE, 9560), ours, tmp_path / "absent"),
        socket.create_connection((HERE, 9560)),
    ):
        with pytest.raises(OSError):
            scrape(http.client.HTTPSConnection(HERE, 9560, context=anonymous, timeout=30))
        connection = http.client.HTTPSConnection(HERE, 9560, context=ours.context(server=False), timeout=30)
        assert scrape(connection)["p4pf_up"] == 0
    assert "Traceback" not in capfd.readouterr().err


def role(path):
    try:
        return Client(path, timeout=60).request("info")["failover"]
    except ControlError:
        return {}


@needs_root
@pytest.mark.slow
def test_a_pair_syncs_over_tls_and_heals_a_split(start, certificates, tmp_path):
    def member(name, listen, peer, identity="ours"):
        for port in (1, 2, 3):
            add_veth(f"{name}{port}", f"{name}-far{port}")
        ports = [f"--interface={port}@{name}{port}" for port in (1, 2, 3)]
        sync = ("--sync-listen", f"{HERE}:{listen}", "--sync-peer", f"{HERE}:{peer}", "--sync-timeout", 2)
        own = ("--socket", tmp_path / name, "--no-log-device", "--target", "embedded")
        return start("run", *FILES, *ports, *sync, *own, *tls(certificates, identity))

    first = member("a", 9561, 9562)
    first.wait_ready()
    assert "certificate" in member("x", 9563, 9561, "theirs").wait()
    member("b", 9562, 9561).wait_ready()
    wait_until(lambda: role(tmp_path / "b").get("in_sync"))
    assert role(tmp_path / "a")["role"] == "active"

    # To the standby, a frozen peer is a cut link.
    first.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: role(tmp_path / "b").get("role") == "active")
    finally:
        first.process.send_signal(signal.SIGCONT)
    wait_until(lambda: role(tmp_path / "b").get("in_sync"))
    assert role(tmp_path / "a")["role"] == "active"


@needs_root
@pytest.mark.parametrize("target", TARGETS)
def test_a_download_survives_its_firewall(target):
    command = [
        sys.executable,
        ROOT / "examples/failover/run.py",
        "--target",
        target,
        "--megabytes",
        "100" if FULL else "4",
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ok: the file is intact" in result.stdout


@needs_root
def test_metrics_and_the_live_view_show_the_traffic():
    with Lab(GATEWAY_RULES, GATEWAY_NET, target="embedded", flags=("--metrics",)) as lab:
        assert (
            lab.run("laptop", "ping", "-n", "-c", "2", "-i", "0.2", "-w", "30", "203.0.113.7").returncode == 0
        )
        with lab.inside("internet"), socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(b"unasked", ("198.51.100.1", 9))
        info = wait_until(
            lambda: (got := json.loads(lab.firewall.pfctl("-si", "--json")))["drops"]["match"] and got
        )

        figures = scrape(http.client.HTTPConnection("127.0.0.1", 9560, timeout=30))
        assert figures["p4pf_states"] == info["states"]["current"] > 0
        assert figures['p4pf_drops_total{reason="match"}'] >= 1

        view = p4pf("top", "--once", "--socket", lab.firewall.socket).stdout
        states, rules, drops = view.partition("States")[2].replace("Drops", "Rules").split("Rules")
        assert "10.0.0.2:" in states and "198.51.100.1:" in states
        assert "pass" in rules
        assert "match" in drops


@needs_root
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.slow
def test_a_permitted_download_completes_under_early_accept(target, tmp_path):
    (tmp_path / "pf.conf").write_text("block all\npass proto tcp to port 8080\n")
    flags = ("--early-accept", "lan,dmz", "--early-fixed", "0.75")
    with Lab(tmp_path / "pf.conf", GATEWAY_NET, target=target, flags=flags) as lab:
        lab.spawn("web", sys.executable, WEB_SERVER, "8080").wait_ready()
        url = "http://10.0.2.80:8080/bytes/1000000"
        assert lab.run("laptop", *CURL, url, "-o", tmp_path / "file").returncode == 0
        assert json.loads(lab.firewall.pfctl("-si", "--json"))["early_accept"]["probability"] == 0.75
    assert (tmp_path / "file").read_bytes() == runpy.run_path(WEB_SERVER)["content"](1_000_000)
