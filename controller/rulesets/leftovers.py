"""Rules that must not outlast whoever loaded them: those of logins, and the FTP proxy's openings."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection
from dataclasses import replace

from p4pf.compiler.addresses import TableEntry
from p4pf.controller.rulesets.commands import TableCommand
from p4pf.controller.rulesets.live import PARTS, Live

USERS = ("", "authpf_users")
_LOGIN = re.compile(r"authpf/[^/]*\(\d+\)")
_OPENING = re.compile(r"ftp-proxy/[^/]*:\d+\.\d+")


def with_login(entry: TableEntry, live: Live) -> Live:
    return TableCommand("add", USERS, [entry])(_noting([entry], live))


def without_logins(anchors: Collection[str], entries: Collection[TableEntry], live: Live) -> Live:
    """The addresses stay in `live.logins`, for whoever kills their states to take out."""
    live = _without_anchors(anchors, live)
    return TableCommand("delete", USERS, list(entries))(live) if entries and _has_users(live) else live


def without_openings(live: Live, every: bool = False) -> Live:
    """Less those whose proxy has died."""
    openings = [path for path in live.loaders if _OPENING.fullmatch(path)]
    return _without_anchors([path for path in openings if every or _is_gone(live.loaders[path].pid)], live)


def without_leftovers(live: Live, same_switch: bool) -> Live:
    """For a start. Logins ended with their controller, and a proxy's sessions with their states."""
    live = without_openings(live, every=not same_switch)
    added = live.added(USERS) if _has_users(live) else []
    entries = [entry for entry in added if entry.length == entry.family.bits and not entry.negated]
    return without_logins([*filter(_LOGIN.fullmatch, live.paths())], entries, _noting(entries, live))


def _without_anchors(anchors: Collection[str], live: Live) -> Live:
    for anchor in anchors:
        live = live.flush(anchor, True, (*PARTS, "tables"))
    return live


def _is_gone(pid: int) -> bool:
    """A process outside our namespace has the id 0 here, and counts as living."""
    with contextlib.suppress(PermissionError):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
    return False


def _noting(entries: Collection[TableEntry], live: Live) -> Live:
    return replace(live, logins=live.logins.union((int(entry.family), entry.value) for entry in entries))


def _has_users(live: Live) -> bool:
    return USERS in live.ages and not live.config.tables[USERS].const
