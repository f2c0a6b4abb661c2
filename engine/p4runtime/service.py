"""The P4Runtime calls."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from finsy.proto import p4r, rpc_code, rpc_status

from p4pf.engine.errors import EngineError, RequestError, WriteError, unsupported
from p4pf.engine.p4runtime.device import Device
from p4pf.engine.p4runtime.pipeline import Pipeline
from p4pf.engine.p4runtime.streams import Streams

_API_VERSION = "1.4.1"
_ENTITIES_PER_RESPONSE = 500
_Set = p4r.SetForwardingPipelineConfigRequest
_Get = p4r.GetForwardingPipelineConfigRequest


@contextmanager
def _reporting(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except WriteError as error:
        status = rpc_status.Status(code=rpc_code.UNKNOWN)
        for item in error.errors:
            status.details.add().Pack(item)
        context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
        context.abort(grpc.StatusCode.UNKNOWN, "")
    except RequestError as error:
        context.abort(error.code, str(error))
    except EngineError as error:
        context.abort(grpc.StatusCode.INTERNAL, str(error))


class Service:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._streams = Streams(device)

    def handler(self) -> grpc.GenericRpcHandler:
        """Responses are serialized by the methods, so that a packet-in needs no message of its own."""
        unary, streaming = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
        methods: dict[str, grpc.RpcMethodHandler[object, bytes]] = {
            "Capabilities": unary(self._capabilities, p4r.CapabilitiesRequest.FromString),
            "SetForwardingPipelineConfig": unary(self._set_pipeline, _Set.FromString),
            "GetForwardingPipelineConfig": unary(self._get_pipeline, _Get.FromString),
            "Write": unary(self._write, p4r.WriteRequest.FromString),
            "Read": streaming(self._read, p4r.ReadRequest.FromString),
            "StreamChannel": grpc.stream_stream_rpc_method_handler(
                self._channel, p4r.StreamMessageRequest.FromString
            ),
        }
        return grpc.method_handlers_generic_handler("p4.v1.P4Runtime", methods)

    def _capabilities(self, _request: p4r.CapabilitiesRequest, context: grpc.ServicerContext) -> bytes:
        with _reporting(context):
            self._device.dataplane.ping()  # so that an answer means that the switch forwards
        return p4r.CapabilitiesResponse(p4runtime_api_version=_API_VERSION).SerializeToString()

    def _set_pipeline(
        self, request: p4r.SetForwardingPipelineConfigRequest, context: grpc.ServicerContext
    ) -> bytes:
        with _reporting(context):
            self._device.check_id(request.device_id)
            self._streams.check_primary(request)
            if request.action == _Set.VERIFY_AND_COMMIT:
                self._device.load(request.config)
            elif request.action == _Set.VERIFY:
                Pipeline.prepare(self._device.dataplane, request.config)
            else:
                raise unsupported("pipeline actions other than VERIFY and VERIFY_AND_COMMIT")
        return b""

    def _get_pipeline(
        self, request: p4r.GetForwardingPipelineConfigRequest, context: grpc.ServicerContext
    ) -> bytes:
        response = p4r.GetForwardingPipelineConfigResponse()
        with _reporting(context):
            self._device.check_id(request.device_id)
            response.config.CopyFrom(self._device.pipeline.config)
        if request.response_type in (_Get.COOKIE_ONLY, _Get.DEVICE_CONFIG_AND_COOKIE):
            response.config.ClearField("p4info")
        if request.response_type in (_Get.COOKIE_ONLY, _Get.P4INFO_AND_COOKIE):
            response.config.ClearField("p4_device_config")
        return response.SerializeToString()

    def _write(self, request: p4r.WriteRequest, context: grpc.ServicerContext) -> bytes:
        with _reporting(context):
            self._device.check_id(request.device_id)
            self._streams.check_primary(request)
            if request.atomicity != p4r.WriteRequest.CONTINUE_ON_ERROR:
                raise unsupported("atomic batches")
            self._device.pipeline.write(request.updates)
        return b""

    def _read(self, request: p4r.ReadRequest, context: grpc.ServicerContext) -> Iterator[bytes]:
        with _reporting(context):
            self._device.check_id(request.device_id)
            entities = itertools.chain.from_iterable(map(self._device.pipeline.read, request.entities))
            # Clients of BMv2 can count on one response, even an empty one.
            while True:
                batch = list(itertools.islice(entities, _ENTITIES_PER_RESPONSE))
                yield p4r.ReadResponse(entities=batch).SerializeToString()
                if len(batch) < _ENTITIES_PER_RESPONSE:
                    return

    def _channel(
        self, requests: Iterator[p4r.StreamMessageRequest], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        with _reporting(context):
            yield from self._streams.channel(requests, context)
