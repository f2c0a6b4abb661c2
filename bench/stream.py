"""One TCP stream from iperf3, between the two hosts of a test bed."""

import json
import math
import subprocess

from p4pf.bench import wiring
from p4pf.bench.subjects import Subject
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.tools import find_tool
from p4pf.topo.child import Child

_PATIENCE = 20


def transfer(subject: Subject, seconds: float) -> dict[str, float]:
    """Returns the bytes that arrived for each CPU second and each second, and the segments sent again."""
    sender, receiver = subject.hosts
    address, iperf = wiring.SIDES[2][1], [find_tool("iperf3"), "--interval", "0"]
    listen = ["--server", "--one-off", "--bind", address, "--forceflush"]
    send = ["--client", address, "--time", str(math.ceil(seconds)), "--json"]
    with network_of(receiver):
        server = Child("iperf3's server", [*iperf, *listen, "--affinity", str(subject.cores.switch)])
    try:
        server.wait_ready(lambda: "listening" in server.output)
        with network_of(sender):
            before = wiring.busy_seconds()
            command = [*iperf, *send, "--affinity", str(subject.cores.tester)]
            result = subprocess.run(command, capture_output=True, timeout=seconds + _PATIENCE, check=False)
            cpu = wiring.busy_seconds() - before
    except subprocess.TimeoutExpired:
        raise SetupError(f"the TCP stream through {subject.name} stalled") from None
    finally:
        server.kill()
    report = json.loads(result.stdout)
    if "error" in report:
        raise SetupError(f"the TCP stream through {subject.name} failed: {report['error']}")
    arrived = report["end"]["sum_received"]
    return {
        "per_cpu": arrived["bytes"] / cpu,
        "rate": arrived["bytes"] / arrived["seconds"],
        "retransmits": report["end"]["sum_sent"]["retransmits"],
    }
