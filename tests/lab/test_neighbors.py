"""Real hosts find a firewall with no host: behind a bridge that snoops, and with its controller dead."""

import socket

import pytest
from lab_support import TARGETS, needs_root, wait_until
from site_support import Machine, Site

from p4pf.topo.child import p4pf_command

pytestmark = [needs_root, pytest.mark.slow]
NET = """
interfaces.lan = { port = 1, device = "lan", addresses = ["10.0.0.1/24", "2001:db8:1::1/64"] }
interfaces.wan = { port = 2, device = "wan", addresses = ["198.51.100.1/24", "2001:db8:f::1/64"] }
"""


@pytest.mark.parametrize("target", TARGETS)
def test_flows_go_on(tmp_path_factory, target):
    with Site(folder := tmp_path_factory.mktemp("n")) as site:
        box, bridge, pc, far = (Machine(site) for _ in range(4))
        box.plug("lan", bridge, "up0"), pc.plug("eth0", bridge, "down0"), box.plug("wan", far, "eth0")
        bridge.sh("""
            ip link add br0 type bridge mcast_querier 1 mcast_query_response_interval 10 \\
                mcast_query_interval 100 mcast_startup_query_interval 100 mcast_membership_interval 300
            for port in up0 down0; do
                ip link set $port master br0; bridge link set dev $port mcast_flood off
            done
            ip link set br0 up
        """)
        for machine, net4, net6 in ((pc, "10.0.0", "2001:db8:1"), (far, "198.51.100", "2001:db8:f")):
            machine.sh(f"ip a add {net4}.2/24 dev eth0; ip a add {net6}::2/64 dev eth0")
            machine.sh(f"ip route add default via {net4}.1; ip route add default via {net6}::1")
        (folder / "net.toml").write_text(NET)
        (folder / "pf.conf").write_text(
            "block\npass in on lan\npass out on wan\npass out inet nat-to (wan)\n"
        )
        net, address = ("--net", folder / "net.toml"), f"unix:{folder}/p4"
        box.spawn(*p4pf_command("switch", *net, "--target", target, "--listen", address)).wait_ready()
        controller = box.spawn(*p4pf_command("run", "-f", folder / "pf.conf", *net, "--connect", address))
        controller.wait_ready()

        def is_listed():
            return "up0 grp ff02::1:ff00:1 " in bridge.sh("bridge mdb show")

        # The first report may be lost. Those that follow answer the bridge's queries.
        wait_until(is_listed, 20)
        bridge.sh("ip link set up0 down; ip link set up0 up")
        wait_until(is_listed, 20)
        wait_until(lambda: pc.pings("2001:db8:f::2") and pc.pings("198.51.100.2"), 20)

        server = far.listen("198.51.100.2", 53, socket.SOCK_DGRAM)
        client = pc.socket("198.51.100.2", socket.SOCK_DGRAM)
        controller.kill()
        bridge.sh("bridge link set dev up0 mcast_flood on; ip link set br0 type bridge mcast_snooping 0")
        for machine in (pc, far):
            machine.sh("ip neighbor flush all")
        client.sendto(b"question", server.getsockname())
        server.sendto(b"answer", server.recvfrom(99)[1])
        assert client.recv(99) == b"answer"
        assert pc.pings("2001:db8:f::2", seconds=20) and pc.pings("198.51.100.2", seconds=20)
