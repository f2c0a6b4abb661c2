"""Random sequences of packets under random rule sets, against a plain model of pf (harness/model_*.py).

P4PF_SEQUENCE_ROUNDS sets the number of rounds, and P4PF_SEQUENCE_SEED the seed of the first.
"""

import os
import random
import time
from collections import Counter

from harness import model_traffic as traffic
from harness.model_firewall import SECOND, Dropped, Model, Unspecified
from harness.model_packets import RST, Choices
from harness.sessions import SessionTest, ends

ROUNDS = int(os.environ.get("P4PF_SEQUENCE_ROUNDS", "6"))
SEED = int(os.environ.get("P4PF_SEQUENCE_SEED", "1"))
STEPS = 150
CONVERSATIONS = 6

# A run goes on until it has seen each of these.
OUTCOMES = {
    *traffic.TIMEOUTS,
    *("exact", "loose", "sloppy", "scaled", "modulated", "reopened", "reset", "challenge"),
    *("new SYN", "beyond the window", "behind the window", "ACK too new", "ACK too old", "inexact RST"),
    *("blocked in", "blocked out", "stateless", "state added", "bound elsewhere"),
    *("nat", "rdr", "tuple taken", "state limit", "error", "translated error", "false quote"),
    *("expired", "killed", "reloaded"),
}


class TooSlow(Exception):
    """So much real time has passed that a state may have expired behind the model's back."""


class SetClock:
    """The engine's clock stands still between gaps, so a gap can end on the very microsecond of an expiry."""

    exact = True
    seconds = range(5, 60)

    def __init__(self, firewall, model):
        self.firewall, self.model = firewall, model

    def wants_gap(self, draw):
        return draw.random() < 0.03

    def gap(self, draw):
        left = [
            self.model.lifetime(flow, each) for flow in self.model.flows for each in self.model.living(flow)
        ]
        self.advance(min(draw.choices(left, k=3)) - draw.randint(0, 1) if left else SECOND)

    def advance(self, microseconds):
        self.firewall.advance(microseconds / SECOND)
        return self.model.advance(microseconds)

    def let_purge(self):
        # The controller purges a flow a moment after it has expired.
        while self.advance(SECOND // 4):
            pass

    def check(self):
        pass


class RealClock:
    """Packets come in bursts that no short timeout fits into, with gaps that each one does."""

    exact = False
    SHORT = 2

    def __init__(self, model, expiring):
        self.model, self.expiring = model, expiring
        self.seconds = (self.SHORT, 1000, 2000) if expiring else (1000, 2000)
        self.since = time.monotonic()

    def wants_gap(self, draw):
        return self.expiring and (draw.random() < 0.01 or time.monotonic() - self.since > self.SHORT / 2)

    def gap(self, draw):
        time.sleep(self.SHORT + 0.05)
        self.model.advance(self.SHORT * SECOND)
        self.since = time.monotonic()

    def let_purge(self):
        pass

    def check(self):
        if self.expiring and time.monotonic() - self.since > self.SHORT - 0.1:
            raise TooSlow


class ModelTest(SessionTest):
    clock = or_real_time = slow_on_bmv2 = True

    def play(self, seed):
        self.draw, self.model, self.history = random.Random(seed), Model(self.firewall.network), []
        self.tight = seed % 4 == 0
        expiring = seed % 6 == 2
        self.time = SetClock(self.firewall, self.model) if self.clock else RealClock(self.model, expiring)
        self.options = traffic.options(self.draw, self.time.seconds, self.tight)
        self.pfctl("-F", "states")
        self.dataplane.flush()
        self.dropped = self.drops()
        try:
            self.steps()
        except TooSlow:
            self.model.events["rounds cut short"] += 1
        except AssertionError as error:
            story = "\n".join(self.history)
            raise AssertionError(f"{story}\nround with P4PF_SEQUENCE_SEED={seed}: {error}") from error
        self.seen += self.model.events

    def steps(self):
        draw = self.draw
        self.reload()
        talks = [traffic.Conversation(draw, self.model) for _ in range(CONVERSATIONS)]
        for step in range(1, STEPS + 1):
            try:
                self.step(talks)
                if step % 25 == 0:
                    self.compare_states()
            finally:
                self.time.check()

    def step(self, talks):
        draw, chance = self.draw, self.draw.random()
        if self.time.wants_gap(draw):
            self.idle()
        elif chance < 0.012:
            self.reload()
            self.model.events["reloaded"] += 1
        elif chance < 0.02:
            source = draw.choice(talks).client.ends.src
            self.history.append(f"kill {source}")
            self.pfctl("-k", source)
            self.model.kill(source)
        elif chance < 0.07:
            talks[draw.randrange(CONVERSATIONS)] = traffic.Conversation(draw, self.model)
        else:
            self.speak(draw.choice(talks))

    def reload(self):
        text = self.options + traffic.rules(self.draw, self.time.seconds, self.tight)
        self.history.append(text)
        self.load(text)
        self.model.load(text)

    def idle(self):
        self.time.gap(self.draw)
        # Until they are purged, expired flows keep their ports and count against the limit.
        if self.tight or self.draw.random() < 0.3:
            self.time.let_purge()
            self.wait_for_states(self.model.count())
            self.model.unpurged.clear()
        self.history.append(f"idle until {self.model.now / SECOND}")

    def speak(self, talk):
        packet, interface = talk.next()
        self.history.append(f"on {interface}: {packet}")
        try:
            self.model.predict(packet, interface)
        except Unspecified:
            self.history.pop()
            self.model.events["left out"] += 1
            return
        except Dropped as dropped:
            self.history[-1] += f" is dropped ({dropped.event})"
            self.send(bytes(packet), interface)
            self.expect_drop(packet, dropped)
        else:
            self.send(bytes(packet), interface)
            talk.delivered(packet, self.expect_pass(packet, interface))
        self.model.events["packets"] += 1

    def fate(self, patience):
        """What came out, or else the drops that were counted."""
        arrival = self.poll(patience)
        return arrival or self.drops() - self.dropped

    def expect_pass(self, packet, interface):
        arrival = self.wait_until(lambda: self.fate(0.5), "the packet")
        self.assertNotIsInstance(arrival, Counter, "it should have passed")
        egress, out = self.model.forward(packet, interface, Choices.of(arrival.ip))
        self.assertEqual((arrival.interface, arrival.ip.hex()), (egress, bytes(out).hex()), f"not {out}")
        return out

    def expect_drop(self, packet, dropped):
        if dropped.answer:
            answer = self.receive(self.model.egress(packet.ends.src))
            _, *expected = packet.ends.reversed()
            self.assertEqual(
                (*ends(answer), answer.payload.flags, answer.seq, answer.ack), (*expected, *dropped.answer)
            )
            self.model.events["reset" if dropped.answer[0] == RST else "challenge"] += 1
        counted = self.wait_until(lambda: self.fate(0), "a drop to be counted")
        self.assertIn(counted, [{reason: 1} for reason in dropped.reasons])
        self.dropped += counted
        self.model.events[dropped.event] += 1

    def compare_states(self):
        listed = Counter(self.row_of_listing(state) for state in self.states())
        flows = self.model.flows
        wanted = Counter(
            self.row_of_model(flow, state) for flow in flows for state in self.model.living(flow)
        )
        self.assertEqual(
            listed, wanted, f"\nonly listed: {listed - wanted}\nonly modelled: {wanted - listed}"
        )

    def row_of_listing(self, state):
        peers = (state["src_peer"], state["dst_peer"])
        return (
            *(
                state[name]
                for name in ("direction", "interface", "bound", "sloppy", "label", "protocol_number")
            ),
            *(tuple(state[name].values()) for name in ("src", "dst", "new_src", "new_dst")),
            *(
                (each["phase"], each["packets"], each["seqlo"], each["seqhi"], each["wscale"])
                for each in peers
            ),
            self.time.exact and state["expires_in"],
        )

    def row_of_model(self, flow, state):
        proto = state.before.proto
        return (
            *(state.direction.value, state.interface, state.bound, state.sloppy, state.rule.label, proto),
            *(end for each in (state.before, state.after) for end in (each[1:3], each[3:5])),
            *(
                (each.phase_name(proto), each.packets, each.sent or 0, each.allowed or 0, each.scale)
                for each in (state.src, state.dst)
            ),
            self.time.exact and round(self.model.lifetime(flow, state) / SECOND, 3),
        )


class TheFirewallFollowsTheModelBriefly(ModelTest):
    def runTest(self):
        self.seen = Counter()
        for seed in range(1001, 1005):
            self.play(seed)
        self.assertGreater(self.seen["packets"], STEPS)


class TheFirewallFollowsTheModel(ModelTest):
    slow = True

    def runTest(self):
        self.seen, done = Counter(), 0
        while done < ROUNDS or OUTCOMES - set(self.seen):
            self.assertLess(done, ROUNDS + 60, f"never seen: {OUTCOMES - set(self.seen)}")
            self.play(SEED + done)
            done += 1
        if "P4PF_SEQUENCE_ROUNDS" in os.environ:
            print(f"{done} rounds: {dict(sorted(self.seen.items()))}")
