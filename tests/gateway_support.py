"""A firewall in this process, whose switch starts translated flows as it does on the wire."""

import asyncio
import contextlib
from ipaddress import ip_address

from replay_support import NET
from scapy.layers.inet import IP, UDP

from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network_file import parse_network
from p4pf.controller.net.packet import Packet
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.sources import Source
from p4pf.replay.rig import Rig

LAN, WAN = map(parse_network(NET).interface, ("lan", "wan"))
REMOTE = int(ip_address("203.0.113.7"))
CLIENTS = [int(ip_address(f"10.0.0.{host}")) for host in (2, 3, 4)]
_UDP = bytes(IP(chksum=0) / UDP(chksum=0))


def datagram(flow):
    """Without scapy, which would take most of the time."""
    head = _UDP[:12] + flow.src.to_bytes(4) + flow.dst.to_bytes(4)
    checksum = -int.from_bytes(head) % 0xFFFF
    return (
        head[:10] + checksum.to_bytes(2) + head[12:] + (flow.sport << 16 | flow.dport).to_bytes(4) + _UDP[24:]
    )


class Gateway:
    def __init__(self, rig):
        self.rig, self.states, self.now = rig, rig.firewall.states, 0
        rig.advance(0)

    def wait(self, coroutine):
        tasks = []
        self.rig.do(lambda: tasks.append(asyncio.create_task(coroutine)))
        return tasks[0].result()

    def load(self, text, net=None):
        self.wait(self.rig.firewall.manager.load(Source(text, None), Inputs(None), net=net and ("net", net)))

    def let_pass(self, seconds):
        self.now += seconds
        self.rig.advance(round(self.now * 1e9))

    def send(self, flow, link=LAN):
        """What it leaves as, if it does."""
        sent = self.rig.arrive(link, 4, datagram(flow)).sent
        return Packet.parse(sent[0][1]).flow if sent else None

    def listed(self):
        return self.wait(self.states.list(lambda state: state))

    def records(self):
        async def read():
            return [record async for _, record in self.states.records()]

        return self.wait(read())


@contextlib.contextmanager
def running(tmp_path, captured=False):
    (tmp_path / "pf.conf").write_text("block\n")
    (tmp_path / "net.toml").write_text(NET)
    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None, captured=captured) as rig:
        yield Gateway(rig)
