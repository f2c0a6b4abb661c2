"""The P4 program, its Python mirrors and its compiled form say the same."""

import json
import random
import re

import pytest

from p4pf.compiler import evaluator, network, policy
from p4pf.compiler.policy import Flag, Policy
from p4pf.controller import wire
from p4pf.controller.state import record
from p4pf.controller.state.record import Peer, Record
from p4pf.controller.switch import traffic
from p4pf.p4src import generate

FILES = ("constants.p4", "cpu_headers.p4", "metadata.p4", "framing.p4")
SOURCE = re.sub(r"//.*", "", "".join((generate.SOURCES / name).read_text() for name in FILES))
TYPES = {name: int(bits) for bits, name in re.findall(r"typedef\s+bit<(\d+)>\s+(\w+);", SOURCE)}
SLICES = {
    name: (int(high), int(low))
    for name, high, low in re.findall(r"#define (\w+)\(\w\)\s+\(\w\)\[(\d+):(\d+)\]", SOURCE)
}


def read_constants():
    found = {}
    for name, text in re.findall(r"const\s+\S+\s+(\w+)\s*=\s*([^;]+);", SOURCE):
        found[name] = eval(re.sub(r"\b\d+w", "", text), {}, found)
    return found


CONSTANTS = read_constants()


def named(prefix):
    return {name.removeprefix(prefix): value for name, value in CONSTANTS.items() if name.startswith(prefix)}


def widths(header):
    body = re.search(rf"(?:header|struct) {header} {{(.*?)}}", SOURCE, re.DOTALL)[1]
    return {name: TYPES.get(kind) or int(kind[4:-1]) for kind, name in re.findall(r"(\S+)\s+(\w+);", body)}


def unpacked(header, data):
    """A header's fields, as the pipeline reads them."""
    assert 8 * len(data) == sum(widths(header).values())
    word, fields = int.from_bytes(data), {}
    for name, bits in reversed(widths(header).items()):
        word, fields[name] = divmod(word, 1 << bits)
    return fields


def packed(header, fields):
    word = 0
    for name, bits in widths(header).items():
        word = word << bits | fields[name]
    return word.to_bytes(sum(widths(header).values()) // 8)


def sliced(prefix, word):
    return {
        name.removeprefix(prefix).lower(): word >> low & (1 << high - low + 1) - 1
        for name, (high, low) in SLICES.items()
        if name.startswith(prefix)
    }


def filled(header):
    """Every field full of bits, and unlike every other."""
    draw = random.Random(header)
    return {name: draw.getrandbits(bits) | 1 << bits - 1 for name, bits in widths(header).items()}


@pytest.mark.parametrize(
    ("prefix", "mirror", "others"),
    [
        ("REASON_", wire.Reason, {}),
        (
            "PUNT_",
            wire.Kind,
            {"NONE": 0, "ANSWER": wire.ANSWER, "BYTES": sum(widths("punt_h").values()) // 8},
        ),
        ("OP_", wire.Op, {}),
        ("INJECT_", wire.Inject, {}),
        ("STATUS_", wire.Status, {}),
        ("SLOT_", wire.Lookup, {}),
        ("FLOW_", evaluator.Kind, {}),
        ("RULESET_", policy.RulesetOption, {}),
        ("TIMEOUT_", record.Timeout, {}),
        ("PHASE_", record.Phase, {}),
        ("PEER_", record.PeerFlag, {}),
        ("SESSION_", record.SessionFlag, {}),
    ],
)
def test_codes(prefix, mirror, others):
    assert named(prefix) == {name: each.value for name, each in mirror.__members__.items()} | others


@pytest.mark.parametrize(
    ("module", "names"),
    [
        (policy, ("RULE_IDS", "IFACE_NONE", "IFACE_SELF")),
        (network, ("CPU_PORT",)),
        (wire, ("LOG_SESSION", "RESERVED_CREDIT", "BUNDLE_BYTES", "PUNT_BYTES")),
        (record, ("CACHE_SLOTS", "MANAGED_SLOTS", "SLOTS", "NOTICES", "NEW_NOTICES", "NEVER_SEEN")),
    ],
)
def test_sizes(module, names):
    assert {name: getattr(module, name) for name in names} == {name: CONSTANTS[name] for name in names}


def test_the_places_of_framing_bytes():
    assert {name.lower(): place for name, place in named("FRAMING_OF_").items()} == traffic.FIRST_PLACE


def test_every_reason_has_a_counter():
    assert max(wire.Reason) < CONSTANTS["REASONS"]


def test_the_policy_word():
    assert named("POLICY_") == {name: Policy(flag).pack() for name, flag in Flag.__members__.items()}
    word = random.Random(1).getrandbits(104) & ~0x8800
    fields = Policy.unpack(word)._asdict()
    assert fields.pop("flags") == 0
    assert sliced("POLICY_", word) == fields
    assert Policy.unpack(word).pack() == word


def test_a_punt():
    fields = filled("punt_h") | {"kind": 5, "reason": 11, "inject_flags": 8, "reverse": 1, "slot_status": 3}
    fields |= {"inbound": Policy(Flag.PASS, 7, iface=1).pack(), "outbound": Policy(Flag.LOG, 9).pack()}
    punt = wire.Punt.parse(packed("punt_h", fields) + b"frame")._asdict()
    assert punt.pop("frame") == b"frame"
    punt |= {
        "slot_status": punt.pop("lookup"),
        **{side: punt[side].pack() for side in ("inbound", "outbound")},
    }
    assert punt == fields


def test_packet_outs():
    assert unpacked("transmit_h", wire.transmit_header(300)) == {"op": wire.Op.TRANSMIT, "port": 300}
    decision = wire.Decision(Policy(Flag.PASS, 7), Policy(Flag.LOG, 9), via=4, gateway=5 << 100)
    assert unpacked("inject_h", wire.inject_header(3, wire.Inject.AS_IS, 1280, decision)) == {
        "op": wire.Op.RECEIVE,
        "flags": wire.Inject.AS_IS | wire.Inject.DECIDED,
        "iface": 3,
        "fragment_size": 1280,
        "via": 4,
        "gateway": 5 << 100,
        "inbound": decision.inbound.pack(),
        "outbound": decision.outbound.pack(),
    }


def test_commands_and_answers():
    sent = unpacked("command_t", wire.command_header(wire.Op.KILL, 70000, 80000, 900))
    assert sent == {
        "op": wire.Op.KILL,
        "status": 0,
        "serial": 70000,
        "slot": 80000,
        "generation": 900,
        "now": 0,
    }
    answer = wire.Answer.parse(packed("command_t", sent | {"status": 3, "now": 1 << 47}) + b"body")
    assert answer == (wire.Status.GONE, 70000, 80000, 1 << 47, b"body")


def test_a_poll():
    fields = filled("poll_t") | {"settled": 1, "syncookies": 0}
    assert unpacked("poll_t", wire.Poll(**fields).pack()) == fields
    assert wire.Poll.parse(packed("poll_t", fields))._asdict() == fields


def test_a_record():
    fields = filled("record_t")
    parsed = Record.parse(data := packed("record_t", fields))
    assert len(data) == wire.RECORD_SIZE
    assert parsed.key == fields["key"]
    assert parsed.initiator_stamp_offset << 32 | parsed.responder_stamp_offset == fields["stamp_offsets"]

    info, live = sliced("INFO_", fields["info"]), sliced("LIVE_", fields["live"])
    assert info.pop("offsets") == parsed.initiator_offset << 32 | parsed.responder_offset
    assert info == {name: getattr(parsed, name) for name in info}
    assert (live["last_seen"], live["timeout"]) == (parsed.last_seen, parsed.timeout)
    for peer, word in zip(parsed.peers(), (live["initiator"], live["responder"]), strict=True):
        parts = sliced("PEER_", word)
        assert peer == Peer(*divmod(parts.pop("counts"), 1 << 48), **parts)


def test_the_generated_files_are_those_of_the_sources():
    stamp = json.loads((generate.GENERATED / "stamp.json").read_text())
    assert stamp["sources_sha256"] == generate.source_digest(), "run `make p4`"


@pytest.mark.parametrize("name", ["p4pf.json", "p4pf.optimized.json", "p4pf.p4info.txtpb", "stamp.json"])
def test_a_generated_file_holds_no_absolute_path(name):
    assert re.findall(r"""(?<![\w:/.])/[\w.-]+/[\w./-]*""", (generate.GENERATED / name).read_text()) == []
