"""The sync protocol: JSON lines from the active firewall to the standby.

After {"version", "active_for"} come {"put": session}, {"drop": key}, {"complete": true} at the end of the
bulk transfer, and {} as a heartbeat. Interfaces, tags, queues and rules travel by name, since each firewall
numbers its own. Keys and flags travel as layout.p4 packs them, so a change to those needs a new version;
tests/stored/ notices one.
"""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Container
from typing import Any

from p4pf.compiler.evaluator import DEFAULT_RULE, Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.compiler.network import LOCAL, Network
from p4pf.compiler.printing import format_rule
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import Dialect
from p4pf.controller.state.keys import from_key, key_of
from p4pf.controller.state.record import peers
from p4pf.controller.state.session import Session
from p4pf.p4src.generated.layout import (
    IFACE_NONE,
    NEVER_SEEN,
    Flag,
    Peer,
    PeerFlag,
    PeerPhase,
    Policy,
    Record,
    SessionFlag,
    Timeout,
)

VERSION = 1
_ENDS = 1 << 288  # a key below this is its addresses and ports
Json = dict[str, Any]
_OF_A_PEER = ("packets", "octets", "seqlo", "seqhi", "max_win")
# Of a policy as it travels: the lowest bit of each field, and its width.
_POLICY = {
    "flags": (104, 20),
    "max_mss": (32, 16),
    "min_ttl": (24, 8),
    "tos": (16, 8),
    "prio": (12, 3),
    "ack_prio": (8, 3),
}
_AS_THEY_ARE = (
    "initiator_offset",
    "responder_offset",
    "initiator_stamp_offset",
    "responder_stamp_offset",
)


class UnknownInterfaceError(LookupError):
    """The session is on an interface that this firewall lacks."""


def line(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


@functools.lru_cache(maxsize=4096)
def _fingerprint(ref: RuleRef) -> str:
    dialect = Dialect.MODERN if ref.list is RuleList.FILTER else Dialect.CLASSIC
    return hashlib.blake2s(format_rule(ref.rule, dialect).encode(), digest_size=6).hexdigest()


def _rule_name(config: Configuration, counter_id: int) -> list[Any] | None:
    ref = config.registry.rule(counter_id)
    return (
        None
        if ref is None or ref is DEFAULT_RULE
        else [ref.path, ref.list.value, ref.number, _fingerprint(ref)]
    )


def _rule_id(config: Configuration, name: list[Any] | None) -> int | None:
    """Our rule in the same place, if it reads the same."""
    if name is None or name[0] not in config.anchors:
        return None
    refs = config.anchors[name[0]].lists[RuleList(name[1])]
    return refs[name[2]].id if name[2] < len(refs) and _fingerprint(refs[name[2]]) == name[3] else None


def _interface_name(config: Configuration, iface: int) -> str | None:
    interface = config.network.by_id(iface)
    return None if interface is None else interface.name


def _interface_id(config: Configuration, name: str | None) -> int:
    interface = config.network.interface(name or "")
    if interface is None:
        raise UnknownInterfaceError(name)
    return interface.id


def _shared(config: Configuration, policy: Policy) -> bool:
    ref = config.registry.rule(policy.rule)
    return not (ref and ref.rule.state and ref.rule.state.no_sync)


def _side(config: Configuration, policy: Policy) -> Json:
    untimed = policy._replace(flags=policy.flags & ~Flag.TIMED)
    return {
        "policy": sum(getattr(untimed, name) << shift for name, (shift, _) in _POLICY.items()),
        **({"queues": config.registry.queues.get(policy.queues)} if policy.queues else {}),
        "interface": _interface_name(config, policy.iface),
        "tag": config.registry.tag_name(policy.tag) if policy.tag else None,
        "rule": _rule_name(config, policy.rule),
        "matches": [_rule_name(config, each) for each in config.registry.members(policy.matches)],
    }


def _policy(config: Configuration, side: Json | None) -> int:
    if side is None:
        return 0
    matches = tuple(filter(None, (_rule_id(config, name) for name in side["matches"])))
    fields = {name: side["policy"] >> shift & (1 << width) - 1 for name, (shift, width) in _POLICY.items()}
    policy, rule = Policy.unpack(Policy(**fields).pack()), _rule_id(config, side["rule"]) or DEFAULT_RULE.id
    state = (config.registry.rule(rule) or DEFAULT_RULE).rule.state
    return policy._replace(
        flags=policy.flags | Flag.TIMED if state and state.timeouts else policy.flags,
        rule=rule,
        matches=config.registry.set_id(matches),
        tag=config.registry.tag_id(side["tag"]) if side["tag"] else 0,
        queues=config.registry.queues_id(tuple(side["queues"])) if side.get("queues") else 0,
        iface=_interface_id(config, side["interface"]),
    ).pack()


def involves(session: Session, addresses: Container[tuple[int, int]]) -> bool:
    flows = session.forward.before, session.forward.after
    return any((flow.family, end) in addresses for flow in flows for end in (flow.src, flow.dst))


def is_local(network: Network, session: Session) -> bool:
    """Whether one end is the host itself, whose connections no other can take over."""
    before, _, after, _ = session.forward
    ends = zip(session.hosted, (before.src, after.dst), strict=True)
    return any(hosted and network.exit(before.family, end) == LOCAL for hosted, end in ends)


def describe(config: Configuration, session: Session, now: int) -> Json | None:
    """None for a session that is not to be copied: `no-sync`, the host's own, or still proxied."""
    record, leg = session.record, session.forward
    policies = {side.far: side.policy for side in session.sides()}
    shared = {far: policy for far, policy in policies.items() if _shared(config, policy)}
    withheld = [policy for far, policy in policies.items() if far not in shared]
    if (
        not shared
        or is_local(config.network, session)
        or record.flags & SessionFlag.PROXY
        or any(Flag.TRANSLATES in each.flags for each in withheld)
    ):
        return None
    steers = (leg.steer, session.reply_steer)
    return {
        **({"hosted": session.hosted} if any(session.hosted) else {}),
        "tuples": [session.keys[0], key_of(leg.middle) % _ENDS, key_of(leg.after) % _ENDS],
        **({"af-to": key_of(leg.after)} if leg.changes_family else {}),
        "steers": [steer and [steer.address, _interface_name(config, steer.via)] for steer in steers],
        **({"rtable": leg.steer.rtable} if leg.steer and leg.steer.rtable else {}),
        "sides": [_side(config, shared[far]) if far in shared else None for far in (False, True)],
        "flags": record.flags & ~SessionFlag.BY_CONTROLLER,
        "age": max(0, now - record.created),
        "timeout": record.timeout,
        "peers": [_numbers(peer) for peer in peers(record)],
        **{name: getattr(record, name) for name in _AS_THEY_ARE},
    }


def _numbers(peer: Peer) -> list[int]:
    return [*(getattr(peer, name) for name in _OF_A_PEER), peer.flags << 4 | peer.shift, peer.phase]


def _stale(numbers: list[int], flow: Flow) -> int:
    """Its window has moved on in the other switch's registers, so the first packet here must set it again."""
    *plain, flags, phase = numbers
    named: Json = dict(zip(_OF_A_PEER, plain, strict=True))
    peer = Peer(**named, flags=PeerFlag(flags >> 4), shift=flags & 15, phase=PeerPhase(phase))
    if flow.proto == TCP and peer.flags & PeerFlag.SEEN:
        peer = peer._replace(flags=peer.flags | PeerFlag.STALE | PeerFlag.COPIED)
    return peer.pack()


def rebuild(config: Configuration, message: Json, now: int) -> Session:
    key = message["tuples"][0]
    before, middle, after = (from_key(key - key % _ENDS + each % _ENDS) for each in message["tuples"])
    steer, reply_steer = (
        each and Steer(each[0], _interface_id(config, each[1]) if each[1] else IFACE_NONE)
        for each in message["steers"]
    )
    if "af-to" in message:
        middle = after = from_key(message["af-to"])
    steer = steer and steer._replace(rtable=message.get("rtable", 0))
    near, far = (_policy(config, side) for side in message["sides"])
    initiator, responder = (_stale(peer, before) for peer in message["peers"])
    record = Record(
        flags=message["flags"] | SessionFlag.BY_CONTROLLER,
        created=max(1, now - message["age"]),
        near=near,
        far=far,
        last_seen=NEVER_SEEN,
        timeout=Timeout(message["timeout"]),
        initiator=initiator,
        responder=responder,
        **{name: message[name] for name in _AS_THEY_ARE},
    )
    record.pack()  # a number out of range is the peer's fault
    return Session(
        Leg(before, middle, after, steer), record, reply_steer, message.get("hosted", (False, False))
    )
