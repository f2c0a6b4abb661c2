"""A download through NAT and `modulate state` that survives the death of its firewall. It needs root."""

import argparse
import http.client
import json
import runpy
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from p4pf.common.errors import SetupError, reported
from p4pf.topo.mininet_switch import P4pfSwitch
from p4pf.topo.namespaces import isolated
from p4pf.topo.pair_lab import PairLab
from p4pf.topo.switch import TARGETS

HERE = Path(__file__).resolve().parent
WEB_SERVER = HERE.parent / "web_server.py"
SERVER = "198.51.100.254"
content: Callable[[int], bytes] = runpy.run_path(str(WEB_SERVER))["content"]


def wait_for(condition: Callable[[], object], claim: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SetupError(f"it is not true that {claim}")
        time.sleep(0.01)
    print(f"ok: {claim}", flush=True)


def role(firewall: P4pfSwitch) -> dict[str, object]:
    return dict(json.loads(firewall.pfctl("-s", "info", "--json"))["failover"])


def start_download(lab: PairLab, size: int) -> IO[bytes]:
    with lab.inside("laptop"):
        connection = socket.socket()
    # A small buffer, so that the second half can't have arrived before it is read.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
    connection.settimeout(120)
    connection.connect((SERVER, 80))
    connection.sendall(f"GET /bytes/{size} HTTP/1.0\r\n\r\n".encode())
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def perform(target: str, size: int) -> int:
    with PairLab(HERE / "pf.conf", HERE / "net.toml", target=target) as lab:
        primary = lab.firewall.firewall
        assert primary is not None
        print(primary.ready_line)
        wait_for(lambda: role(lab.standby).get("in_sync"), "the standby follows the primary")
        lab.spawn("internet", sys.executable, WEB_SERVER, "80").wait_ready()
        pinged = lab.run("laptop", "ping", "-n", "-c", "1", "-w", "30", SERVER).returncode == 0
        wait_for(lambda: pinged, "a ping passes", 0)

        download = start_download(lab, size)
        wait_for(
            lambda: "ESTABLISHED:ESTABLISHED" in lab.standby.pfctl("-s", "states"),
            "the standby has the connection",
        )
        first = download.read(size // 2)
        primary.kill()
        killed = time.monotonic()
        print(f"The primary is killed at {len(first):,} of {size:,} bytes.", flush=True)
        first += download.read(1 << 19)
        print(f"Half a megabyte more has arrived {time.monotonic() - killed:.1f} s later.", flush=True)
        wait_for(lambda: role(lab.standby)["role"] == "active", "the standby has taken over")
        wait_for(lambda: first + download.read() == content(size), "the file is intact", 0)
        states = json.loads(lab.standby.pfctl("-s", "states", "--json"))
        copied = [each for each in states if each["protocol"] == "icmp" and each["interface"] == "wan"]
        wait_for(lambda: not copied, "the `no-sync` state of the ping was not copied", 0)
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=("auto", *TARGETS), default="auto")
    parser.add_argument("--megabytes", type=int, default=100)
    chosen = parser.parse_args()
    sys.exit(reported(lambda: isolated(lambda: perform(chosen.target, chosen.megabytes * 10**6))))
