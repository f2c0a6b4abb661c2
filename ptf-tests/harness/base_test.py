"""The base class of every PTF test."""

import atexit
import os
import re
import sys
import time
from collections import Counter
from pathlib import Path

from ptf import testutils
from ptf.base_tests import BaseTest
from tiers import reason_to_leave_out

from harness.firewall_process import Firewall
from harness.frames import Arrival, framed
from harness.options import OPTIONS
from harness.standard_net import NET
from harness.wire_checks import bad_checksums
from p4pf.common.errors import ReportedError
from p4pf.compiler.network_file import load_network, parse_network
from p4pf.compiler.text import decode
from p4pf.controller.control import Client
from p4pf.topo.switch import choose_target

DEADLINE = 20.0
_STANDARD = (NET, (), False, False)
_SUITES = Path(__file__).resolve().parents[1]
_firewalls = {}


def _discard(key):
    if firewall := _firewalls.pop(key, None):
        firewall.stop()


@atexit.register
def _discard_all(keep=()):
    for key in set(_firewalls) - set(keep):
        _discard(key)


class FirewallTest(BaseTest):
    """Starts with `rules` in force, and no states, tables or anchors left by other tests.

    Tests with equal `net`, `flags`, `clock` and `separate` share one firewall, because BMv2 is slow to start.
    """

    rules = OPTIONS.rules or "block all"  # text, or the name of a file beside the test's
    net = OPTIONS.net or NET  # likewise
    root = OPTIONS.root  # a folder under which the rules' absolute paths lie
    assume_neighbors = None  # by default, unless it is a suite of ptf-tests/ whose network lists [neighbors]
    flags = ()
    clock = False  # time stands still but for `let_pass`, which only the engine can do
    or_real_time = False  # a test with `clock` runs on BMv2 too, and waits there
    separate = False
    fresh = False  # a firewall that no other test has used or will use
    slow = False  # left to `make test-full`
    slow_on_bmv2 = (
        False  # and in the kernel, as is every test that needs another firewall than the standard one
    )

    def setUp(self):
        super().setUp()
        self.target = choose_target(testutils.test_param_get("target") or "auto")
        if self.clock and self.target != "embedded":
            if not self.or_real_time:
                self.skipTest("only the engine's clock can be set")
            self.clock = False
        try:
            self._set_up_firewall()
        except ReportedError as error:
            raise self.failureException(str(error)) from None

    @property
    def _folder(self):
        return Path(sys.modules[type(self).__module__].__file__).parent

    def _located(self, given):
        """The Path of the file that is meant, or else the text. No rule and no TOML is one word."""
        if isinstance(given, Path):
            return self._folder / given
        is_name = "\n" not in given and (
            re.fullmatch(r"[\w~/-]*[./][\w./-]+", given) or os.path.isfile(self._folder / given)
        )
        return self._folder / os.path.expanduser(given) if is_name else given

    def _all_flags(self):
        assumes = self.assume_neighbors
        if assumes is None:
            assumes = self._folder.resolve() != _SUITES or not parse_network(self.net).neighbors
        return (*self._root_flags(), *["--assume-neighbors"] * assumes, *self.flags)

    def _root_flags(self):
        return ("--root", self._folder / self.root) if self.root else ()

    def _set_up_firewall(self):
        if isinstance(net := self._located(self.net), Path):
            load_network(net)  # for errors that name the file
            self.net = decode(net.read_bytes())
        self._key = (self.net, self._all_flags(), self.clock, self.separate)
        self._key += (self.id(),) if self.fresh else ()
        costly = self.target != "embedded" and (self.slow_on_bmv2 or self._key != _STANDARD)
        if reason := reason_to_leave_out(self.slow or costly):
            self.skipTest(reason)
        _discard_all(keep=(_STANDARD, self._key))
        if self._key in _firewalls and not _firewalls[self._key].running:
            _discard(self._key)
        reused = self._key in _firewalls
        if not reused:
            _firewalls[self._key] = Firewall(self.target, *self._key[:4])
        self.firewall = _firewalls[self._key]
        self.dataplane = self.firewall.dataplane
        if reused:
            self._reset()
        else:
            self.firewall.start(self._located(self.rules))
        self.dataplane.flush()

    def _reset(self):
        self.firewall.net_file.write_text(self.net)
        self.load("block all")
        for anchor in reversed(self.pfctl("-v", "-s", "Anchors").split()):
            for kind in ("rules", "nat", "Tables"):
                self.pfctl("-a", anchor, "-F", kind, check=False)
        self.pfctl("-F", "Tables")
        self.pfctl("-e", check=False)
        for kind in ("states", "Sources"):
            self.pfctl("-F", kind)
        self.load(self.rules)

    def run(self, result=None):
        before = len(result.failures) + len(result.errors)
        super().run(result)
        if len(result.failures) + len(result.errors) > before and hasattr(self, "firewall"):
            print(self.firewall.log(), file=sys.stderr)
            # Whatever went wrong must not fail the next test too.
            _discard(self._key)

    def pfctl(self, *arguments, stdin="", check=True):
        """Returns p4pfctl's standard output. `self.firewall.pfctl` gives the status and errors too."""
        status, out, err = self.firewall.pfctl(*arguments, stdin=stdin)
        if check:
            self.assertEqual(status, 0, f"p4pfctl {' '.join(map(str, arguments))}: {err}")
        return out

    def load(self, rules, *arguments):
        """Replaces the main rule set with text or a file, and keeps the states."""
        self.pfctl(*self._root_flags(), *arguments, "-f", self.firewall.file_of(self._located(rules)))

    def drops(self):
        """The number of packets dropped so far, by reason."""
        return Counter(Client(self.firewall.socket).request("drops"))

    def wait_until(self, condition, what="the condition", timeout=DEADLINE):
        """Returns the first true value of `condition()`."""
        deadline, pause = time.monotonic() + timeout, 0.005
        while not (value := condition()):
            self.assertLess(time.monotonic(), deadline, f"gave up waiting for {what}")
            time.sleep(pause)
            pause = min(2 * pause, 0.2)
        return value

    def let_pass(self, seconds):
        (self.firewall.advance if self.clock else time.sleep)(seconds)

    def send(self, packet, on=None):
        """Sends on the interface `on`; by default, the one that routes to the packet's source."""
        testutils.send_packet(self, *framed(self.firewall.network, packet, on))

    def poll(self, timeout=0.0, link_control=False):
        """The next `Arrival` on any interface, or None. ARP and NDP count only with `link_control`."""
        deadline = time.monotonic() + timeout
        while (polled := self.dataplane.poll(timeout=max(0, deadline - time.monotonic()))).packet:
            arrival = Arrival.of(self.firewall.network, polled.port, polled.packet)
            if link_control or not arrival.is_link_control:
                return arrival
        return None

    def receive_frame(self, timeout=DEADLINE):
        """The next `Arrival`, ARP and NDP included, unchecked."""
        return self.poll(timeout, link_control=True) or self.fail("no frame left the firewall")

    def receive(self, on=None, timeout=DEADLINE):
        """The next IP packet, which must have left by `on` with every checksum right."""
        arrival = self.poll(timeout) or self.fail(f"no packet left the firewall; drops: {+self.drops()}")
        return self._checked(arrival, on).packet

    def _checked(self, arrival, on=None):
        if on and arrival.interface != on:
            self.fail(f"expected a packet on {on}, and got {arrival}")
        if faults := bad_checksums(arrival.ip):
            self.fail(f"wrong checksum ({', '.join(faults)}) in {arrival}: {arrival.frame.hex()}")
        return arrival

    def expect_forwarded(self, packet, to=None, on=None):
        """Sends a packet, and returns what comes out, as `receive` does."""
        self.send(packet, on)
        return self.receive(to)

    def expect_dropped(self, packet, reason=None, on=None, answered=False):
        """Sends a packet, and waits for a drop counter to move. Returns the reason.

        Nothing may come out meanwhile, unless the firewall is to send an answer: then `receive` it after.
        """
        before = self.drops()
        self.send(packet, on)

        def counted():
            moved = self.drops() - before
            if not answered and (arrival := self.poll()):
                self.fail(f"expected a drop, and got {arrival}")
            return moved

        moved = self.wait_until(counted, "a drop to be counted")
        if reason:
            self.assertEqual(dict(moved), {reason: 1})
        return next(iter(moved))

    def collect(self, count, timeout=DEADLINE):
        """Up to `count` checked arrivals; fewer if none comes for `timeout` seconds."""
        arrivals = []
        while len(arrivals) < count and (arrival := self.poll(timeout)):
            arrivals.append(self._checked(arrival))
        return arrivals

    def exchange(self, packets, on=None, window=48):
        """Sends many packets, and returns the checked arrivals once each has come out or been counted.

        No more than `window` are in flight, because BMv2's egress queues hold 64 and overflow silently.
        A packet that is both dropped and answered counts twice, so `collect` such answers yourself.
        """
        frames = [framed(self.firewall.network, packet, on) for packet in packets]
        arrivals, start, dropped = [], self.drops().total(), 0
        for first in range(0, len(frames), window):
            for port, frame in frames[first : first + window]:
                self.dataplane.send(0, port, frame)
            sent, deadline = min(first + window, len(frames)), time.monotonic() + DEADLINE
            while len(arrivals) + dropped < sent:
                if time.monotonic() > deadline:
                    self.fail(
                        f"of {sent} packets, {len(arrivals)} came out and {dropped} were counted as drops"
                    )
                arrivals += self.collect(sent - len(arrivals) - dropped, timeout=0.005)
                if len(arrivals) + dropped < sent:
                    dropped = self.drops().total() - start
        return arrivals
