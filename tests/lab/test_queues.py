"""Queues under real traffic, from pf.conf to the qdiscs and back to p4pfctl."""

import json
import re
import signal
import socket

import pytest
from lab_support import needs_bmv2, needs_kernel, needs_root, wait_until
from queue_support import MODERN, PRIQ
from site_support import Gateway, Machine, Site, needs

from p4pf.topo.child import pfctl_command

pytestmark = [needs_root, pytest.mark.slow]
FAR = "198.51.100.2"
NET = """
[interfaces.lan]
port = 1
device = "lan"
addresses = ["10.0.0.1/24"]
[interfaces.wan]
port = 2
device = "wan"
addresses = ["198.51.100.1/24"]
"""
# The rules are inbound, so the state carries the queue, and on a host that routes so does the note.
RULES = """
pass
pass in on lan proto { tcp udp } to port 5010 set queue (slow, ping)
pass in on lan proto { tcp udp } to port 5030 set queue (fast, ping)
pass in on lan proto icmp set queue ping
"""
SHARES = MODERN.replace(" max 10M", "").replace(" max 30M", "")
WAYS = ["embedded", "per_link", *(pytest.param(way, marks=needs_kernel) for way in ("kernel", "machine"))]


@pytest.fixture
def lab(request, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("q")) as site:
        site.pc, site.far = Machine(site), Machine(site)
        way = "embedded" if request.param == "per_link" else "machine"
        site.gateway = gateway = Gateway(site, way, {"lan": site.pc, "wan": site.far})
        site.pc.sh("ip address add 10.0.0.2/24 dev eth0; ip route add default via 10.0.0.1")
        site.far.sh(f"ip address add {FAR}/24 dev eth0; ip route add default via 198.51.100.1")
        if request.param in ("machine", "per_link"):
            gateway.sh("ip address add 10.0.0.1/24 dev lan; ip address add 198.51.100.1/24 dev wan")
        else:
            (gateway.folder / "net.toml").write_text(NET)
            gateway.arguments += ["--net", gateway.folder / "net.toml", "--target", request.param]
        site.device = "wire2" if request.param == "per_link" else "wan"
        yield site


def qdiscs(lab):
    return lab.gateway.box.sh(f"tc qdisc show dev {lab.device} root")


def counts(lab):
    return {each["name"]: each for each in json.loads(lab.gateway.pfctl("-sq", "--json"))}


def load(lab, text, *flags):
    done = lab.gateway.box.run(*pfctl_command(lab.gateway.control), *flags, "-f-", stdin=text)
    assert done.returncode == 0, done.stderr
    return done.stderr


def transfers(lab, ports, meanwhile):
    """The Mbit/s that each queue sent, as iperf3's receiver saw them, with the headers."""
    for port in ports:
        lab.far.spawn("iperf3", "-s1", "-p", port)
    wait_until(lambda: all(f":{port} " in lab.far.sh("ss -ltn") for port in ports), 30)
    logs = [lab.folder / f"{port}.json" for port in ports]
    clients = []
    for port, log in zip(ports, logs, strict=True):
        log.unlink(missing_ok=True)
        clients.append(lab.pc.spawn("iperf3", "-c", FAR, "-p", port, "-t6", "-O2", "-J", "--logfile", log))
    result = meanwhile()
    assert all(client.ends_within(60) for client in clients)
    rates = [json.loads(log.read_text())["end"]["sum_received"]["bits_per_second"] for log in logs]
    return [rate / 1e6 * 1514 / 1448 for rate in rates], result


def ping(lab):
    """The median, in milliseconds."""
    said = lab.pc.sh(f"sleep 2; ping -nc40 -i0.1 -w20 {FAR}")
    return sorted(map(float, re.findall(r"time=([\d.]+)", said)))[20]


@needs("iperf3")
@pytest.mark.parametrize("lab", WAYS, indirect=True)
def test_queues_hold_their_rates_and_a_ping_stays_quick(lab):
    lab.gateway.start(MODERN + RULES)
    assert lab.pc.pings(FAR)
    rates, quick = transfers(lab, (5010, 5030), lambda: ping(lab))
    print(f"limits: {rates} Mbit/s, ping {quick} ms")
    assert rates == pytest.approx([10, 30], rel=0.1)
    assert quick < 5
    seen = counts(lab)
    assert seen["fast"]["bytes"] / seen["slow"]["bytes"] == pytest.approx(3, rel=0.2)
    assert 40 < seen["ping"]["packets"] < 200

    # With no limits of their own they share the root's, and reloads do not disturb that.
    def reloads():
        for _ in range(3):
            assert "queues on wan are shaped by H" in load(lab, SHARES + RULES)
        return ping(lab)

    rates, quick = transfers(lab, (5010, 5030), reloads)
    print(f"shares: {rates} Mbit/s, ping {quick} ms")
    assert rates == pytest.approx([10.25, 30.75], rel=0.1)
    assert quick < 5

    load(lab, PRIQ + "pass\npass in on lan proto icmp queue high\n", "-Fs")
    rates, quick = transfers(lab, (5010,), lambda: ping(lab))
    print(f"priq: {rates} Mbit/s, ping {quick} ms")
    assert rates == pytest.approx([10], rel=0.1)
    assert quick < 5


@pytest.mark.parametrize("lab", WAYS, indirect=True)
def test_queues_outlast_restarts_and_end_with_the_firewall(lab):
    gateway = lab.gateway
    gateway.box.sh(f"tc qdisc add dev {lab.device} root handle 5: pfifo limit 77")
    before = qdiscs(lab)
    gateway.start("pass\n")
    assert qdiscs(lab) == before
    load(lab, MODERN + RULES)
    listener, sender = lab.far.listen(FAR, 5010, socket.SOCK_DGRAM), lab.pc.socket(FAR, socket.SOCK_DGRAM)

    def takes(queue, size=100):
        start = counts(lab)[queue]["bytes"]
        sender.sendto(bytes(size), (FAR, 5010))
        return len(listener.recv(9000)) == size and counts(lab)[queue]["bytes"] >= start + size

    assert takes("slow") and takes("slow", 4000)
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0x10)
    assert takes("ping")
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0)

    # The state keeps its queue's name, whatever has become of its rule.
    load(lab, MODERN.replace("queue slow", "queue other") + "pass\n")
    assert takes("fast")
    load(lab, MODERN + "pass\n")
    assert takes("slow")

    gateway.pfctl("-F", "queue")
    assert qdiscs(lab) == before and gateway.pfctl("-sq") == ""
    gateway.firewall.stop()

    gateway.start(MODERN + RULES)
    assert takes("slow")
    gateway.firewall.process.send_signal(signal.SIGKILL)
    gateway.firewall.ends_within(30)
    assert "7034:" in qdiscs(lab)
    gateway.start(MODERN + RULES)
    assert "differs" not in gateway.firewall.output
    assert takes("slow")
    gateway.firewall.stop()
    assert qdiscs(lab) == before


@pytest.mark.parametrize("lab", ["embedded"], indirect=True)
def test_queues_outlast_the_switchs_own_restart(lab):
    gateway = lab.gateway
    gateway.start("pass\n")
    load(lab, MODERN + RULES)
    parent = gateway.firewall.process.pid
    engine = gateway.sh(f"pgrep -P {parent} -f p4pf.engine")
    gateway.sh(f"kill -KILL {int(engine)}")
    wait_until(lambda: "connected again" in gateway.firewall.output)
    assert lab.pc.pings(FAR) and counts(lab)["ping"]["packets"] == 1


@pytest.mark.parametrize("lab", [way for way in WAYS if way != "per_link"], indirect=True)
def test_each_member_of_a_bridge_has_its_queues(lab):
    if "--net" in lab.gateway.arguments:
        net = re.sub(r"addresses = .*", "", NET) + '[interfaces.bridge0]\nmembers = ["lan", "wan"]\n'
        (lab.gateway.folder / "net.toml").write_text(net)
    else:
        lab.gateway.sh("""
            ip link add bridge0 up type bridge
            for each in lan wan; do ip address flush $each; ip link set $each master bridge0; done
        """)
    lab.far.sh("ip address add 10.0.0.3/24 dev eth0")
    lab.gateway.start(MODERN.replace("on wan", "on bridge0") + RULES)
    assert lab.pc.pings("10.0.0.3")
    rows = json.loads(lab.gateway.pfctl("-sq", "--json"))
    assert {each["interface"]: each["packets"] for each in rows if each["name"] == "ping"} == {
        "lan": 1,
        "wan": 1,
    }


@needs_kernel
@pytest.mark.parametrize("lab", ["machine"], indirect=True)
def test_queues_follow_egress_and_a_device_that_is_made_again(lab):
    gateway, before = lab.gateway, qdiscs(lab)
    gateway.start(MODERN.replace("on wan", "on egress") + RULES)
    assert "queues on egress are not shaped" in gateway.firewall.output and qdiscs(lab) == before
    gateway.sh(f"ip route add default via {FAR}")
    wait_until(lambda: "7034:" in qdiscs(lab))
    gateway.sh("ip route replace default via 10.0.0.2")
    wait_until(lambda: qdiscs(lab) == before and counts(lab)["ping"]["interface"] == "lan")

    load(lab, MODERN + RULES)
    gateway.sh("ip link del wan")
    gateway.plug("wan", lab.far, "eth0")
    gateway.sh("ip address add 198.51.100.1/24 dev wan")
    lab.far.sh(f"ip address add {FAR}/24 dev eth0; ip route add default via 198.51.100.1")
    wait_until(lambda: lab.pc.pings(FAR, seconds=1) and counts(lab)["ping"]["packets"])


@needs_bmv2
@pytest.mark.parametrize("lab", ["bmv2"], indirect=True)
def test_bmv2_says_that_it_does_not_shape(lab):
    before = qdiscs(lab)
    lab.gateway.start(MODERN + RULES)
    assert "pf.conf:2: warning: queues on wan are not shaped: BMv2" in lab.gateway.firewall.output
    assert "stdin:2: warning: queues on wan are not shaped: BMv2" in load(lab, MODERN + RULES)
    assert lab.pc.pings(FAR) and qdiscs(lab) == before


@pytest.mark.parametrize("lab", WAYS, indirect=True)
def test_the_answer_of_block_return_takes_the_rules_queue(lab):
    rules = """
        pass
        block return in on lan proto tcp to port 1 set queue (slow, ping)
        block return-icmp in on lan proto tcp to port 2 set queue ping
        block return out on wan proto tcp to port 3 set queue slow
        block return in on lan proto tcp to port 4
    """
    lab.gateway.start(MODERN.replace("on wan", "on lan") + rules)
    assert lab.pc.pings(FAR)
    for port, expected in enumerate([(1, 0), (1, 1), (2, 1), (2, 1)], 1):
        assert lab.pc.knock(FAR, port, seconds=10) == "refused"
        seen = counts(lab)
        assert (seen["slow"]["packets"], seen["ping"]["packets"]) == expected, port
