"""One P4Runtime connection: arbitration, the pipeline, reads, writes and the packet stream.

It uses finsy's protobuf stubs but not its Switch, whose entity objects and per-message queues
cost more than the switch takes to apply an entry.
"""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import grpc
from finsy.proto import U128, p4r, p4r_grpc, rpc_code, rpc_status
from google.protobuf.struct_pb2 import Struct

from p4pf.common import peers
from p4pf.common.channels import format_address, parse_address
from p4pf.common.ports import PortStatus, port_status, queue_counts, shape
from p4pf.common.shaping import Class, Counts, Outcome
from p4pf.common.table_entries import ELASTIC
from p4pf.compiler.entries import Entry
from p4pf.controller.errors import ControllerError, LinkError
from p4pf.controller.switch.decoding import decode
from p4pf.controller.switch.link import BATCH, Link
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import Op

log = logging.getLogger(__name__)

DEVICE_ID = 0
# Frames in a row, and the seconds between such bursts. A backlog sent at once would fill BMv2's egress
# queue of 64, which then drops the packets of established flows too. Commands keep their own count.
_BURST, _BURST_GAP = 16, 0.002
# The switch's primary is whoever has the highest election id, and clients that only look bid too: (1, 0) for
# p4runtime-shell, 10 for finsy, the time of day for others. Even a standby's id is above all of those.
_STANDBY = 1 << 127
_PRIMARY = _STANDBY + (1 << 32)  # a primary's election id is at least this
_LAST_ID = (1 << 128) - 1

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_metadata_size", 8 << 20),  # a refused write has an error for each of its updates
    ("grpc.enable_http_proxy", 0),
    # BMv2 stops forwarding while a packet-in waits for the flow-control window. Keep the window
    # larger than all the punt credit, so that a frozen controller can't close it.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 16 << 20),
    # A standby sends nothing, so only a ping finds that the switch's machine has gone. BMv2 hangs up on a
    # client that pings more than once in five minutes.
    ("grpc.keepalive_time_ms", 330_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
# gRPC reports a write to a stream that has just broken as INTERNAL.
_LOST = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.PERMISSION_DENIED,
)


class GrpcLink(Link):
    def __init__(
        self,
        address: str,
        pipeline: Pipeline,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        self._place = parse_address(address)
        address = format_address(self._place)
        super().__init__(address, pipeline)
        # The first bid is below any primary's, so it displaces nobody, and unlike any other standby's.
        self._election = U128.encode(_STANDBY + secrets.randbelow(_PRIMARY - _STANDBY))
        self._secure = credentials is not None
        if credentials is None:
            self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.aio.secure_channel(address, credentials, _CHANNEL_OPTIONS)
        self._stub: Any = p4r_grpc.P4RuntimeStub(self._channel)
        self._write_call: Any = self._channel.unary_unary("/p4.v1.P4Runtime/Write")
        self._read_call: Any = self._channel.unary_stream("/p4.v1.P4Runtime/Read")
        self._stream: Any = None
        self._outbox: deque[bytes] = deque()
        self._posted = asyncio.Event()

    async def close(self) -> None:
        await self._channel.close(None)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.aio.AioRpcError as error:
            kind = LinkError if error.code() in _LOST else ControllerError
            raise kind(f"switch at {self.address}: {error.details() or error.code().name}") from None
        except asyncio.InvalidStateError:
            raise LinkError(f"switch at {self.address}: the connection is closed") from None

    async def connect(self, timeout: float, on_standby: Callable[[], None]) -> None:
        """Return once we are the switch's primary controller, which may take as long as another one lives."""
        try:
            async with asyncio.timeout(timeout):
                await self._channel.channel_ready()
        except TimeoutError:
            how = " with a certificate that our authority signed, and takes ours" if self._secure else ""
            raise LinkError(f"no P4Runtime switch answers at {self.address}{how}") from None
        with self._errors():
            self._stream = self._stub.StreamChannel()
            await self._claim()
            # Only now: the stream ties us to one connection, where the channel would make another unseen.
            if not self._secure:
                self._check_server()
            while True:
                message = await self._next_message()
                if not message.HasField("arbitration"):
                    continue
                code, highest = message.arbitration.status.code, U128.decode(message.arbitration.election_id)
                if code == rpc_code.ALREADY_EXISTS:
                    on_standby()
                elif code == rpc_code.OK and highest >= _PRIMARY:
                    return
                elif U128.decode(self._election) <= max(highest, _PRIMARY - 1):  # else our bid is on its way
                    await self._outbid(highest)

    async def _outbid(self, highest: int) -> None:
        """There is no other primary. BMv2 then promotes our low bid, and the specification nobody."""
        if highest == _LAST_ID:
            raise LinkError(f"a client has used up the election ids of the switch at {self.address}")
        bid = max(highest, _PRIMARY) + 1 + secrets.randbelow(1 << 32)
        self._election = U128.encode(min(bid, _LAST_ID))
        await self._claim()

    def _check_server(self) -> None:
        """Any user may bind a free port, and pose as the switch."""
        users = peers.servers(self._place)
        if not users:
            raise LinkError(f"switch at {self.address} closed the connection")
        if not peers.are_trusted(users):
            raise LinkError(
                f"what listens at {self.address} belongs to user {max(users)}; "
                "a switch must be root's, or of the user who runs the controller"
            )

    async def _claim(self) -> None:
        claim = p4r.MasterArbitrationUpdate(device_id=DEVICE_ID, election_id=self._election)
        await self._stream.write(p4r.StreamMessageRequest(arbitration=claim))

    async def _next_message(self) -> p4r.StreamMessageResponse:
        message = await self._stream.read()
        if not isinstance(message, p4r.StreamMessageResponse):
            raise LinkError(f"switch at {self.address} closed the connection")
        return message

    async def ports(self) -> dict[int, PortStatus] | None:
        return await port_status(self.address)

    async def shape(self, wanted: Mapping[int, Sequence[Class]]) -> dict[int, Outcome]:
        unreachable = Outcome(None, ("only a switch that p4pf started on this machine can shape",))
        return await shape(self.address, wanted) or dict.fromkeys(wanted, unreachable)

    async def queue_counts(self) -> dict[int, tuple[Outcome, dict[int, Counts]]]:
        return await queue_counts(self.address)

    async def find_pipeline(self) -> bool:
        request = p4r.GetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID, response_type=p4r.GetForwardingPipelineConfigRequest.COOKIE_ONLY
        )
        with self._errors():
            try:
                cookie = (await self._stub.GetForwardingPipelineConfig(request)).config.cookie.cookie
            except grpc.aio.AioRpcError as error:
                if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                    return False
                raise
        self.instance = cookie & 0xFFFFFFFF
        return bool(cookie >> 32 == int.from_bytes(self.pipeline.digest[:4]))

    async def set_pipeline(self) -> None:
        self.instance = secrets.randbits(32)
        config = p4r.ForwardingPipelineConfig(
            p4info=self.pipeline.p4info, p4_device_config=self.pipeline.program
        )
        config.cookie.cookie = int.from_bytes(self.pipeline.digest[:4]) << 32 | self.instance
        request = p4r.SetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID,
            election_id=self._election,
            action=p4r.SetForwardingPipelineConfigRequest.VERIFY_AND_COMMIT,
            config=config,
        )
        with self._errors():
            await self._stub.SetForwardingPipelineConfig(request)

    # The packet stream

    def send(self, payload: bytes) -> None:
        self._outbox.append(payload)
        self._posted.set()

    async def run(self, deliver: Callable[[bytes], None]) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._run_sender())
            group.create_task(self._run_receiver(deliver))

    async def _run_sender(self) -> None:
        with self._errors():
            while True:
                await self._posted.wait()
                self._posted.clear()
                frames = 0
                while self._outbox:
                    message = p4r.StreamMessageRequest()
                    message.packet.payload = payload = self._outbox.popleft()
                    await self._stream.write(message)
                    frames += payload[0] in (Op.TRANSMIT, Op.RECEIVE)
                    if frames == _BURST:
                        frames = 0
                        await asyncio.sleep(_BURST_GAP)

    async def _run_receiver(self, deliver: Callable[[bytes], None]) -> None:
        with self._errors():
            while True:
                message = await self._next_message()
                if payload := message.packet.payload:
                    deliver(payload)
                elif message.arbitration.status.code != 0:
                    raise LinkError(f"another controller has taken over the switch at {self.address}")
                elif message.HasField("error"):
                    log.warning("switch at %s refused a packet: %s", self.address, message.error.message)

    # Writes and reads

    async def is_elastic(self) -> bool:
        with self._errors():
            try:
                answer = await self._stub.Capabilities(p4r.CapabilitiesRequest(device_id=DEVICE_ID))
            except grpc.aio.AioRpcError as error:
                if error.code() == grpc.StatusCode.UNIMPLEMENTED:
                    return False
                raise
        features = Struct()
        return answer.experimental.Unpack(features) and ELASTIC in features.fields

    async def submit(self, updates: bytes) -> dict[int, p4r.Error]:
        head = p4r.WriteRequest(device_id=DEVICE_ID, election_id=self._election)
        with self._errors():
            try:
                await self._write_call(head.SerializeToString() + updates)
            except grpc.aio.AioRpcError as error:
                if failures := dict(_failures(error)):
                    return failures
                raise
        return {}

    async def _responses(self, entities: Sequence[p4r.Entity]) -> AsyncIterator[bytes]:
        with self._errors():
            for start in range(0, len(entities), BATCH):
                request = p4r.ReadRequest(device_id=DEVICE_ID, entities=entities[start : start + BATCH])
                async for response in self._read_call(request.SerializeToString()):
                    yield response

    async def read(self, entities: Sequence[p4r.Entity]) -> AsyncIterator[p4r.Entity]:
        async for response in self._responses(entities):
            for entity in p4r.ReadResponse.FromString(response).entities:
                yield entity

    async def read_entries(self, table: str, default: bool = False) -> list[Entry]:
        entries: list[Entry] = []
        async for response in self._responses([self._all_of(table, default)]):
            for some in decode(self.pipeline, table, response):
                entries += some
                await asyncio.sleep(0)
        return entries


def _failures(error: grpc.aio.AioRpcError) -> Iterator[tuple[int, p4r.Error]]:
    for key, value in error.trailing_metadata() or ():
        if key == "grpc-status-details-bin" and isinstance(value, bytes):
            for place, detail in enumerate(rpc_status.Status.FromString(value).details):
                failure = p4r.Error()
                if detail.Unpack(failure) and failure.canonical_code != 0:
                    yield place, failure
