"""VLAN and macvlan devices whose frames cross a bridge's member. They meet the rules on that device alone."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from p4pf.common.netlink import Link
from p4pf.common.tools import run_tool


class Claim(NamedTuple):
    """The frames that arrive on a member with this tag, or 0, and for this MAC address, or for any."""

    member: int
    vlan: int
    mac: bytes = b""


def base(link: Link, links: list[Link]) -> tuple[Link, int] | None:
    """The bridge or member that an upper device stands on, and the outer tag of its frames there, or 0."""
    vlan = 0
    while link.vlan or link.is_macvlan:
        vlan = link.vlan or vlan
        if (below := next((each for each in links if each.number == link.parent), None)) is None:
            break
        if below.is_bridge or below.bridge:
            return below, vlan
        link = below
    return None


def claims(link: Link, links: list[Link]) -> Iterator[Claim]:
    if not link.mac or (found := base(link, links)) is None:
        return
    below, vlan = found
    if below.bridge:
        # Linux gives a member's VLAN devices their frames before the bridge sees any.
        yield Claim(below.number, vlan)
        return
    tags, access = {vlan}, {}
    if below.filters_vlans:
        untagged = {tag for name, tag in _vlans("Egress Untagged") if name == below.name}
        tags, access = tags - untagged if vlan else untagged, dict(_vlans("PVID"))
    for member in (each for each in links if each.bridge == below.number):
        yield from (Claim(member.number, tag, link.mac) for tag in tags)
        if access.get(member.name) in tags:
            yield Claim(member.number, 0, link.mac)


def _vlans(flag: str) -> Iterator[tuple[str, int]]:
    for device in json.loads(run_tool("bridge", "-json", "vlan", "show")):
        yield from (
            (device["ifname"], each["vlan"]) for each in device["vlans"] if flag in each.get("flags", ())
        )
