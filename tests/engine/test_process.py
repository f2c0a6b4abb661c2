"""`python -m p4pf.engine`: start-up, causes, TLS and sanitizers."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import pytest
from engine_support import DEADLINE, INSERT, Client, process, sampler, update
from finsy.proto import p4r, p4r_grpc
from sampler_support import Ask, Op, answer_entry, clone_session

ENGINE = [sys.executable, "-m", "p4pf.engine"]


@pytest.fixture
def place():
    with tempfile.TemporaryDirectory() as folder:
        yield f"unix:{folder}/p4runtime"


def cause(*options, **environment):
    result = subprocess.run(
        [*ENGINE, *options], env=os.environ | environment, capture_output=True, text=True, timeout=DEADLINE
    )
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("options", "environment", "expected"),
    [
        ([], {"PATH": "/nonexistent", "CC": ""}, "needs a C compiler"),
        ([], {"CC": "false"}, "the C compiler failed"),
        (["-i", "1@absent0"], {}, "device absent0: No such device"),
        (["--grpc-server-addr", "192.0.2.1:9559"], {}, "needs mutual TLS"),
        (["--grpc-server-ssl"], {}, "TLS needs"),
        (["--clock-file", "/nonexistent"], {}, "No such file"),
    ],
)
def test_failure_to_start_has_a_one_line_cause(options, environment, expected):
    assert expected in cause(*options, **environment)


def test_port_in_use_has_a_one_line_cause():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "already in use" in cause("--grpc-server-addr", f"127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_ends_it_cleanly_with_a_client_connected(place, number):
    with process("embedded", place) as engine, Client(place) as client:
        assert client.is_primary
        engine.send_signal(number)
        assert engine.wait(DEADLINE) == 0


def test_two_engines_build_at_once_and_follow_one_clock_file(place, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    clock = tmp_path / "clock"
    clock.write_bytes(bytes(8))
    command = [*ENGINE, "--clock-file", clock, "--grpc-server-addr"]
    engines = [subprocess.Popen([*command, f"{place}{n}"], stdout=subprocess.DEVNULL) for n in range(2)]
    try:
        for n in range(2):
            with Client(f"{place}{n}") as client, clock.open("r+b", buffering=0) as file:
                client.load(*sampler())
                file.write((1000 + n).to_bytes(8, "little"))
                assert Ask.unpack(client.exchange(Ask(Op.CLOCK).pack())).answer == 1000 + n
    finally:
        for engine in engines:
            engine.terminate()
            engine.wait(DEADLINE)
    assert len(list(tmp_path.glob("p4pf/*/*.so"))) == 2  # the runtime and the program


def self_signed(folder, name):
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()  # noqa: SIM905
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*command, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return key, certificate


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_mutual_tls_admits_only_clients_that_the_authority_signed(place, tmp_path):
    (key, certificate), known, stranger = (
        self_signed(tmp_path, name) for name in ("switch", "known", "other")
    )
    options = ["--grpc-server-ssl", "--grpc-server-key", key, "--grpc-server-cert", certificate]
    assert "needs mutual TLS" in cause(*options, "--grpc-server-addr", "192.0.2.1:9559")

    def answers(*identity):
        credentials = grpc.ssl_channel_credentials(*(path.read_bytes() for path in (certificate, *identity)))
        with grpc.secure_channel(
            place, credentials, [("grpc.ssl_target_name_override", "localhost")]
        ) as channel:
            call = p4r_grpc.P4RuntimeStub(channel).Capabilities.future(p4r.CapabilitiesRequest(), DEADLINE)
            return call.exception() is None

    with process(
        "embedded", place, *options, "--grpc-server-cacert", known[1], "--grpc-server-with-client-auth"
    ):
        assert [answers(*known), answers(*stranger), answers()] == [True, False, False]


@pytest.mark.slow
def test_mutated_frames_run_clean_under_the_sanitizers(place):
    rng = random.Random(4)
    with process("embedded", place, "--sanitize") as engine, Client(place) as client:
        assert "libasan" in Path(f"/proc/{engine.pid}/maps").read_text()
        client.load(*sampler())
        client.write([update(INSERT, packet_replication_engine_entry=clone_session(1))])
        client.write([update(INSERT, table_entry=answer_entry(1, 1))])
        for _ in range(2000):
            a = rng.choice([0, 1, 2, 8, 64, 72, rng.getrandbits(32)])
            rest = bytes(rng.choices([0, 1, 2, 3, 128, 255], k=rng.randrange(12)))
            client.send(
                Ask(rng.choice(list(Op)), a, rng.randrange(3), rest=rest).pack()[: rng.randint(20, 80)]
            )
        client.send(b"end")
        while client.receive() != b"end":
            pass
        engine.terminate()
        assert engine.wait(DEADLINE) == 0
