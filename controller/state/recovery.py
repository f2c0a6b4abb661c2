"""Takes up the sessions that a switch already holds, and clears away what a crash left half done."""

from __future__ import annotations

import asyncio
from collections import defaultdict

from p4pf.compiler.entries import Change, Entry
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.compiler.policy import Flag, Policy, unalign
from p4pf.controller.state.claims import Claims
from p4pf.controller.state.keys import from_key, with_ends
from p4pf.controller.state.record import CACHE_SLOTS, SLOTS, Record, SessionFlag
from p4pf.controller.state.session import Session
from p4pf.controller.state.store import Store
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Op


async def used_slots(switch: Datapath) -> list[int]:
    slots = []
    async for answer in switch.commands.each(Op.SCAN, range(0, SLOTS, 256)):
        if used := Record.parse(answer.body).key:
            slots += [answer.slot + bit for bit in range(256) if used >> bit & 1]
    return slots


async def adopt(switch: Datapath, store: Store, claims: Claims) -> None:
    entries: dict[tuple[int, int], dict[bool, Entry]] = defaultdict(dict)
    for entry in await switch.link.read_entries("sessions"):
        slot, generation, reverse = entry.params[:3]
        entries[slot, generation][bool(reverse)] = entry

    kills = []
    async for answer in switch.commands.each(Op.READ, await used_slots(switch)):
        record = Record.parse(answer.body)
        pair = entries.get((answer.slot, record.generation), {})
        if answer.slot < CACHE_SLOTS:
            store.absorb(answer)
        elif len(pair) < 2 or record.flags & SessionFlag.PROXY:
            # A proxied handshake lived in the old controller's memory. Its client will start again.
            kills.append(switch.commands.send(Op.KILL, answer.slot, record.generation))
        else:
            del entries[answer.slot, record.generation]
            session = _rebuild(answer.slot, record, pair[False], pair[True])
            claims.take(session, adopted=True)
            if not record.flags & SessionFlag.WATCH:
                claims.connect(session, adopted=True)
            store.add(session)
            store.update(session, session.record, answer.now)
    await asyncio.gather(*kills)
    await switch.link.write([(Change.DELETE, entry) for pair in entries.values() for entry in pair.values()])


def _rebuild(slot: int, record: Record, forward: Entry, reverse: Entry) -> Session:
    before, after, steer = _read(forward)
    if Flag.TRANSLATES not in Policy.unpack(record.near).flags:
        middle = before
    elif Flag.TRANSLATES not in Policy.unpack(record.far).flags:
        middle = after
    else:
        # No entry holds the tuple between two translations, and only listings show it. This is the usual one.
        middle = before._replace(dst=after.dst, dport=after.dport)
    return Session(Leg(before, middle, after, steer), record, _read(reverse)[2], slot)


def _read(entry: Entry) -> tuple[Flow, Flow, Steer | None]:
    (key,) = entry.match or ()
    assert isinstance(key, int)
    before = from_key(key)
    if entry.action == "plain":
        return before, before, None
    ends, via, address = entry.params[3:]
    after = with_ends(before, ends)
    steer = Steer(unalign(before.family, address), via)
    return before, after, None if steer == Steer(after.dst) else steer
