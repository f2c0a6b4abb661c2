"""State before rules: the index, and pf's two states for a flow."""

import random
from ipaddress import ip_address

from index_support import ROOM, SECRET, placed
from scapy.packet import Raw

from harness import C2, C6, R2, R6, WAN, C, D, R, echo, ip, raw_udp, reply, tcp, udp
from harness.sessions import Connection, SessionTest
from p4pf.compiler.evaluator.flow import Flow
from p4pf.p4src.generated.layout import Op, Poll

OUTBOUND_ONLY = "block all\npass in on lan\npass out on wan\n"


class PlainFlowsStayInTheDataPlane(SessionTest):
    rules = OUTBOUND_ONLY
    fresh = True  # for a while after another test's syncookies, an ACK without a state is punted

    def runTest(self):
        before = self.punts()
        for client, remote in ((C, R), (C6, R6)):
            connection = Connection(self, client, remote)
            connection.carry(connection.client, "PA", b"hello")
            for build in (udp, echo):
                self.expect_forwarded(reply(self.expect_forwarded(build(client, remote))), to="lan")
        self.assertEqual(self.punts(), before)
        listed = [(each["interface"], each["direction"]) for each in self.states()]
        self.assertEqual(sorted(listed), [("lan", "in")] * 6 + [("wan", "out")] * 6)
        self.assertEqual(self.state_count(), 12)


class OnlyTheRepliesOf2000FlowsPass(SessionTest):
    slow = True
    rules = OUTBOUND_ONLY + f"pass out on wan from {C2} nat-to (wan)"

    def runTest(self):
        flows = [(C if n % 4 else C2, R, 10000 + n, 53) for n in range(2000)]
        seen = [each.flow for each in self.exchange(raw_udp(*flow) for flow in flows)]
        self.assertEqual(len(set(seen)), 2000)
        replies = {(dst, src, dport, sport) for src, dst, sport, dport in seen}

        strays = set()
        draw = random.Random(5)
        while len(strays) < 10000:
            # A real reply, wrong in one field.
            dst, src, dport, sport = draw.choice(seen)
            port = draw.randrange(1, 65536)
            elsewhere = draw.choice((C, C2, D, WAN))
            near = (
                (R2, dst, sport, dport),
                (src, elsewhere, sport, dport),
                (src, dst, port, dport),
                (src, dst, sport, port),
            )
            if (stray := draw.choice(near)) not in replies:
                strays.add(stray)
        before = self.drops()
        self.assertEqual(self.exchange(raw_udp(*stray) for stray in sorted(strays)), [])
        self.assertEqual(dict(self.drops() - before), {"match": 10000})

        back = [each.flow for each in self.exchange(raw_udp(*each) for each in sorted(replies))]
        self.assertEqual(sorted(back), sorted((dst, src, dport, sport) for src, dst, sport, dport in flows))
        self.assertEqual(self.state_count(), 4000)


class AFullBucketHarmsNoOpenFlow(SessionTest):
    slow = True
    rules = OUTBOUND_ONLY
    separate = fresh = True

    def runTest(self):
        firewall = self.firewall
        firewall.controller.stop()
        firewall.switch.stop()
        firewall.start_switch()
        firewall.directly(lambda switch: switch.commands.send(Op.POLL, body=Poll(secret=SECRET).pack()))
        firewall.start_controller()

        def packet(mark, src=C6):
            flow = placed(Flow(6, 17, int(ip_address(C6)), 40000 + mark, int(ip_address(R6)), 0), 77, mark)
            return udp(src, str(ip_address(flow.dst)), flow.sport, flow.dport)

        *fitting, last = map(packet, range(1, ROOM + 2))
        before = self.punts()
        answers = [reply(self.expect_forwarded(each)) for each in fitting]
        self.assertEqual(self.punts(), before)
        self.expect_dropped(last, "state-insert")
        # The same bucket and mark, and another key.
        self.expect_dropped(packet(3, src=R6), "match", on="wan")

        for gone in (answers.pop(7), answers.pop(0)):
            self.pfctl("-k", C6, "-k", gone.src)
            self.expect_dropped(gone, "match")
        answers.append(reply(self.expect_forwarded(last)))
        self.load("block all")
        for answer in answers:
            self.expect_forwarded(reply(self.expect_forwarded(answer, to="lan")), to="wan")


class APlainFlowMayNotTakeATranslatedOnesReplies(SessionTest):
    rules = "pass\npass out on wan inet from lan:network nat-to 192.0.2.1 port 6000"

    def runTest(self):
        out = self.expect_forwarded(udp(C, R, 100, 53))
        self.expect_dropped(udp("192.0.2.1", R, 6000, 53), "state-insert", on="dmz")
        self.assertEqual(self.expect_forwarded(reply(out), to="lan").dst, C)


class ASideWithoutStateRunsItsRules(SessionTest):
    rules = "block all\npass in on lan no state\npass out on wan"

    def runTest(self):
        answer = reply(self.expect_forwarded(udp(C, R)))
        self.assertEqual([each["interface"] for each in self.states()], ["wan"])
        self.expect_dropped(answer, "match")
        # The reply creates the missing state, which then carries the client's packets in.
        self.load("block all\npass out on lan")
        self.expect_forwarded(answer, to="lan")
        states = {each["interface"]: (each["direction"], each["src"]["address"]) for each in self.states()}
        self.assertEqual(states, {"wan": ("out", C), "lan": ("out", R)})
        self.load("block all")
        self.expect_forwarded(udp(C, R), to="wan")


class ATranslatedSessionGainsAManagedState(SessionTest):
    rules = (
        "block all\npass in on lan no state\npass out on wan nat-to (wan)\npass out on lan keep state (max 5)"
    )

    def runTest(self):
        out = self.expect_forwarded(udp(C, R))
        self.assertEqual(self.expect_forwarded(reply(out), to="lan").dst, C)
        self.assertEqual(self.state_count(), 2)
        self.load("block all")
        self.assertEqual(bytes(self.expect_forwarded(udp(C, R))), bytes(out))
        self.assertEqual(self.expect_forwarded(reply(out), to="lan").dst, C)


class StatePolicy(SessionTest):
    rules = OUTBOUND_ONLY

    def runTest(self):
        self.expect_forwarded(reply(self.expect_forwarded(udp(C, R))), to="lan", on="dmz")
        self.load("set state-policy if-bound\n" + OUTBOUND_ONLY)
        answer = reply(self.expect_forwarded(udp(C, R, 40001)))
        self.expect_dropped(answer, "match", on="dmz")
        self.expect_forwarded(answer, to="lan")


class QueriesAreKeyedByIdAndRole(SessionTest):
    rules = OUTBOUND_ONLY

    def runTest(self):
        for client, remote, kind in ((C, R, 8), (C6, R6, 128)):
            # An id equal to the type makes a query from outside look most like the reply.
            out = self.expect_forwarded(echo(client, remote, id=kind))
            self.expect_dropped(reply(out, id=kind + 1), "match")
            self.expect_dropped(echo(remote, client, id=kind), "match")
            self.expect_forwarded(reply(out), to="lan")


class OtherProtocolsAreKeyedByAddresses(SessionTest):
    rules = OUTBOUND_ONLY + "match out on wan inet nat-to (wan)"

    def runTest(self):
        def gre(src, dst, proto=47):
            packet = ip(src, dst) / Raw(bytes(8))
            packet.proto = proto
            return packet

        self.assertEqual(self.expect_forwarded(gre(C, R)).src, WAN)
        self.assertEqual(self.expect_forwarded(gre(R, WAN), to="lan").dst, C)
        self.expect_dropped(gre(R, WAN, 50), "match")
        self.expect_dropped(gre(R2, WAN), "match")
        # With no ports to tell them apart, two hosts can't share the address towards one peer.
        self.expect_dropped(gre(C2, R), "translate")


class StatesSurviveAReloadAndDieOnAFlush(SessionTest):
    rules = OUTBOUND_ONLY + f"pass out on wan from {C2} nat-to (wan)"

    def runTest(self):
        connections = [Connection(self, client, R) for client in (C, C2)]
        self.load("block all")
        for each in connections:
            each.carry(each.server, "PA", b"still here")
        self.expect_dropped(tcp(C, R, 40001), "match")
        self.pfctl("-F", "states")
        for each in connections:
            self.expect_dropped(each.server.segment(), "match")
            self.expect_dropped(each.client.segment(), "match")
        self.assertEqual((self.states(), self.state_count()), ([], 0))


class ABurstOfOneNewFlowGetsOnePort(SessionTest):
    rules = OUTBOUND_ONLY + "match out on wan inet nat-to (wan)"

    def runTest(self):
        arrivals = self.exchange((raw_udp(C, R, 40000, 53, bytes([n])) for n in range(20)), window=20)
        self.assertEqual(len({each.flow for each in arrivals}), 1)
        self.assertEqual(sorted(each.ip[-1] for each in arrivals), list(range(20)))
        self.assertEqual(self.state_count(), 2)
