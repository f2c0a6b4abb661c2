"""`make demo`: real clients and servers around the home gateway, with every result checked."""

import signal
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from examples.stage import (
    CURL,
    EXAMPLES,
    LAPTOP,
    OUTSIDE,
    REMOTE,
    Result,
    Stage,
    check,
    launch,
    perform,
    show,
)
from examples.web_server import content
from p4pf.common.errors import SetupError
from p4pf.topo.child import Child
from p4pf.topo.lab import Lab

RULES, NET = EXAMPLES / "home-gateway/pf.conf", EXAMPLES / "home-gateway/net.toml"
WEB, PROVIDER = "10.0.2.80", "198.51.100.254"
CURL_TIMED_OUT = 28


class Demo:
    def __init__(self, stage: Stage, folder: Path) -> None:
        self.stage, self.lab, self.folder = stage, stage.lab, folder
        self.remote = stage.serve_web("internet", 80)
        stage.serve_web("web", 8080)
        stage.serve_web("laptop", 8000)

    def steps(self) -> list[Callable[[], None]]:
        return [self.ping, self.download, self.port_forward, self.unsolicited, self.reload, self.states]

    def curl(self, host: str, *arguments: str, seconds: int = 60) -> Result:
        return self.stage.run(host, (*CURL, "--max-time", str(seconds)), *arguments)

    def blocked(self) -> int:
        return int(self.stage.firewall.request("drops").get("match", 0))

    def is_blocked(self, host: str, url: str) -> bool:
        before = self.blocked()
        return self.curl(host, url, seconds=2).returncode == CURL_TIMED_OUT and self.blocked() > before

    def ping(self) -> None:
        """Ping through NAT"""
        result = self.stage.run("laptop", ("ping", "-n", "-i", "0.2", "-w", "30"), "-c", "3", REMOTE)
        check(result.returncode == 0, "three replies came back")
        states = self.lab.firewall.pfctl("-s", "states").splitlines()
        check(
            any(" icmp " in line and f"{OUTSIDE}:" in line for line in states),
            f"they went by way of {OUTSIDE}",
        )

    def download(self) -> None:
        """Download over HTTP through NAT"""
        seen = self.curl("laptop", f"http://{REMOTE}/my-address").stdout.strip()
        check(seen == OUTSIDE, f"the server sees the gateway's address, not the laptop's {LAPTOP}")
        file, size = self.folder / "download", 1_000_000
        result = self.curl("laptop", f"http://{REMOTE}/bytes/{size}", "-o", str(file))
        check(result.returncode == 0 and file.read_bytes() == content(size), f"{size:,} bytes arrived intact")

    def port_forward(self) -> None:
        """Forward a port to the DMZ"""
        seen = self.curl("internet", f"http://{OUTSIDE}/my-address").stdout.strip()
        check(seen == PROVIDER, f"port 80 of the gateway leads to {WEB}:8080, which sees the real client")

    def unsolicited(self) -> None:
        """Block an unsolicited connection"""
        url = f"http://{LAPTOP}:8000/my-address"
        check(self.curl("laptop", url).returncode == 0, "the laptop runs a server")
        check(
            self.is_blocked("internet", url),
            "the Internet cannot reach it, and the firewall counts the drops",
        )

    def reload(self) -> None:
        """Reload the rules during a transfer"""
        file, stricter, url = self.folder / "stream", self.folder / "stricter.conf", f"http://{REMOTE}/stream"
        file.touch()
        transfer = self.lab.spawn("laptop", *CURL, "--max-time", "300", url, "-o", file)
        show(f"laptop$ curl {url} &")
        grow(file, transfer)
        rule = f"block in on lan proto tcp to {REMOTE} port www"
        stricter.write_text(f"{RULES.read_text()}{rule}\n")
        show(f"fw# p4pfctl -f stricter.conf    # adds: {rule}", self.lab.firewall.pfctl("-f", stricter))
        at_reload = file.stat().st_size
        check(self.is_blocked("laptop", f"http://{REMOTE}/my-address"), "a new connection is now blocked")
        grow(file, transfer)
        self.remote.process.send_signal(signal.SIGUSR1)
        status, data = transfer.process.wait(), file.read_bytes()
        check(
            status == 0 and len(data) > at_reload and data == content(len(data)),
            f"the open one went on intact: {at_reload:,} bytes before, {len(data) - at_reload:,} after",
        )

    def states(self) -> None:
        """Show the state table"""
        table = self.lab.firewall.pfctl("-s", "states")
        show("fw# p4pfctl -s states", table)
        lines = [line for line in table.splitlines() if f"{OUTSIDE}:" in line]
        check(any(f"{LAPTOP}:" in line for line in lines), "it holds the laptop's translated connections")
        check(any(f"{WEB}:8080" in line for line in lines), "it holds the forwarded connection")


def grow(file: Path, transfer: Child) -> None:
    """Waits for a download to gain 200 kB."""
    goal = file.stat().st_size + 200_000
    while file.stat().st_size < goal:
        if not transfer.running:
            raise SetupError(f"the demo failed; {transfer.wait()}")
        time.sleep(0.05)


def demo(target: str) -> int:
    print(f"Starting a Mininet lab from {RULES.parent.relative_to(EXAMPLES.parent)}/\n")
    print(f"   laptop {LAPTOP} --- lan [ p4pf ] wan {OUTSIDE} --- internet {PROVIDER}, {REMOTE}")
    print(f"     web {WEB} --- dmz ---'\n")
    with tempfile.TemporaryDirectory() as folder:
        perform(Lab(RULES, NET, target=target), lambda stage: Demo(stage, Path(folder)).steps())
    print("\nEvery check passed, and the lab is gone. `make lab` gives you a prompt in it.")
    return 0


if __name__ == "__main__":
    launch(__doc__, demo)
