"""Requests that load, flush and list rules."""

from __future__ import annotations

import asyncio
import hashlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from p4pf.compiler.evaluator import RuleList, RuleRef
from p4pf.compiler.printing import format_rule
from p4pf.compiler.rules import Dialect
from p4pf.controller.control.arguments import anchor_path, changeable_anchor
from p4pf.controller.control.context import Call, Context, inputs_of
from p4pf.controller.control.gather import source_of
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError
from p4pf.controller.rulesets import trial
from p4pf.controller.rulesets.counters import Traffic
from p4pf.controller.rulesets.live import PARTS, within
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.state.listing import labels_of

_ETHERNET_HEADER = 14
"""Only `ether` rules count it."""


class RuleOps:
    def __init__(self, firewall: Context) -> None:
        self._firewall = firewall
        self._manager = firewall.manager
        self._tokens: set[int] = set()
        self._by_reference = False  # whether it is only enabled because of those

    async def context(self, call: Call) -> Json:
        """What a client needs to parse text as the firewall would."""
        net, dialect, root = self._manager.live.net, self._manager.startup.dialect, self._manager.startup.root
        return {
            "net": {"file": net.file, "text": net.text},
            "ids": net.ids,
            "root": None if root is None else str(root.absolute()),
            "dialect": "auto" if dialect is None else dialect.value,
            "main_dialect": self._manager.active.config.main.dialect.value,
        }

    async def load(self, call: Call, **args: Any) -> Json:
        return await self.bounded_load(call, **args)

    async def bounded_load(
        self,
        call: Call,
        *,
        confirm: int | None = None,
        dry: bool = False,
        net: Json | None = None,
        **args: Any,
    ) -> Json:
        """Of some `parts` alone, or for `confirm` seconds. A firewall that knows neither must refuse it."""
        args["anchor"] = changeable_anchor(args.get("anchor", ""))
        manager = self._manager
        source = source_of(args, await self.context(call)) if "text" in args else None
        seconds = None if confirm is None else int(confirm)
        on_trial = trial.Load(source, None if net is None else net["text"], seconds)
        warnings = await manager.load(
            source,
            inputs_of(args.get("files"), args.get("hosts")),
            net=None if net is None else (net["file"], net["text"]),
            loader=call.peer,
            progress=call.progress,
            dry=dry,
            on_trial=on_trial,
        )
        if seconds is not None:
            manager.active.pending.set()  # the upkeep watches the timer
        return {"warnings": [*map(str, warnings), *(() if dry else on_trial.warnings)]}

    async def confirmed(self, call: Call) -> None:
        await self._manager.change(trial.confirmed)

    async def enable(self, call: Call, *, on: bool) -> bool:
        if changed := await self._manager.enable(bool(on)):
            self._tokens.clear()
            self._by_reference = False
        return changed

    async def take_reference(self, call: Call) -> int:
        """As macOS's -E. References last as long as this connection to the switch."""
        self._by_reference |= await self._manager.enable(True)
        token = 1 + secrets.randbelow(1 << 62)
        self._tokens.add(token)
        return token

    async def drop_reference(self, call: Call, *, token: int) -> int:
        """Returns how many are left. A filter that was enabled in another way has one for that."""
        if token not in self._tokens:
            raise ControlError("pf: token invalid")
        self._tokens.remove(token)
        if not (left := len(self._tokens) + (not self._by_reference)):
            await self.enable(call, on=False)
        return left

    async def flush_rules(
        self, call: Call, *, parts: list[str], anchor: str = "", recursive: bool = False
    ) -> Json:
        path, live = changeable_anchor(anchor), self._manager.live
        tables = sum(within(owner, path, recursive) for owner, _ in live.ages) if "tables" in parts else 0
        flushed = (each for each in live.config.anchors.values() if within(each.path, path, recursive))
        had_ether = any(each.lists[RuleList.ETHER] for each in flushed)
        await self._manager.flush(path, recursive, parts)
        return {"tables": tables, "had_ether": had_ether, "dialect": live.config.main.dialect.value}

    async def anchors(self, call: Call, *, anchor: str = "", recursive: bool = False) -> list[str]:
        top = self._existing(anchor)
        below = [path for path in self._manager.live.paths() if path != top and within(path, top)]
        below.sort(key=lambda path: path.split("/"))
        return [path for path in below if recursive or path.rpartition("/")[0] == top]

    async def rules(
        self,
        call: Call,
        *,
        anchor: str = "",
        recursive: bool = False,
        part: str = "rules",
        counters: bool = False,
        other_ports: bool = False,
    ) -> list[Json]:
        """`other_ports` prints ports by name where the dialect has numbers, and the other way round."""
        listing = _Listing(self._manager, PARTS[part], recursive, other_ports)
        listed = await asyncio.to_thread(listing.rules, self._existing(anchor))
        if counters:
            await self._count(listing.rows)
        return listed

    async def checksum(self, call: Call) -> str:
        """Of the main rule set's filter rules, to tell whether two firewalls have the same."""
        listing = _Listing(self._manager, [RuleList.FILTER], recursive=False)
        await asyncio.to_thread(listing.rules, "")
        text = "\n".join(row["text"] for _, row in listing.rows)
        return hashlib.md5(text.encode(errors="backslashreplace"), usedforsecurity=False).hexdigest()

    async def labels(self, call: Call, *, anchor: str = "", recursive: bool = False) -> list[Json]:
        listing = _Listing(self._manager, [RuleList.FILTER], recursive)
        await asyncio.to_thread(listing.rules, self._existing(anchor))
        rows = [(ref, row) for ref, row in listing.rows if ref.rule.label]
        await self._count(rows)
        return [{name: value for name, value in row.items() if name != "rules"} for _, row in rows]

    async def zero_rules(self, call: Call, *, anchor: str = "", recursive: bool = False) -> None:
        config, top = self._manager.active.config, anchor_path(anchor)
        refs = {ref for ref in config.refs() if not top or within(ref.path, top, recursive)}
        await self._manager.counters.zero(config, {ref.id for ref in refs})
        await self._firewall.states.rule_states({ref.id for ref in refs}, zero=True)

    def _existing(self, anchor: str) -> str:
        path = anchor_path(anchor)
        if path not in self._manager.live.paths():
            raise ControlError("Anchor does not exist")
        return path

    async def _count(self, rows: Sequence[tuple[RuleRef, Json]]) -> None:
        ids = {ref.id for ref, _ in rows}
        traffic = await self._manager.counters.read(self._manager.active.config, ids)
        states = await self._firewall.states.rule_states(ids)
        for ref, row in rows:
            row |= _counts(ref, traffic[ref.id], states[ref.id].current, states[ref.id].created)


def _counts(ref: RuleRef, traffic: Traffic, states: int, created: int) -> Mapping[str, int]:
    packets = traffic.packets_in + traffic.packets_out
    if ref.list is RuleList.ETHER:
        headers = (_ETHERNET_HEADER * traffic.packets_in, _ETHERNET_HEADER * traffic.packets_out)
        traffic = traffic.plus(Traffic(0, headers[0], 0, headers[1]))
    return {
        # P4 tables try all rules at once. What is known is how often this one was tried and applied.
        "evaluations": created if ref.rule.state is not None or created else packets,
        "packets": packets,
        "bytes": traffic.bytes_in + traffic.bytes_out,
        **traffic._asdict(),
        "states": states,
        "state_creations": created,
    }


class _Listing:
    """Rules as JSON. An anchor rule holds its anchor's rules if that is unnamed, or if `recursive`."""

    def __init__(
        self, manager: RuleManager, lists: Sequence[RuleList], recursive: bool, other_ports: bool = False
    ) -> None:
        self.rows: list[tuple[RuleRef, Json]] = []
        self._live = manager.live
        self._expired = manager.active.config.expired
        self._lists = lists
        self._recursive = recursive
        self._other_ports = other_ports

    def rules(self, path: str) -> list[Json]:
        listed = self._own(path, ())
        if path and self._recursive:
            called = {ref.path for ref, _ in self.rows}
            listed += [row for row in self._children(path, ()) if row["path"] not in called]
        return listed

    def _own(self, path: str, above: tuple[str, ...]) -> list[Json]:
        anchor = self._live.config.anchors.get(path)
        if anchor is None or path in above:
            return []
        return [self._row(ref, (*above, path)) for kind in self._lists for ref in anchor.lists[kind]]

    def _row(self, ref: RuleRef, above: tuple[str, ...]) -> Json:
        dialect = self._live.config.anchors[ref.path].dialect
        port_names = dialect is Dialect.MODERN if self._other_ports else None
        row: Json = {
            "number": ref.number,
            "text": format_rule(ref.rule, dialect, port_names=port_names),
            "anchor": ref.path,
            "label": ref.rule.label,
            "labels": labels_of(ref.rule),
            "source": str(ref.rule.position),
            "expired": ref.id in self._expired,
            **self._live.loaders[ref.path]._asdict(),
        }
        self.rows.append((ref, row))
        call = ref.rule.anchor
        if call is not None and (self._recursive or (call.inline and not call.name)):
            row["rules"] = (
                list(self._children(call.path, above)) if call.wildcard else self._own(call.path, above)
            )
        return row

    def _children(self, parent: str, above: tuple[str, ...]) -> Iterator[Json]:
        """The anchors behind a wildcard, each as a block with no rule number of its own."""
        for path in sorted(self._live.config.anchors):
            if path and path.rpartition("/")[0] == parent:
                text = f'anchor "{path.rpartition("/")[2]}" all'
                text = f"ether {text}" if RuleList.ETHER in self._lists else text
                yield {
                    "number": None,
                    "text": text,
                    "path": path,
                    "expired": False,
                    "rules": self._own(path, above),
                }
