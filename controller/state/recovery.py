"""Takes up the sessions that a switch already holds."""

from __future__ import annotations

import asyncio

from p4pf.controller.state.claims import Claims
from p4pf.controller.state.session import Session
from p4pf.controller.state.store import Store
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import Op, SessionFlag


async def used_slots(switch: Datapath) -> list[int]:
    await switch.polls.fence()
    slots = []
    async for answer in switch.commands.each(Op.SCAN, range(0, switch.polls.status.last_slot + 1, 256)):
        slots += [answer.slot + bit for bit in range(answer.body.bit_length()) if answer.body >> bit & 1]
    return slots


async def adopt(switch: Datapath, store: Store, claims: Claims) -> None:
    kills = []
    async for answer in switch.commands.each(Op.READ, await used_slots(switch)):
        record = answer.record
        if not record.flags & SessionFlag.BY_CONTROLLER:
            store.absorb(answer)
        elif record.flags & SessionFlag.PROXY:
            # A proxied handshake lived in the old controller's memory. Its client will start again.
            kills.append(switch.commands.send(Op.KILL, answer.slot, record.generation))
        else:
            session = Session.found(answer.slot, record)
            claims.take(session, adopted=True)
            if not record.flags & SessionFlag.WATCH:
                claims.connect(session, adopted=True)
            store.add(session)
            store.update(session, session.record, answer.now)
    await asyncio.gather(*kills)
