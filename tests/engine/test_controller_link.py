"""The controller's end of P4Runtime, against each switch and a server that arbitrates to the letter."""

import asyncio
import contextlib
import random
import tempfile

import grpc
import pytest
from engine_support import program
from finsy.proto import U128, p4r, p4r_grpc, rpc_code
from writes_support import random_entry

from p4pf.compiler.entries import Change
from p4pf.controller.errors import LinkError, WriteError
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.controller.switch.pipeline import Pipeline


class Server(p4r_grpc.P4RuntimeServicer):
    """Its last primary has left. It promotes nobody, and remembers that one's election id."""

    def __init__(self, highest):
        self.highest, self.bids = highest, []

    async def StreamChannel(self, requests, context):
        async for request in requests:
            self.bids.append(U128.decode(request.arbitration.election_id))
            self.highest = max(self.highest, self.bids[-1])
            code = rpc_code.OK if self.bids[-1] == self.highest else rpc_code.NOT_FOUND
            standing = {"election_id": U128.encode(self.highest), "status": {"code": code}}
            yield p4r.StreamMessageResponse(packet={"payload": b"early"})
            yield p4r.StreamMessageResponse(arbitration=standing)

    async def GetForwardingPipelineConfig(self, request, context):
        return p4r.GetForwardingPipelineConfigResponse()


@contextlib.asynccontextmanager
async def connected(servicer):
    with tempfile.TemporaryDirectory() as folder:
        server = grpc.aio.server()
        p4r_grpc.add_P4RuntimeServicer_to_server(servicer, server)
        server.add_insecure_port(f"unix:{folder}/s")
        await server.start()
        link = GrpcLink(f"unix:{folder}/s", Pipeline.builtin())
        try:
            async with asyncio.timeout(60):
                await link.connect(60, lambda: pytest.fail("there is no primary to stand by for"))
                yield link
        finally:
            await link.close()
            await server.stop(None)


async def finds_pipeline(server):
    async with connected(server) as link:
        return await link.find_pipeline()


@pytest.mark.parametrize("highest", [0, 5, 1 << 64, (1 << 127) + (7 << 64), (1 << 128) - 2])
def test_it_outbids_the_last_primary_in_all_128_bits(highest):
    server = Server(highest)
    assert not asyncio.run(finds_pipeline(server))
    assert len(server.bids) == 2 and server.bids[-1] == server.highest > highest


def test_the_last_election_id_cannot_be_outbid():
    with pytest.raises(LinkError, match="used up the election ids"):
        asyncio.run(finds_pipeline(Server((1 << 128) - 1)))


def test_entries_come_back_from_each_switch_as_they_were_written(address, target):
    fields, rng = [("bank", 8), ("prefix", 128), ("result", 2048)], random.Random(1)
    text, p4info = program(fields, key=[("bank", "exact"), ("prefix", "lpm")], size=2000)
    pipeline = Pipeline(text.replace(b'"with_counters": true', b'"with_counters": false'), str(p4info))
    entries = {each.match: each for each in (random_entry(rng, "t", pipeline) for _ in range(1200))}
    changed = [random_entry(rng, "t", pipeline)._replace(match=match) for match in entries]

    async def check(link):
        await link.connect(60, lambda: None)
        await link.set_pipeline()
        assert await link.is_elastic() == (target != "bmv2")
        for change, written in ((Change.INSERT, list(entries.values())), (Change.MODIFY, changed)):
            await link.write([(change, each) for each in written])
            assert sorted(await link.read_entries("t")) == sorted(written)
        await link.write([(Change.DELETE, each) for each in changed])
        with pytest.raises(WriteError, match="refused an entry of t"):
            await link.write([(Change.DELETE, each) for each in changed])
        assert await link.read_entries("t") == []

    async def run():
        link = GrpcLink(address, pipeline)
        try:
            await check(link)
        finally:
            await link.close()

    asyncio.run(run())
