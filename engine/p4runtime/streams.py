"""Stream channels: arbitration, packet-ins and packet-outs.

As on BMv2, the connected client with the highest election id is the primary, and when it leaves the next
highest takes over at once. One with no election id only listens.
"""

import collections
import contextlib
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
    arbitrated: bool = False
    election_id: int | None = None
    notices: collections.deque[bytes] = field(
        default_factory=lambda: collections.deque(maxlen=_UNSENT_NOTICES)
    )
    ended: bool = False
    failure: RequestError | None = None


def _election_id(
    message: p4r.MasterArbitrationUpdate | p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest,
) -> int | None:
    """An unset one is not 0: it is below every other."""
    return U128.decode(message.election_id) if message.HasField("election_id") else None


class Streams:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._dataplane = device.dataplane
        self._changed = threading.Condition()
        self._clients: set[_Client] = set()
        self._primary: _Client | None = None
        self._last_election_id: int | None = None  # of the primary, or of the last one
        self._writing = threading.Lock()
        # The primary's sender waits in C, not on `_changed`. A new listener number calls it back.
        self._listeners = itertools.count(1)
        self._listener = 0

    @contextlib.contextmanager
    def as_primary(
        self, request: p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest
    ) -> Iterator[None]:
        """For as long as a request changes the device."""
        with self._writing:
            primary = self._primary
            if primary is None or primary.election_id != _election_id(request):
                raise denied("Not primary")
            yield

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
            if notices and client is self._primary:
                with self._writing:
                    pass  # it hears of its place only once the last primary's write is over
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
                else:
                    kind = "digest_list_ack" if request.HasField("digest_ack") else "other"
                    self._complain(client, kind, unsupported("this kind of stream message"))
        except RequestError as error:
            client.failure = error
        except grpc.RpcError:
            pass  # the client went away
        finally:
            self._end(client)

    def _packet_out(self, client: _Client, packet: p4r.PacketOut) -> None:
        payload = packet.payload
        if client is not self._primary:
            self._complain(client, "packet_out", denied("Not primary"))
        elif 0 < len(payload) <= native.MAX_FRAME and not packet.metadata:
            self._dataplane.packet_out(payload)
        else:
            cause = f"a packet-out must have 1 to {native.MAX_FRAME} bytes, and no metadata"
            self._complain(client, "packet_out", invalid(cause))

    def _complain(self, client: _Client, kind: str, error: RequestError) -> None:
        response = p4r.StreamMessageResponse()
        response.error.canonical_code, response.error.message = error.code.value[0], str(error)
        getattr(response.error, kind).SetInParent()
        with self._changed:
            # Errors may be lost, but must not push out the news of a new primary.
            if len(client.notices) < _UNSENT_NOTICES // 2:
                client.notices.append(response.SerializeToString())
                self._wake()

    def _arbitrate(self, client: _Client, update: p4r.MasterArbitrationUpdate) -> None:
        named = update.role.name or update.role.id
        if client.arbitrated and (named or update.device_id != self._device.number):
            raise RequestError(grpc.StatusCode.FAILED_PRECONDITION, "a stream keeps its device and its role")
        self._device.check_id(update.device_id)
        if named:
            raise unsupported("roles")
        if update.role.HasField("config"):
            raise invalid("the default role takes no config")
        election_id = _election_id(update)
        with self._changed:
            others = (other.election_id for other in self._clients - {client})
            if election_id is not None and election_id in others:
                raise invalid("Election id already exists")
            client.arbitrated, client.election_id = True, election_id
            self._elect(client)

    def _end(self, client: _Client) -> None:
        with self._changed:
            client.ended = True
            self._clients.discard(client)
            self._elect(None)

    def _elect(self, asking: _Client | None) -> None:
        """Tells everyone of a new primary or its new id; otherwise answers only the client that asked."""
        voters = [client for client in self._clients if client.election_id is not None]
        previous, self._primary = self._primary, max(voters, key=lambda c: c.election_id or 0, default=None)
        news = self._primary is not previous
        if news:
            self._dataplane.listen(0)  # what is queued may answer the old primary's packet-outs
        if self._primary is not None:
            news |= self._primary.election_id != self._last_election_id
            self._last_election_id = self._primary.election_id
        for client in self._clients:
            if client.arbitrated and (news or client is asking):
                client.notices.append(self._standing(client))
        self._wake()

    def _standing(self, client: _Client) -> bytes:
        response = p4r.StreamMessageResponse()
        update = response.arbitration
        update.device_id = self._device.number
        if self._last_election_id is not None:
            update.election_id.CopyFrom(U128.encode(self._last_election_id))
        if client is self._primary:
            update.status.code, update.status.message = rpc_code.OK, "Is primary"
        elif self._primary is None:
            update.status.code, update.status.message = rpc_code.NOT_FOUND, "There is no primary"
        else:
            update.status.code, update.status.message = rpc_code.ALREADY_EXISTS, "Is backup"
        return response.SerializeToString()

    def _wake(self) -> None:
        self._listener = next(self._listeners) if self._primary else 0
        self._dataplane.listen(self._listener)
        self._changed.notify_all()
