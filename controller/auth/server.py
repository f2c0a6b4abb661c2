"""The auth socket. Anyone may connect; the kernel says who it is, and sshd's socket says from where."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network import Address, is_scoped
from p4pf.controller.auth import protocol
from p4pf.controller.auth.files import Folder, User
from p4pf.controller.auth.grants import Grant, Grants, as_text
from p4pf.controller.auth.protocol import Refused
from p4pf.controller.auth.sshd import Connection, watch_sshd
from p4pf.controller.control.listener import Listener, peer_of
from p4pf.controller.control.protocol import encode
from p4pf.controller.errors import ControlError, ControllerError, LinkError
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.state.table import StateTable

log = logging.getLogger(__name__)

REQUEST_SECONDS = 30.0
FAREWELL_SECONDS = 10.0
RETRY_SECONDS = 1.0
MOST_CONNECTIONS = 32  # of each user but root
_FAULTS = (ConfigError, ControlError, ControllerError, OSError)


@dataclass(eq=False)
class _Login:
    grant: Grant
    over: asyncio.Event = field(default_factory=asyncio.Event)
    cause: str = ""

    def end(self, cause: str) -> None:
        self.cause = self.cause or cause
        self.over.set()


class AuthServer:
    """Serves for as long as its `async with` block lasts. Every login ends with the block."""

    def __init__(self, path: Path, folder: Path, rules: RuleManager, states: StateTable) -> None:
        self._listener = Listener(path, self._serve)
        self._folder = Folder(folder.absolute())
        self._rules = rules
        self._grants = Grants(rules, states)
        self._logins: dict[Address, _Login] = {}
        self._lock = asyncio.Lock()  # one login or logout at a time, since they may share an address
        self._open: Counter[int] = Counter()

    async def __aenter__(self) -> AuthServer:
        await self._grants.sweep()
        await self._listener.open(0o666, protocol.MAX_REQUEST_BYTES)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        try:
            # The switch may go on forwarding without us. If it can't be told, the next server sweeps up.
            with contextlib.suppress(TimeoutError, *_FAULTS):
                async with asyncio.timeout(FAREWELL_SECONDS), self._lock:
                    await self._grants.take_back([login.grant for login in self._logins.values()])
        finally:
            await self._listener.hang_up()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(kind: str, text: str) -> None:
            if not writer.is_closing():
                writer.write(encode({kind: text}))

        peer = peer_of(writer)
        with contextlib.suppress(LinkError):
            self._open[peer.uid] += 1
            try:
                if peer.uid != 0 and self._open[peer.uid] > MOST_CONNECTIONS:
                    send("error", "you have too many logins")
                else:
                    await self._attend(peer, reader, send)
            except Refused as refusal:
                log.warning("auth: refused user %d: %s", peer.uid, refusal.detail)
                send("error", refusal.detail if peer.uid == 0 else str(refusal))
            finally:
                self._open[peer.uid] -= 1

    async def _attend(
        self, peer: Loader, reader: asyncio.StreamReader, send: Callable[[str, str], None]
    ) -> None:
        connection, file = await _read_request(reader)
        if file is not None and peer.uid != 0:
            raise Refused("only root may choose the rules")
        user = await asyncio.to_thread(User.of, peer.uid)
        login = _Login(Grant(user.name, peer, connection))
        with contextlib.ExitStack() as watches:
            await self._watch_sshd(login, watches)
            send("greeting", await self._log_in(login, user, file))
            watches.callback(asyncio.create_task(_until_closed(reader, login)).cancel)
            await login.over.wait()
        await self._log_out(login)
        send("ended", login.cause)

    async def _watch_sshd(self, login: _Login, watches: contextlib.ExitStack) -> None:
        """A client that has detached from its SSH session must not outlast it."""
        peer, connection = login.grant.loader, login.grant.connection
        sshd = await asyncio.to_thread(watch_sshd, peer.pid, peer.uid, connection)
        if sshd is not None:
            loop = asyncio.get_running_loop()
            watches.callback(os.close, sshd)
            loop.add_reader(sshd, login.end, "the SSH session is over")
            watches.callback(loop.remove_reader, sshd)
        elif peer.uid != 0:
            raise Refused("SSH_CLIENT is not the connection of an sshd that started you; log in with ssh")

    async def _log_in(self, login: _Login, user: User, file: Path | None) -> str:
        grant = login.grant
        self._check_address(grant.address)
        try:
            file, message = (file, "") if file else await asyncio.to_thread(self._look_up, user)
            source, inputs = await self._grants.read(grant, file)
            async with self._lock:
                await self._displace(grant)
                await self._grants.give(grant, source, inputs)
                self._logins[grant.address] = login
        except _FAULTS as error:
            named = isinstance(error, OSError) and error.filename
            detail = (
                f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else str(error)
            )
            raise Refused("your rules cannot be loaded; the firewall's log says why", detail) from None
        log.warning("auth: %s logged in from %s", as_text(grant.user), grant.address)
        return f'Hello {as_text(grant.user)}. You are authenticated from host "{grant.address}"\n{message}'

    def _check_address(self, address: Address) -> None:
        """Ending a login from the firewall itself would kill the states of everyone behind its NAT."""
        special = address.is_loopback or address.is_multicast or address.is_unspecified or is_scoped(address)
        if special or self._rules.active.network.owner(address):
            raise Refused(f"{address} is not the routable address of another host")

    def _look_up(self, user: User) -> tuple[Path, str]:
        self._folder.admit(user)
        return self._folder.rules(user), self._folder.message(user)

    async def _displace(self, grant: Grant) -> None:
        """As with authpf, an address has one user: the latest."""
        if any(each.grant.anchor == grant.anchor for each in self._logins.values()):
            raise Refused("this process is logged in already")
        if earlier := self._logins.get(grant.address):
            await self._grants.take_back([earlier.grant], successor=grant)
            del self._logins[grant.address]
            earlier.end(f"another login came from {grant.address}")

    async def _log_out(self, login: _Login) -> None:
        grant = login.grant
        while self._logins.get(grant.address) is login:
            try:
                async with self._lock:
                    if self._logins.get(grant.address) is login:
                        await self._grants.take_back([grant])
                        del self._logins[grant.address]
            except LinkError:
                raise
            except _FAULTS as error:
                log.warning("auth: cannot take back the rules of %s yet: %s", grant.address, error)
                await asyncio.sleep(RETRY_SECONDS)
        log.warning("auth: %s logged out from %s: %s", as_text(grant.user), grant.address, login.cause)


async def _read_request(reader: asyncio.StreamReader) -> tuple[Connection, Path | None]:
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            request = json.loads(await reader.readline())
        if request["version"] != protocol.VERSION:
            raise Refused(f"this firewall speaks version {protocol.VERSION} of the auth protocol")
        file = request["rules"]
        return Connection.parse(str(request["ssh_client"])), None if file is None else Path(file)
    except (ValueError, LookupError, TypeError, RecursionError, OSError):
        raise Refused("the request is not one of the auth protocol") from None


async def _until_closed(reader: asyncio.StreamReader, login: _Login) -> None:
    with contextlib.suppress(OSError):
        await reader.read(1)
    login.end("the login process ended")
