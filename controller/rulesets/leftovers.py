"""Rules that must not outlast whoever loaded them: those of logins, and the FTP proxy's openings."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from p4pf.compiler.rules import TableEntry
from p4pf.controller.rulesets.commands import TableCommand
from p4pf.controller.rulesets.live import Live

USERS = ("", "authpf_users")
_LOGIN = re.compile(r"authpf/[^/]*\(\d+\)")
_OPENING = re.compile(r"ftp-proxy/[^/]*:\d+\.\d+")


def with_login(entry: TableEntry, live: Live) -> Live:
    return TableCommand("add", USERS, [entry])(_noting([entry], live))


def without_logins(anchors: Collection[str], entries: Collection[TableEntry], live: Live) -> Live:
    """The addresses stay in `live.logins`, for whoever kills their states to take out."""
    for anchor in anchors:
        live = live.flush(anchor, True, ("rules", "nat", "tables"))
    return TableCommand("delete", USERS, list(entries))(live) if entries and _has_users(live) else live


def without_leftovers(live: Live, same_switch: bool) -> Live:
    """Logins end with their controller's connection. A proxy's sessions end with it, or with the states."""
    anchors = [path for path in live.paths() if _LOGIN.fullmatch(path)]
    anchors += [
        path
        for path, loader in live.loaders.items()
        if _OPENING.fullmatch(path) and not (same_switch and Path(f"/proc/{loader.pid}").exists())
    ]
    added = live.added(USERS) if _has_users(live) else []
    entries = [entry for entry in added if entry.length == entry.family.bits and not entry.negated]
    return without_logins(anchors, entries, _noting(entries, live))


def _noting(entries: Collection[TableEntry], live: Live) -> Live:
    return replace(live, logins=live.logins.union((int(entry.family), entry.value) for entry in entries))


def _has_users(live: Live) -> bool:
    return USERS in live.ages and not live.config.tables[USERS].const
