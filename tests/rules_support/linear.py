"""pf.conf(5) read as plainly as possible: every rule in turn, with no translation and no state.

It works from the parsed text alone, and shares no code with the evaluator or the table compiler.
"""

import operator
from ipaddress import ip_network

from p4pf.compiler.addresses import AddressRange, Dynamic, Prefix, Special, TableRef
from p4pf.compiler.rules import Action
from rules_support.probes import address

_COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Quick(Exception):
    pass


class LinearWalk:
    def __init__(self, ruleset, network):
        self.network = network
        self.classic = ruleset.dialect.value == "classic"
        self.skip = ruleset.options.skip
        self.lists = {each.path: each.rules for each in ruleset.walk()}
        self.tables = {(each.path, t.name): t.entries or () for each in ruleset.walk() for t in each.tables}

    def run(self, packet, tag=None):
        """Whether it passes, the deciding rule as (anchor, number) or None, its tag and its new TOS."""
        self.packet, self.tag, self.tos, self.winner = packet, tag, None, None
        try:
            if not any(self._is_in(packet.interface, name) for name in self.skip):
                self._walk("")
        except _Quick:
            pass
        if self.winner is None:
            return True, None, self.tag, self.tos
        rule = self.lists[self.winner[0]][self.winner[1]]
        return (
            rule.action is Action.PASS,
            self.winner,
            self.tag,
            self.tos if rule.set_tos is None else rule.set_tos,
        )

    def _walk(self, path):
        """How many anchors further down the last pass or block rule matched, or None if none did."""
        depth = None
        for number, rule in enumerate(self.lists.get(path, ())):
            if not self._matches(rule, path):
                continue
            self.tag = rule.tag or self.tag
            if rule.anchor:
                below = self._enter(rule)
                depth = depth if below is None else below + 1
            elif rule.action is Action.MATCH:
                self.tos = self.tos if rule.set_tos is None else rule.set_tos
            else:
                self.winner, depth = (path, number), 0
            if rule.quick and not rule.anchor:
                raise _Quick
        return depth

    def _enter(self, rule):
        call, last = rule.anchor, None
        children = [each for each in sorted(self.lists) if each and each.rpartition("/")[0] == call.path]
        for child in children if call.wildcard else [call.path]:
            depth = self._walk(child)
            if rule.quick and depth == 0 and not self.classic:
                raise _Quick
            last = last if depth is None else depth
        if rule.quick and last is not None and self.classic:
            raise _Quick
        return last

    def _matches(self, rule, path):
        packet = self.packet
        return (
            self._on(rule.interface, packet.interface)
            and rule.direction in (None, packet.direction)
            and rule.family in (None, packet.family)
            and rule.protocol in (None, packet.proto)
            and self._holds(rule.src.address, packet.src, path) != rule.src.negated
            and self._holds(rule.dst.address, packet.dst, path) != rule.dst.negated
            and self._transport(rule)
            and rule.tos in (None, packet.tos & 0xFC)
            and (rule.tagged is None or (rule.tagged.name == self.tag) != rule.tagged.negated)
            and self._on(rule.received_on, packet.received_on)
        )

    def _transport(self, rule):
        packet, flags = self.packet, rule.flags
        tests_flags = packet.proto == 6 and flags is not None and flags.mask != 0
        if packet.kind.name == "FRAGMENT":
            return not (
                rule.src.port or rule.dst.port or tests_flags or rule.icmp_type is not None or rule.user
            )
        return (
            not rule.fragment
            and _port(rule.src.port, packet.sport)
            and _port(rule.dst.port, packet.dport)
            and (not tests_flags or packet.tcp_flags & flags.mask == flags.value)
            and rule.icmp_type in (None, packet.icmp_type)
            and rule.icmp_code in (None, packet.icmp_code)
            and (rule.user is None or packet.proto not in (6, 17) or _unowned(rule.user))
        )

    def _is_in(self, interface, name):
        own = self.network.by_id(interface)
        return name in (own.name, *own.groups, "any")

    def _on(self, match, interface):
        return match is None or self._is_in(interface, match.name) != match.negated

    def _holds(self, what, value, path):
        family = self.packet.family
        if isinstance(what, Prefix):
            return _inside(what, family, value)
        if isinstance(what, AddressRange):
            return what.first <= value <= what.last
        if isinstance(what, TableRef):
            entries = self.tables.get((path, what.name), self.tables.get(("", what.name), ()))
            found = [each for each in entries if _inside(each, family, value)]
            return bool(found) and not max(found, key=lambda each: each.length).negated
        own = address(family, value)
        if isinstance(what, Dynamic):
            held = [each for member in self.network.members(what.name) for each in member.addresses]
            return any(own in (each.network if what.modifiers else ip_network(each.ip)) for each in held)
        route = self.network.route(own)
        if what is Special.URPF_FAILED:
            return route is None or route.interface.id != self.packet.interface
        return what is Special.ANY or route is None


def _inside(prefix, family, value):
    shift = (32 if family == 4 else 128) - prefix.length
    return prefix.family == family and value >> shift == prefix.value >> shift


def _port(match, port):
    if match is None:
        return True
    sign = match.operator.value
    if sign in _COMPARE:
        return _COMPARE[sign](port, match.low)
    inclusive = match.low <= port <= match.high
    return {":": inclusive, "<>": not inclusive, "><": match.low < port < match.high}[sign]


def _unowned(user):
    sign = user.operator.value
    return sign in ("=", "!=") and _COMPARE[sign]("unknown", user.low)
