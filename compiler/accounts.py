"""This machine's users and groups."""

import contextlib
import grp
import pwd

UNKNOWN = "unknown"


def id_of(name: int | str | None, group: bool = False) -> int | None:
    if not isinstance(name, str):
        return name
    with contextlib.suppress(KeyError, ValueError):
        return None if name == UNKNOWN else grp.getgrnam(name).gr_gid if group else pwd.getpwnam(name).pw_uid
    return None
