"""Stream channels: arbitration, packet-ins and packet-outs.

As on BMv2, the connected client with the highest election id is the primary, and when it leaves the next
highest takes over at once.
"""

import collections
import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

import grpc
from finsy.proto import U128, p4r, rpc_code

from p4pf.engine import native
from p4pf.engine.errors import RequestError, denied, invalid, unsupported
from p4pf.engine.p4runtime.device import Device

MAX_CLIENTS = 16
_UNSENT_NOTICES = 64


@dataclass(eq=False)
class _Client:
    election_id: int | None = None
    notices: collections.deque[bytes] = field(
        default_factory=lambda: collections.deque(maxlen=_UNSENT_NOTICES)
    )
    ended: bool = False
    failure: RequestError | None = None


class Streams:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._dataplane = device.dataplane
        self._changed = threading.Condition()
        self._clients: set[_Client] = set()
        self._primary: _Client | None = None
        # The primary's sender waits in C, not on `_changed`. A new listener number calls it back.
        self._listeners = itertools.count(1)
        self._listener = 0

    def check_primary(self, request: p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest) -> None:
        """Like BMv2, this lets in a request with no election id while no controller is connected."""
        primary = self._primary
        if primary is None and not request.HasField("election_id"):
            return
        if primary is None or primary.election_id != U128.decode(request.election_id):
            raise denied("Not primary")

    def channel(
        self, requests: Iterator[p4r.StreamMessageRequest], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        client = _Client()
        with self._changed:
            if len(self._clients) >= MAX_CLIENTS:
                raise RequestError(grpc.StatusCode.RESOURCE_EXHAUSTED, "Too many connections")
            self._clients.add(client)
        threading.Thread(target=self._receive, args=(client, requests), name="stream", daemon=True).start()
        if not context.add_callback(lambda: self._end(client)):
            self._end(client)
        yield from self._send(client)
        if client.failure:
            raise client.failure

    def _send(self, client: _Client) -> Iterator[bytes]:
        response = p4r.StreamMessageResponse()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: client.notices or client.ended or client is self._primary)
                notices, listener = list(client.notices), self._listener
                client.notices.clear()
                if client.ended and not notices:
                    return
            yield from notices
            for frame in [] if notices else self._dataplane.take(listener):
                if client is not self._primary:
                    break
                response.packet.payload = frame
                yield response.SerializeToString()
            response = p4r.StreamMessageResponse()  # a message's memory only grows

    def _receive(self, client: _Client, requests: Iterator[p4r.StreamMessageRequest]) -> None:
        try:
            for request in requests:
                if request.HasField("packet"):
                    self._packet_out(client, request.packet)
                elif request.HasField("arbitration"):
                    self._arbitrate(client, request.arbitration)
        except RequestError as error:
            client.failure = error
        except grpc.RpcError:
            pass  # the client went away
        finally:
            self._end(client)

    def _packet_out(self, client: _Client, packet: p4r.PacketOut) -> None:
        if client is not self._primary:
            return
        payload = packet.payload
        if 0 < len(payload) <= native.MAX_FRAME:
            self._dataplane.packet_out(payload)
            return
        response = p4r.StreamMessageResponse()
        response.error.canonical_code = rpc_code.INVALID_ARGUMENT
        response.error.message = f"a packet-out must have 1 to {native.MAX_FRAME} bytes"
        response.error.packet_out.SetInParent()
        with self._changed:
            client.notices.append(response.SerializeToString())
            self._wake()

    def _arbitrate(self, client: _Client, update: p4r.MasterArbitrationUpdate) -> None:
        self._device.check_id(update.device_id)
        if update.role.name:
            raise unsupported("roles")
        election_id = U128.decode(update.election_id)
        with self._changed:
            if any(other.election_id == election_id for other in self._clients - {client}):
                raise invalid("Election id already exists")
            client.election_id = election_id
            self._elect(client)

    def _end(self, client: _Client) -> None:
        with self._changed:
            client.ended = True
            self._clients.discard(client)
            self._elect(None)

    def _elect(self, asking: _Client | None) -> None:
        """Tells everyone of a new primary; otherwise answers only the client that asked."""
        voters = [client for client in self._clients if client.election_id is not None]
        previous, self._primary = self._primary, max(voters, key=lambda c: c.election_id or 0, default=None)
        if self._primary is not previous:
            self._dataplane.listen(0)  # what is queued may answer the old primary's packet-outs
        for client in voters:
            if self._primary is not previous or client is asking:
                client.notices.append(self._standing(client))
        self._wake()

    def _standing(self, client: _Client) -> bytes:
        assert self._primary is not None
        response = p4r.StreamMessageResponse()
        update = response.arbitration
        update.device_id = self._device.number
        update.election_id.CopyFrom(U128.encode(self._primary.election_id or 0))
        update.status.code = rpc_code.OK if client is self._primary else rpc_code.ALREADY_EXISTS
        update.status.message = "Is primary" if client is self._primary else "Is backup"
        return response.SerializeToString()

    def _wake(self) -> None:
        self._listener = next(self._listeners) if self._primary else 0
        self._dataplane.listen(self._listener)
        self._changed.notify_all()
