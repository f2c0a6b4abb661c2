"""Rules on a host that routes between the two passes: this machine, or one with `per_link`."""

import contextlib
import errno
import os
import pwd
import select
import socket
import struct
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from lab_support import carries, needs_root, wait_until
from site_support import WAYS, Gateway, Machine, Site, passing, stopped, talks

from p4pf.controller.net.packet import ip_packet, tcp_segment
from p4pf.topo.child import p4pf_command, pfctl_command

pytestmark = needs_root
FAR, FAR6, PC, PC6 = "203.0.113.7", "2001:db8:ff::7", "10.0.0.2", "2001:db8:1::2"
NAT = """
match out on wan inet from !(self) nat-to (wan)
match out on wan2 inet from !(self) nat-to (wan2)
"""
ROUTES = """
ip address replace 198.51.100.1/24 dev wan
ip route flush 0/0; ip route add default via 198.51.100.254
"""
UDP = socket.SOCK_DGRAM


@pytest.fixture(scope="module", params=WAYS)
def built(request, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("g")) as site:
        pc, far = Machine(site), Machine(site)
        gateway = Gateway(site, request.param, {"lan": pc, "wan": far, "wan2": far})
        pc.sh(f"ip address add {PC}/24 dev eth0; ip address add {PC6}/64 dev eth0")
        pc.sh("ip route add default via 10.0.0.1; ip route add default via 2001:db8:1::1")
        far.sh(f"""
            ip address add 198.51.100.254/24 dev eth0; ip address add 192.0.2.254/24 dev eth1
            ip address add 2001:db8:f::fe/64 dev eth0
            ip address add {FAR} dev lo; ip address add {FAR6} dev lo
            ip route add 10.0.0.0/24 via 198.51.100.1; ip route add 2001:db8:1::/64 via 2001:db8:f::1
            sysctl -qw net.ipv4.conf.all.arp_ignore=1
        """)
        gateway.sh(f"""
            ip address add 10.0.0.1/24 dev lan; ip address add 2001:db8:1::1/64 dev lan
            ip address add 198.51.100.1/24 dev wan; ip address add 2001:db8:f::1/64 dev wan
            ip address add 192.0.2.1/24 dev wan2; ip route add default via 2001:db8:f::fe; {ROUTES}
        """)
        gateway.start("block\n")
        yield SimpleNamespace(site=site, pc=pc, far=far, gateway=gateway, web=far.listen("::", 80))


@pytest.fixture
def lab(built):
    with passing(built.site):
        yield built
        print(built.gateway.firewall.output)
    built.gateway.sh(ROUTES)
    built.gateway.wait_for(lambda net: (way := net.route(ip_address(FAR))) and way.names == ("wan",))


def browse(lab, address=FAR, machine=None):
    """Both ends of a new connection, and the address that the server sees."""
    client = (machine or lab.pc).connect(address, 80)
    client.sendall(token := os.urandom(8))
    while True:
        server, peer = lab.web.accept()
        lab.site.enter_context(server).settimeout(20)
        if server.recv(8) == token:
            return client, server, peer[0].removeprefix("::ffff:")


def test_what_it_routes_has_both_passes(lab):
    lab.gateway.load(NAT + "block\npass in on lan\npass out on wan proto tcp to port 80 modulate state\n")
    for address, seen in ((FAR, "198.51.100.1"), (FAR6, PC6)):
        client, server, peer = browse(lab, address)
        assert peer == seen
        assert carries(client, server, 1 << 20) and carries(server, client, 1 << 20)
    lab.far.listen(FAR, 81), lab.pc.listen(PC, 80)
    assert (lab.pc.knock(FAR, 81), lab.far.knock(PC, 80)) == ("silent", "silent")
    states = lab.gateway.pfctl("-ss")
    assert f"{FAR}:80 <- {PC}" in states and f"({PC}:" in states


def test_its_own_traffic_has_one_pass(lab):
    lab.gateway.load("block return\npass in on lan proto tcp to port 22\npass out proto tcp to port 80\n")
    lab.gateway.listen("::", 22), lab.far.listen(FAR, 81)
    assert [lab.pc.knock(each, 22, 10) for each in ("10.0.0.1", "2001:db8:1::1")] == ["open", "open"]
    assert [lab.far.knock(each, 22, 10) for each in ("198.51.100.1", "2001:db8:f::1")] == ["refused"] * 2
    assert browse(lab, machine=lab.gateway)[2] == "198.51.100.1"
    assert lab.gateway.knock(FAR, 81, 10) == "refused"


def test_a_block_on_the_way_out_is_answered_through_the_inbound_translation(lab):
    lab.gateway.load(f"block return\npass in on lan proto tcp to 203.0.113.99 rdr-to {FAR}\n")
    assert lab.pc.knock("203.0.113.99", 80, 10) == "refused"


def test_a_flows_states_on_both_sides_of_the_host_end_together(lab):
    lab.gateway.load(NAT + "block\npass in on lan label near\npass out on wan label far\n")
    for label in ("near", "far"):
        ours, own = browse(lab)[0], browse(lab, machine=lab.gateway)[0]
        lab.gateway.pfctl("-k", "label", "-k", label)
        states = lab.gateway.pfctl("-ss")
        assert f"{PC}:{ours.getsockname()[1]}" not in states
        assert (f":{own.getsockname()[1]} " in states) == (label == "near")


def test_a_forged_syn_is_not_told_a_connections_numbers(lab):
    lab.gateway.load("block\npass in on lan\npass out on wan\n")
    port = browse(lab)[0].getsockname()[1]
    taps = []
    for machine, device in ((lab.pc, "eth0"), (lab.far, "eth1")):
        with machine.inside():
            taps.append(lab.site.enter_context(socket.socket(socket.AF_PACKET, UDP, socket.htons(0x800))))
        taps[-1].bind((device, 0x800))
    mac = bytes.fromhex(lab.gateway.sh("ip -brief link show wan2").split()[2].replace(":", ""))
    syn = tcp_segment(4, int(ip_address(PC)), int(ip_address(FAR)), port, 80, 1, 0, 2, 1000)
    select.select([], [], [], 0.2)
    for tap in taps:
        while select.select([tap], [], [], 0)[0]:
            tap.recv(2000)
    taps[1].sendto(syn, ("eth1", 0x800, 0, 0, mac))
    assert select.select(taps, [], [], 10)[0] == taps[:1]
    assert struct.unpack_from("!HH", taps[0].recv(2000), 20) == (80, port)


def test_broadcasts_keep_to_their_link_and_meet_its_rules(lab):
    lab.gateway.load("block\npass on lan proto udp to port 6767\n")
    server, inside, outside = (each.listen("0.0.0.0", 6767, UDP) for each in (lab.gateway, lab.pc, lab.far))
    for sender, device in ((outside, b"eth0"), (inside, b"eth0"), (server, b"lan")):
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device if sender is not server else b"")
    outside.sendto(b"outside", ("255.255.255.255", 6767))
    inside.sendto(b"inside", ("255.255.255.255", 6767))
    assert server.recv(99) == b"inside"
    server.sendto(b"answer", ("10.0.0.255", 6767))
    assert [inside.recv(99), inside.recv(99)] == [b"inside", b"answer"]


@pytest.mark.parametrize("state", ["", "no state", "keep state (max-src-states 99)", "synproxy state"])
def test_tags_and_the_way_in_outlast_the_hosts_routing(lab, state):
    outward = "keep state (max-src-states 99)" if "max" in state else ""
    lab.gateway.load(f"""
        block return
        pass out on lan from {FAR} no state
        pass in on lan proto tcp to port 80:82 {state}
        pass in on lan proto tcp to port 80 tag WEB {state}
        pass out on wan tagged WEB {outward}
        pass out on wan proto tcp to port 81 received-on lan {outward}
    """)
    lab.far.listen(FAR, 81), lab.far.listen(FAR, 82)
    assert talks(*browse(lab)[:2])
    assert lab.pc.knock(FAR, 81, 10) == "open"
    assert [lab.gateway.knock(FAR, port, 10) for port in (80, 81)] == ["refused", "refused"]
    assert state.startswith("synproxy") or lab.pc.knock(FAR, 82, 10) == "refused"


def test_fragments_and_errors_cross_both_sessions(lab):
    lab.gateway.load(NAT + "block\npass in on lan\npass out on wan\n")
    assert lab.pc.pings(FAR, "-s4000") and lab.pc.pings(FAR6, "-s4000") and lab.gateway.pings(FAR, "-s4000")
    assert "From 10.0.0.1" in lab.pc.run("ping", "-nc1", "-t1", "-W5", FAR).stdout
    client = lab.pc.socket(FAR, UDP)
    client.connect((FAR, 9))
    client.send(b"anybody?")
    with pytest.raises(ConnectionRefusedError):
        client.recv(1)


def test_offloaded_udp_and_logged_packets_arrive_once(lab):
    lab.gateway.load(NAT + "pass log (all)\n")
    server = lab.far.listen(FAR, 443, UDP)
    for machine in (lab.pc, lab.gateway):
        client = machine.socket(FAR, UDP)
        client.setsockopt(socket.SOL_UDP, 103, 1000)  # UDP_SEGMENT
        client.sendto(b"a" * 1000 + b"b" * 1000 + b"c", (FAR, 443))
        assert [server.recvfrom(2000)[0][:1] for _ in range(3)] == [b"a", b"b", b"c"]
    assert talks(*browse(lab, machine=lab.gateway)[:2])


@pytest.mark.parametrize("how", ["rdr-to", "divert-to"])
def test_a_service_on_loopback_can_be_the_target(lab, how):
    lab.gateway.load(f"block\npass in on lan inet proto tcp to port 21 {how} 127.0.0.1 port 8021\n")
    listener = lab.gateway.listen("127.0.0.1", 8021)
    client = lab.pc.connect(FAR, 21)
    with listener.accept()[0] as server:
        assert talks(client, server)


@pytest.mark.parametrize("rule", ["in on lan", "out on wan"])
def test_route_to_takes_the_other_uplink(lab, rule):
    nat = "nat-to (wan2)" if rule.startswith("out") else ""
    lab.gateway.load(f"{NAT if not nat else ''}pass\npass {rule} inet to {FAR} route-to 192.0.2.254 {nat}\n")
    lab.gateway.sh("ip neighbor flush all")
    client, server, peer = browse(lab)
    assert peer == "192.0.2.1" and talks(client, server)


def test_reply_to_answers_by_the_uplink_that_was_asked(lab):
    lab.gateway.load("block\npass in on wan2 inet proto tcp to port 22 reply-to 192.0.2.254\n")
    lab.gateway.listen("0.0.0.0", 22)
    chain = f"type filter hook input priority 0; iif eth0 ip daddr {FAR} drop;"
    lab.far.sh(f"nft 'add table t; add chain t c {{ {chain} }}'")
    lab.site.callback(lab.far.sh, "nft delete table t")
    assert lab.far.knock("192.0.2.1", 22, 10, source=FAR) == "open"


def test_new_flows_follow_the_default_route(lab):
    lab.gateway.load(
        "match out on egress inet nat-to (egress:0)\nblock return\npass in on lan\npass out on egress\n"
    )
    client, _, peer = browse(lab)
    assert peer == "198.51.100.1"
    lab.gateway.sh("ip route replace default via 192.0.2.254")
    lab.gateway.wait_for(lambda net: "egress" in net.interface("wan2").groups)
    assert {browse(lab)[2] for _ in range(4)} == {"192.0.2.1"}, "though wan is still in egress, for IPv6"
    client.send(b"still there?")
    with pytest.raises(ConnectionResetError):
        client.recv(1)


def test_a_flow_that_leaves_before_the_rules_have_followed_is_translated_afterwards(lab):
    lab.gateway.load("match out on egress inet nat-to (egress:0)\npass\n")
    lab.far.sh("sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.eth1.rp_filter=0")
    server, client = lab.far.listen(FAR, 53, UDP), lab.pc.socket(FAR, UDP)

    def seen_as():
        client.sendto(b"?", (FAR, 53))
        return server.recvfrom(9)[1][0]

    with stopped(lab.gateway.firewall):
        lab.gateway.sh("ip route replace default via 192.0.2.254")
        assert seen_as() == PC
    server.settimeout(0.5)
    wait_until(lambda: "192.0.2.1:" in lab.gateway.pfctl("-ss") or not client.sendto(b"?", (FAR, 53)), 20)


def test_a_table_of_the_hosts_addresses_follows_and_keeps_its_bans(lab):
    lab.gateway.load("table <ours> { self, wg0:network }\npass\nblock return in to <ours>\n")
    lab.gateway.pfctl("-t", "ours", "-T", "add", FAR)
    lab.gateway.listen("0.0.0.0", 22)
    lab.gateway.sh("ip address add 10.0.0.99/24 dev lan")
    lab.site.callback(lab.gateway.sh, "ip address delete 10.0.0.99/24 dev lan")
    lab.gateway.wait_for(lambda net: net.owner(ip_address("10.0.0.99")))
    assert [lab.pc.knock("10.0.0.99", 22, 10), lab.pc.knock(FAR, 80, 10)] == ["refused"] * 2


def test_a_device_that_moves_to_a_container_is_left_alone(lab):
    lab.gateway.load("block\npass on outer\n")
    container = Machine(lab.site)
    container.spawn("sleep", "600")
    lab.gateway.sh("ip link add outer up type veth peer name inner; ip address add 10.9.0.1/24 dev outer")
    lab.site.callback(lab.gateway.sh, "ip link delete outer")
    lab.gateway.wait_for(lambda net: net.interface("inner"))
    lab.gateway.sh(f"ip link set inner netns {container.path}")
    container.sh("ip link set inner up; ip address add 10.9.0.2/24 dev inner")
    lab.gateway.wait_for(lambda net: not net.interface("inner"))
    assert container.pings("10.9.0.1", seconds=20)


def test_the_flows_of_a_lost_address_end(lab):
    lab.gateway.load(NAT + "pass\n")
    browse(lab)
    assert "198.51.100.1:" in lab.gateway.pfctl("-ss")
    lab.gateway.sh("ip address delete 198.51.100.1/24 dev wan")
    lab.gateway.wait_for(lambda net: not net.owner(ip_address("198.51.100.1")))
    assert "198.51.100.1:" not in lab.gateway.pfctl("-ss")


def test_multipath_routes_share_the_flows_and_pass_urpf(lab):
    lab.gateway.load(NAT + "pass\nblock in from urpf-failed\n")
    lab.gateway.listen("0.0.0.0", 22)
    assert lab.far.knock("192.0.2.1", 22, source=FAR) == "silent"
    lab.gateway.sh("""
        sysctl -qw net.ipv4.fib_multipath_hash_policy=1
        ip route replace default nexthop via 198.51.100.254 nexthop via 192.0.2.254
    """)
    lab.gateway.wait_for(lambda net: net.route(ip_address(FAR)).others)
    assert {browse(lab)[2] for _ in range(24)} == {"198.51.100.1", "192.0.2.1"}
    assert [lab.far.knock(each, 22, 10, source=FAR) for each in ("198.51.100.1", "192.0.2.1")] == ["open"] * 2


def test_policy_rules_and_netfilter_keep_their_say(lab):
    lab.gateway.load(NAT + "block\npass in on lan\npass out on wan2\n")
    lab.gateway.sh("""
        nft 'add table t; add chain t c {type filter hook prerouting priority 0; tcp dport 80 mark set 7;}'
        ip rule add fwmark 7 table 7; ip route replace default via 192.0.2.254 table 7
    """)
    lab.site.callback(lab.gateway.sh, "nft delete table t; ip rule delete fwmark 7")
    assert browse(lab)[2] == "192.0.2.1"


def test_linux_decides_whether_to_forward(lab):
    lab.gateway.load("pass\npass in on lan inet to 192.0.2.254 route-to 192.0.2.254\n")
    lab.gateway.sh("sysctl -qw net.ipv4.conf.lan.forwarding=0")
    lab.site.callback(lab.gateway.sh, "sysctl -qw net.ipv4.conf.lan.forwarding=1")
    lab.gateway.wait_for(lambda net: net.interface("lan").forwards == (6,))
    assert [lab.pc.knock(each, 80) for each in (FAR, "192.0.2.254")] == ["silent", "silent"]
    assert lab.pc.knock(FAR6, 80, 10) == "open"


@pytest.mark.parametrize("kind", ["veth", "bridge"])
def test_a_new_device_is_closed_until_its_rules_hold(lab, kind):
    lab.gateway.load("block\npass in on guest proto tcp from (guest:network) to port 53\n")
    lab.gateway.listen("0.0.0.0", 22), lab.gateway.listen("0.0.0.0", 53)
    guest, device = Machine(lab.site), "guest" if kind == "veth" else "member"
    with stopped(lab.gateway.firewall):
        lab.gateway.plug(device, guest, "eth0")
        lab.site.callback(lab.gateway.sh, f"ip link delete {device}; ip link delete guest 2>&1 || true")
        if kind == "bridge":
            lab.gateway.sh("ip link add guest up type bridge; ip link set member master guest")
        lab.gateway.sh("ip address add 10.9.0.1/24 dev guest")
        guest.sh("ip address add 10.9.0.2/24 dev eth0")
        assert [guest.knock("10.9.0.1", port) for port in (22, 53)] == ["silent", "silent"]
    assert guest.knock("10.9.0.1", 53, 20) == "open"
    assert guest.knock("10.9.0.1", 22) == "silent"


KINDS = {
    "vlan": "ip link add link {0} name guest up type vlan id 7",
    "bond": "ip link add guest up type bond; ip link set {0} down; ip link set {0} master guest",
    "macvlan": "ip link add link {0} name guest up type macvlan",
    "vxlan": """ip a add 10.7.0.{1}/24 dev {0}
        ip link add guest up type vxlan id 7 dstport 7 remote 10.7.0.{2}""",
    "wireguard": """ip a add 10.7.0.{1}/24 dev {0}; ip link add guest up type wireguard
        wg set guest listen-port 7 private-key {3}/key{1} \\
            peer $(wg pubkey <{3}/key{2}) allowed-ips 0.0.0.0/0 endpoint 10.7.0.{2}:7""",
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_device_is_an_interface(lab, kind):
    guest, folder = Machine(lab.site), lab.gateway.folder
    if (
        guest.run("sh", "-c", "ip link add x type veth; ip link add link x name y type vlan id 1").returncode
        and kind == "vlan"
    ):
        pytest.skip("this kernel has no VLAN devices")
    if kind in ("bond", "wireguard") and guest.run("ip", "link", "add", "z", "type", kind).returncode:
        pytest.skip(f"this kernel has no {kind} devices")
    if (
        kind == "wireguard"
        and guest.run("sh", "-ec", f"wg genkey >{folder}/key1; wg genkey >{folder}/key2").returncode
    ):
        pytest.skip("`wg` is not on PATH")
    if kind == "macvlan" and lab.gateway.way != "machine":
        pytest.skip("a twin has one MAC address")
    lab.gateway.load(
        NAT
        + "block return\npass in on guest proto tcp to port 80\npass out on wan\npass on below proto udp\n"
    )
    lab.gateway.plug("below", guest, "eth0")
    lab.site.callback(lab.gateway.sh, "ip link delete guest; ip link delete below")
    for machine, device, own in ((lab.gateway, "below", 1), (guest, "eth0", 2)):
        machine.sh(
            "sysctl -qw net.ipv4.conf.all.arp_ignore=1\n" + KINDS[kind].format(device, own, 3 - own, folder)
        )
        machine.sh(f"ip address add 10.9.0.{own}/24 dev guest")
    guest.sh("ip route add default via 10.9.0.1")
    lab.gateway.wait_for(lambda net: net.owner(ip_address("10.9.0.1")))
    client, server, peer = browse(lab, machine=guest)
    assert peer == "198.51.100.1" and carries(client, server, 1 << 18) and carries(server, client, 1 << 18)
    lab.gateway.listen("0.0.0.0", 22)
    assert guest.knock("10.9.0.1", 22, 20) == "refused"


@pytest.mark.parametrize("tags", ["81000000", "88a80000", "8100000081000000", "8100000088a80000"])
def test_tags_of_vlan_0_hide_nothing_from_the_rules(lab, tags):
    lab.gateway.load("block\npass in proto udp to port 2\n")
    closed, opened = (lab.gateway.listen("10.0.0.1", port, UDP) for port in (1, 2))
    with lab.pc.inside(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        for port, tag in ((1, tags), (2, "")):
            ip = ip_packet(
                4, *map(int, map(ip_address, (PC, "10.0.0.1"))), 17, struct.pack("!4H", 9, port, 8, 0)
            )
            link = lab.gateway.network().interface("lan").mac + bytes.fromhex(f"020000000001{tag}0800")
            wire.sendto(link + ip, ("eth0", 0))
    assert opened.recv(9) == b""
    assert select.select([closed], [], [], 0.1)[0] == []


def test_an_ingress_qdisc_of_a_shaper_changes_nothing(lab):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 6):
        pytest.skip("it takes tcx")
    lab.gateway.load("block\npass in proto tcp to port 53\n")
    lab.gateway.listen("0.0.0.0", 22), lab.gateway.listen("0.0.0.0", 53)
    with stopped(lab.gateway.firewall) if lab.gateway.way == "machine" else contextlib.nullcontext():
        for change in ("add", "delete"):
            lab.gateway.sh(f"tc qdisc {change} dev lan ingress")
            assert (lab.pc.knock("10.0.0.1", 53, 10), lab.pc.knock("10.0.0.1", 22)) == ("open", "silent")


def test_a_flushed_fence_comes_back(lab):
    lab.gateway.sh("nft flush ruleset")
    wait_until(lambda: "inet p4pf" in lab.gateway.sh("nft list tables"), 20)


def test_a_reload_of_net_toml_leaves_the_host_its_network(lab):
    if lab.gateway.way == "machine":
        (net := lab.gateway.folder / "net.toml").write_text("")
        refusal = lab.gateway.run(*pfctl_command(lab.gateway.control), "--net", net)
        assert refusal.returncode == 1 and "follows Linux's network" in refusal.stderr
        return
    lab.gateway.load("block\npass in on inside\npass out\n")
    text = lab.gateway.net.read_text()
    lab.gateway.net.write_text(text.replace("port = 1\n", 'port = 1\ngroups = ["inside"]\n'))
    lab.gateway.host_up()
    client, server, _ = browse(lab, machine=lab.gateway)
    lab.gateway.pfctl("--net", lab.gateway.net)
    assert talks(client, server) and browse(lab)[2] == PC


def test_user_rules(lab):
    lab.gateway.load("pass\nblock return out log proto {tcp udp} user _pbuild\n")
    assert browse(lab, machine=lab.gateway)
    rules = "pass\nblock return out proto {tcp udp} user nobody\nblock return in proto tcp user > 60000\n"
    if lab.gateway.way != "machine":
        refusal = lab.gateway.box.run(*pfctl_command(lab.gateway.control), "-f", "-", stdin=rules)
        assert "stdin:2" in refusal.stderr and "cannot see a socket's owner" in refusal.stderr
        return
    lab.gateway.load(rules)
    server = lab.far.listen(FAR, 53, UDP)
    client, sender, listener = (
        lab.gateway.socket(FAR),
        lab.gateway.socket(FAR, UDP),
        lab.gateway.listen("::", 23),
    )
    for each in (client, sender, listener):
        os.fchown(each.fileno(), pwd.getpwnam("nobody").pw_uid, -1)
    assert client.connect_ex((FAR, 80)) == errno.ECONNREFUSED
    sender.setsockopt(socket.SOL_UDP, 103, 2)  # UDP_SEGMENT, with which a packet leaves its socket behind
    for each, words in ((sender, b"nobody"), (lab.gateway.socket(FAR, UDP), b"root")):
        each.sendto(words, (FAR, 53))
        each.close()
    assert server.recv(99) == b"root"
    assert browse(lab, machine=lab.gateway) and browse(lab)
    lab.gateway.listen("::", 22)
    assert [lab.pc.knock("10.0.0.1", port, 10) for port in (22, 23)] == ["open", "refused"]


def test_the_offline_tools_take_the_same_network(lab):
    def tool(*words):
        return lab.gateway.run(*p4pf_command(*map(str, words)))

    (rules := lab.gateway.folder / "other.conf").write_text(
        "block\npass in on lan\npass out on egress nat-to (egress:0)\n"
    )
    (saved := lab.gateway.folder / "saved.toml").write_text(tool("net").stdout)
    for net in ((), ("--net", saved)):
        trace = ("trace", "-f", rules, *net)
        assert "198.51.100.1" in tool(*trace, "tcp", PC, f"{FAR}:80").stdout
        assert "delivered" in tool(*trace, "on", "lan", "udp", "0.0.0.0:68", "255.255.255.255:67").stdout
    assert tool("diff", rules, rules).returncode == tool("compile", "--counts", "-f", rules).returncode == 0
