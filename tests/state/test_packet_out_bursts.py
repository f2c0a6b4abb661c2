"""A backlog of packet-outs must not fill BMv2's egress queue of 64."""

import asyncio
from types import SimpleNamespace
from unittest import mock

from p4pf.controller.switch.grpc_link import GrpcLink


def test_a_backlog_goes_out_in_order_and_in_short_bursts():
    payloads, bursts = [b"\2%d" % number for number in range(200)], [[]]

    async def pause(seconds):
        assert seconds > 0
        bursts.append([])

    async def send_all():
        link, done = GrpcLink("unix:/nonexistent/switch.sock", mock.Mock()), asyncio.Event()

        async def write(message):
            bursts[-1].append(message.packet.payload)
            if message.packet.payload == payloads[-1]:
                done.set()

        link._stream = SimpleNamespace(write=write)
        for payload in payloads:
            link.send(payload)
        with mock.patch("asyncio.sleep", pause):
            sender = asyncio.create_task(link._run_sender())
            await done.wait()
            sender.cancel()

    asyncio.run(send_all())
    assert [payload for burst in bursts for payload in burst] == payloads
    assert max(map(len, bursts)) <= 32
