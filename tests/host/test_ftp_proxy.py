"""The proxy between a scripted client and server on loopback. ptf-tests/ftp_openings.py tries its rules."""

import asyncio
import contextlib
import re
import threading
from ipaddress import ip_address

import pytest

from p4pf.controller.control import Unreachable
from p4pf.controller.ftp import announcements, proxy
from p4pf.controller.ftp.announcements import BadAnnouncement, End
from p4pf.controller.ftp.proxy import Proxy, Settings
from p4pf.controller.ftp.relay import Stream, Timing

HERE = ip_address("127.0.0.1")
PORT = b"PORT 127,0,0,1,16,1\r\n"


class Firewall:
    def __init__(self):
        self.loaded, self.server_port, self.away = {}, None, False

    def find_state(self, *_):
        return self.server_port and {"dst": {"address": "127.0.0.1", "port": self.server_port}}

    def dialect(self):
        return "modern"

    def anchors(self, parent=""):
        return list(self.loaded) if parent else ["ftp-proxy"]

    def load(self, text, anchor):
        if self.away:
            raise Unreachable("away")
        self.loaded[anchor] = text

    def remove_anchor(self, anchor):
        if self.away:
            raise Unreachable("away")
        self.loaded.pop(anchor, None)


class Rig:
    def __init__(self, stack):
        self.firewall, self.stack, self.accepted = Firewall(), stack, asyncio.Queue()

    async def start(self, port=0, **settings):
        server = await asyncio.start_server(lambda *ends: self.accepted.put_nowait(ends), "127.0.0.1", 0)
        self.stack.callback(server.close)
        self.firewall.server_port = server.sockets[0].getsockname()[1]
        ready = asyncio.Future()
        serving = Proxy(self.firewall, Settings(End(HERE, port), **settings)).serve(ready.set_result)
        self.serving = asyncio.create_task(serving)
        self.port = (await ready).port

    async def stop(self):
        self.serving.cancel()
        await asyncio.wait([self.serving])

    def keep(self, ends):
        self.stack.callback(ends[1].close)
        return Stream(*ends)

    async def dial(self):
        return self.keep(await asyncio.open_connection("127.0.0.1", self.port))

    async def session(self, **settings):
        await self.start(**settings)
        self.client, self.server = await self.dial(), self.keep(await self.accepted.get())

    async def command(self, line):
        await self.client.send(line)
        return await self.server.reader.readline()

    async def answer(self, line):
        await self.server.send(line)
        return await self.client.reader.readline()

    async def all_closed(self):
        while self.firewall.loaded:
            await asyncio.sleep(0.01)


def scenario(body):
    async def bounded():
        with contextlib.ExitStack() as stack:
            async with asyncio.timeout(60):
                await body(Rig(stack))

    return lambda: asyncio.run(bounded())


@scenario
async def test_an_opening_lasts_until_its_transfer_ends(rig):
    await rig.session()
    high, low = re.fullmatch(rb"PORT 127,0,0,1,(\d+),(\d+)\r\n", await rig.command(PORT)).groups()
    (rules,) = rig.firewall.loaded.values()
    assert f"port {int(high) * 256 + int(low)} once" in rules
    assert "rdr-to 127.0.0.1 port 4097" in rules
    await rig.answer(b"226 That was the transfer before.\r\n")
    await rig.answer(b"150 Here it comes.\r\n")
    assert rig.firewall.loaded
    await rig.answer(b"226 Done.\r\n")
    assert not rig.firewall.loaded


@scenario
async def test_the_last_transfer_may_end_while_the_next_is_being_opened(rig):
    await rig.session()
    load, loading, heard = rig.firewall.load, threading.Event(), threading.Event()

    def slow_load(text, anchor):
        loading.set()
        heard.wait(30)
        load(text, anchor)

    rig.firewall.load = slow_load
    await rig.client.send(PORT)
    await asyncio.to_thread(loading.wait, 30)
    await rig.answer(b"226 That was the transfer before.\r\n")
    heard.set()
    assert (await rig.server.reader.readline()).startswith(b"PORT")
    assert rig.firewall.loaded


@scenario
async def test_or_until_it_is_late(rig):
    await rig.session(timing=Timing(opening=0.05))
    assert (await rig.command(PORT)).startswith(b"PORT")
    await rig.all_closed()


@scenario
async def test_only_a_reply_that_was_asked_for_opens(rig):
    await rig.session()
    passive = b"227 ok =127,0,0,1,16,1\r\n"
    await rig.answer(passive)
    await rig.command(b"pasv\r\n")
    for line in (b"211-A listing:\r\n", passive, b"211 End.\r\n"):
        assert await rig.answer(line) == line
    assert not rig.firewall.loaded
    assert await rig.answer(passive) == b"227 Entering Passive Mode (127,0,0,1,16,1).\r\n"
    assert rig.firewall.loaded


@scenario
async def test_refusals_reach_neither_the_server_nor_the_rules(rig):
    await rig.session()
    for line, code in (
        (b"PORT 127,0,0,2,16,1\r\n", b"501"),
        (b"eprt |1|127.0.0.1|25|\r\n", b"501"),
        (b"\xff\xf4\xff\xf2PORT 127,0,0,2,16,1\r\n", b"501"),
        (b"NOOP\r" + PORT, b"500"),
        (b"AUTH TLS\r\n", b"502"),
    ):
        await rig.client.send(line)
        assert (await rig.client.reader.readline())[:3] == code
    assert await rig.command(b"PASV\r\n") == b"PASV\r\n"
    assert b"425 The firewall refuses: port 25" in await rig.answer(b"227 (127,0,0,1,0,25)\r\n")
    assert not rig.firewall.loaded


@pytest.mark.parametrize("announced", [b"192,168,7,7", b"0,0,0,0", b"203,0,113,9"])
def test_only_the_port_of_a_passive_reply_counts(announced):
    async def body(rig):
        await rig.session()
        await rig.command(b"PASV\r\n")
        told = await rig.answer(b"227 Entering Passive Mode (%s,16,1)\r\n" % announced)
        assert told == b"227 Entering Passive Mode (127,0,0,1,16,1).\r\n"
        (rules,) = rig.firewall.loaded.values()
        assert set(re.findall(r"to (\S+ port \d+)", rules)) == {"127.0.0.1 port 4097"}

    scenario(body)()


def test_a_server_of_ipv6_cannot_answer_pasv():
    with pytest.raises(BadAnnouncement, match="EPSV"):
        announcements.passive_port(b"227 (0,0,0,0,16,1)\r\n", ip_address("::1"))


@pytest.mark.parametrize("ending", ["client", "server", "long command", "long reply", "proxy"])
def test_every_ending_cleans_up(ending):
    async def body(rig):
        await rig.session()
        await rig.command(PORT)
        assert rig.firewall.loaded
        if ending == "proxy":
            await rig.stop()
            assert not rig.firewall.loaded
        elif ending.startswith("long"):
            await (rig.client if "command" in ending else rig.server).send(b"x" * 9000)
            assert (await rig.client.reader.readline()).startswith(b"421")
        elif ending == "client":
            rig.client.writer.close()
            assert await rig.server.reader.read() == b""
            rig.server.writer.close()
        else:
            rig.server.writer.close()
        await rig.all_closed()

    scenario(body)()


@scenario
async def test_a_silent_session_ends(rig):
    await rig.session(timing=Timing(idle=0.05))
    assert await rig.client.reader.read() == b""


def test_rules_outlive_no_absence_of_the_controller(monkeypatch):
    async def body(rig):
        await rig.session()
        await rig.command(PORT)
        rig.firewall.away = True
        await rig.client.send(PORT)
        assert (await rig.client.reader.readline()).startswith(b"425")
        rig.server.writer.close()
        await rig.client.reader.read()
        assert rig.firewall.loaded
        rig.firewall.away = False
        await rig.all_closed()

    monkeypatch.setattr(proxy, "RETRY_SECONDS", 0.01)
    scenario(body)()


@scenario
async def test_it_sweeps_its_own_leftovers_only(rig):
    await rig.start()
    await rig.stop()
    rig.firewall.loaded = {f"ftp-proxy/127.0.0.1:{rig.port}.7": "", "ftp-proxy/127.0.0.1:1.7": ""}
    await rig.start(rig.port)
    assert list(rig.firewall.loaded) == ["ftp-proxy/127.0.0.1:1.7"]


@pytest.mark.parametrize("limit", ["max_sessions", "max_client_sessions"])
def test_sessions_are_limited(limit):
    async def body(rig):
        await rig.session(**{limit: 1})
        assert await (await rig.dial()).reader.read() == b"421 Too many FTP sessions.\r\n"

    scenario(body)()


@scenario
async def test_a_direct_connection_is_refused(rig):
    await rig.start()
    rig.firewall.server_port = rig.port
    assert b"not redirected" in await (await rig.dial()).reader.read()


@pytest.mark.parametrize(
    "command",
    [
        b"PORT 127,0,0,1,16",
        b"PORT 127,0,0,1,16,256",
        b"PORT 127,0,0,1,16,1,1",
        b"EPRT |2|127.0.0.1|4097|",
        b"EPRT |1|127.0.0.1|70000|",
        b"EPRT |1|127.0.0.1!4097|",
        b"EPRT |2|::ffff:127.0.0.1|4097|",
        b"EPRT ",
    ],
)
def test_bad_announcements(command):
    with pytest.raises(BadAnnouncement):
        announcements.active_port(*command.split(b" "), HERE)
