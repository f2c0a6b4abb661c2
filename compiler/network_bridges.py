"""Checks the `members` of net.toml's bridges."""

from collections.abc import Iterator
from dataclasses import replace

from p4pf.compiler.network import Interface
from p4pf.compiler.toml_reader import Section, suggestion


def bridged(sections: list[Section], interfaces: list[Interface], linux: bool) -> tuple[Interface, ...]:
    """The interfaces, where a bridge has its members' MTU unless it states its own."""
    known = {each.name: each for each in interfaces}
    owners: dict[str, str] = {}
    for section, bridge in zip(sections, interfaces, strict=True):
        if not linux and bridge.parent in known and known[bridge.parent].members is not None:
            section.refuse(
                "parent", f"{bridge.parent} is a bridge, which takes only untagged frames for itself"
            )
        if bridge.members is None:
            continue
        for key in ("port", "device", "parent", "vlan"):
            if key in section.values:
                section.refuse(key, f"a bridge has only its members' ports; remove `{key}`")
        for name in bridge.members:
            if name not in known:
                section.refuse("members", f"there is no interface `{name}`{suggestion(name, list(known))}")
            elif name in owners:
                section.refuse("members", f"{name} is already a member of {owners[name]}")
            elif not linux and (cause := next(_faults(known[name], interfaces), None)):
                section.refuse("members", cause)
            owners[name] = bridge.name
        mtus = {known[name].mtu for name in bridge.members if name in known}
        if linux:
            continue
        if not bridge.members:
            section.refuse("members", "a bridge needs at least one member")
        elif len(mtus) > 1:
            section.refuse("members", "a bridge cuts up no frames, so its members need the same `mtu`")
        elif "mtu" not in section.values:
            known[bridge.name] = replace(bridge, mtu=min(mtus, default=bridge.mtu))
        elif any(bridge.mtu > mtu for mtu in mtus):
            section.refuse("mtu", f"`mtu` is larger than the {min(mtus)} of its members")
    return tuple(known.values())


def _faults(member: Interface, interfaces: list[Interface]) -> Iterator[str]:
    if member.vlan is not None:
        yield f"{member.name} is a VLAN interface, and a bridged frame keeps its tag; name {member.parent}"
    if member.port is None:
        yield f"{member.name} has no `port`, so it can't be a member"
    if member.addresses or member.peers:
        yield f"{member.name} is a member, and can't have addresses; give them to the bridge"
