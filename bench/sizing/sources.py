"""Traffic profiles from a capture, or from a description by application."""

import tomllib
from collections import Counter, OrderedDict
from collections.abc import Iterable
from pathlib import Path

from p4pf.bench.sizing.profiles import Application, ProfileError, TrafficProfile, number
from p4pf.bench.traffic import ACK, SYN, TCP, UDP
from p4pf.compiler.text import decode
from p4pf.replay.capture import Frame

UDP_TIMEOUT = 60
MOST_FLOWS = 1_000_000
"""Flows remembered at once. Beyond that, the one idle for longest is forgotten early."""
_MOST_UNREAD = 0.01  # any network has a few malformed packets
_OVERHEAD, _SMALLEST = 14 + 4, 64
_FRAGMENT, _AUTHENTICATION, _EXTENSIONS = 44, 51, (0, 43, 44, 51, 60)
_KEYS = ("protocol", "flows", "packets", "size")


def _transport(frame: Frame) -> tuple[int, bytes, bytes, bytes | None] | None:
    """The protocol, both addresses, and what follows the IP headers: None in a later fragment."""
    data = frame.data
    if frame.family == 4 and len(data) >= 20 and data[0] & 15 >= 5:
        later = int.from_bytes(data[6:8]) & 0x1FFF
        return data[9], data[12:16], data[16:20], None if later else data[(data[0] & 15) * 4 :]
    if frame.family != 6 or len(data) < 40:
        return None
    proto, at = data[6], 40
    while proto in _EXTENSIONS:
        if len(data) < at + 8:
            return None
        if proto == _FRAGMENT and int.from_bytes(data[at + 2 : at + 4]) >> 3:
            return data[at], data[8:24], data[24:40], None
        size = {_FRAGMENT: 8, _AUTHENTICATION: 8 + 4 * data[at + 1]}.get(proto, 8 + 8 * data[at + 1])
        proto, at = data[at], at + size
    return proto, data[8:24], data[24:40], data[at:]


class _Flows:
    """As in the paper, a packet after a silence longer than the firewall's timeout starts a new session."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout * 1e9
        self._seen: OrderedDict[bytes, int] = OrderedDict()
        self.forgotten = 0

    def is_new(self, key: bytes, time: int) -> bool:
        seen = self._seen
        last = seen.pop(key, None)
        while seen and time - seen[next(iter(seen))] > self._timeout:
            seen.popitem(last=False)
        if len(seen) >= MOST_FLOWS:
            seen.popitem(last=False)
            self.forgotten += 1
        seen[key] = time
        return last is None or time - last > self._timeout


def _type_of(frame: Frame, flows: _Flows) -> str | None:
    """Other IP protocols cost a firewall what UDP does, and count as that."""
    if (parts := _transport(frame)) is None:
        return None
    proto, src, dst, rest = parts
    if rest is None:
        return "tcp_data" if proto == TCP else "udp_data"
    if len(rest) < {TCP: 14, UDP: 4}.get(proto, 0):
        return None
    if proto == TCP:
        return "tcp_new" if rest[13] & (SYN | ACK) == SYN else "tcp_data"
    ends = sorted((src + rest[:2], dst + rest[2:4]) if proto == UDP else (src, dst))
    return "udp_new" if flows.is_new(bytes([proto]) + b"".join(ends), frame.time) else "udp_data"


def from_frames(frames: Iterable[Frame], name: str, udp_timeout: float = UDP_TIMEOUT) -> TrafficProfile:
    counts: Counter[str] = Counter()
    flows, size, ignored, first, last = _Flows(udp_timeout), 0, 0, float("inf"), 0
    unread = 0
    for frame in frames:
        if (kind := _type_of(frame, flows)) is None:
            ignored += 1
            unread += frame.family is not None or frame.unreadable
            continue
        counts[kind] += 1
        size += max(frame.length + _OVERHEAD + 4 * len(frame.vlans), _SMALLEST)
        first, last = min(first, frame.time), max(last, frame.time)
    if not counts:
        raise ProfileError(f"{name}: none of its {ignored} frames is an IP packet with its headers captured")
    # A short snap length loses TCP before UDP, so what is left is no sample of the whole.
    if unread > _MOST_UNREAD * (counts.total() + unread):
        raise ProfileError(f"{name}: the headers of {unread} of its packets are cut short or can't be read")
    facts = {"packets": counts.total(), "seconds": (last - first) / 1e9, "ignored": ignored}
    return TrafficProfile.of_counts(counts, size, capture=name, **facts, forgotten_flows=flows.forgotten)


def _application(where: str, given: object) -> Application:
    if not isinstance(given, dict) or set(given) != set(_KEYS):
        raise ProfileError(f"{where} must have exactly {', '.join(_KEYS)}")
    if given["protocol"] not in ("tcp", "udp"):
        raise ProfileError(f'{where}.protocol must be "tcp" or "udp"')
    return Application(
        given["protocol"],
        number(given["flows"], f"{where}.flows"),
        number(given["packets"], f"{where}.packets", 1),
        number(given["size"], f"{where}.size", _SMALLEST, 65535),
    )


def from_description(path: Path) -> TrafficProfile:
    try:
        tables = tomllib.loads(decode(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise ProfileError(f"{path}: not TOML: {error}") from None
    applications = [_application(f"{path}: {name}", given) for name, given in tables.items()]
    if not any(each.flows for each in applications):
        raise ProfileError(f"{path}: no application has any flows")
    profile = TrafficProfile.of_applications(applications)
    return TrafficProfile(profile.shares, profile.frame_bytes, {"description": str(path)})
