"""A download through NAT and `modulate state` that survives the death of its firewall. It needs root."""

import argparse
import json
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from p4pf.cli.report import reported
from p4pf.topo.errors import SetupError
from p4pf.topo.mininet_switch import P4pfSwitch
from p4pf.topo.namespaces import isolated
from p4pf.topo.pair_lab import PairLab
from p4pf.topo.switch import TARGETS

HERE = Path(__file__).resolve().parent
WEB_SERVER = HERE.parent / "web_server.py"
SERVER = "198.51.100.254"
content: Callable[[int], bytes] = runpy.run_path(str(WEB_SERVER))["content"]


def wait_for(condition: Callable[[], object], claim: str, seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SetupError(f"it is not true that {claim}")
        time.sleep(0.01)
    print(f"ok: {claim}", flush=True)


def role(firewall: P4pfSwitch) -> dict[str, object]:
    return dict(json.loads(firewall.pfctl("-s", "info", "--json"))["failover"])


def perform(target: str, size: int) -> int:
    with (
        PairLab(HERE / "pf.conf", HERE / "net.toml", target=target) as lab,
        tempfile.TemporaryDirectory() as folder,
    ):
        primary = lab.firewall.firewall
        assert primary is not None
        print(primary.ready_line)
        wait_for(lambda: role(lab.standby).get("in_sync"), "the standby follows the primary", 60)
        lab.spawn("internet", sys.executable, WEB_SERVER, "80").wait_ready()
        pinged = lab.run("laptop", "ping", "-n", "-c", "1", "-w", "30", SERVER).returncode == 0
        wait_for(lambda: pinged, "a ping passes", 0)

        file = Path(folder, "download")
        file.touch()
        # The limit keeps the first half from outrunning the checks that go with it.
        curl = ("curl", "-q", "--noproxy", "*", "-sS", "--max-time", "900", "--limit-rate", str(size // 5))
        transfer = lab.spawn("laptop", *curl, f"http://{SERVER}/bytes/{size}", "-o", file)
        wait_for(
            lambda: "198.51.100.1:" in lab.standby.pfctl("-s", "states"), "the standby has the NAT state", 60
        )
        wait_for(lambda: file.stat().st_size >= size // 2, "half of the file has arrived")

        primary.kill()
        killed, arrived = time.monotonic(), file.stat().st_size
        wait_for(lambda: arrived < size, f"the primary is killed at {arrived:,} of {size:,} bytes", 0)
        wait_for(lambda: role(lab.standby)["role"] == "active", "the standby takes over", 60)
        print(f"    within {time.monotonic() - killed:.1f} s")
        wait_for(lambda: not transfer.running, "the download ends")
        wait_for(lambda: file.read_bytes() == content(size), "the file is intact", 0)
        states = json.loads(lab.standby.pfctl("-s", "states", "--json"))
        copied = [each for each in states if each["protocol"] == "icmp" and each["interface"] == "wan"]
        wait_for(lambda: not copied, "the `no-sync` state of the ping was not copied", 0)
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=("auto", *TARGETS), default="auto")
    parser.add_argument("--megabytes", type=int, default=100)
    chosen = parser.parse_args()
    sys.exit(
        reported(lambda: isolated(lambda: reported(lambda: perform(chosen.target, chosen.megabytes * 10**6))))
    )
