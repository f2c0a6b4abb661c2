"""Shared by the tests that start real processes."""

import os
import random
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tiers import can_isolate

from p4pf.common import bpf
from p4pf.topo.child import p4pf_command
from p4pf.topo.switch import available_targets

ROOT = Path(__file__).resolve().parents[1]
GATEWAY_RULES = ROOT / "examples/home-gateway/pf.conf"
GATEWAY_NET = ROOT / "examples/home-gateway/net.toml"
WEB_SERVER = ROOT / "examples/web_server.py"
CURL = ("curl", "-q", "--noproxy", "*", "-sS", "--globoff")
FULL = bool(os.environ.get("P4PF_FULL"))

needs_root = pytest.mark.skipif(not can_isolate(), reason="network namespaces need root")
needs_bmv2 = pytest.mark.skipif("bmv2" not in available_targets(), reason="BMv2 is not on PATH")
needs_kernel = pytest.mark.skipif(bool(bpf.obstacle()), reason=f"no kernel switch: {bpf.obstacle()}")
_KERNEL = pytest.param("kernel", marks=needs_kernel)
TARGETS = ["embedded", _KERNEL, pytest.param("bmv2", marks=[needs_bmv2, pytest.mark.slow])]
QUICK_TARGETS = ["embedded", _KERNEL, pytest.param("bmv2", marks=needs_bmv2)]


def p4pf(*arguments, stdin="", **environment):
    command = p4pf_command(*map(str, arguments))
    env = {**os.environ, **environment}
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, timeout=300)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def carries(sender, receiver, size):
    data = random.Random(size).randbytes(size)
    with ThreadPoolExecutor(1) as pool, receiver.makefile("rb") as stream:
        pool.submit(sender.sendall, data)
        return stream.read(size) == data


class Family:
    """Finds every descendant of a process, however it detached, by a mark in its environment."""

    def __init__(self):
        self.environment = {**os.environ, "P4PF_TEST_FAMILY": uuid.uuid4().hex}

    def members(self):
        mark = self.environment["P4PF_TEST_FAMILY"].encode()
        return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/environ") if mark in _read(path)]


def _read(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""
