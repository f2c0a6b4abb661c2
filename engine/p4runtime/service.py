"""The P4Runtime calls."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from finsy.proto import p4r, rpc_code, rpc_status
from google.protobuf.struct_pb2 import Struct

from p4pf.common.table_entries import ELASTIC
from p4pf.engine.errors import EngineError, RequestError, WriteError, invalid, unsupported
from p4pf.engine.p4runtime import batches
from p4pf.engine.p4runtime.device import Device
from p4pf.engine.p4runtime.pipeline import Pipeline
from p4pf.engine.p4runtime.streams import Streams

_API_VERSION = "1.4.1"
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
            "Write": unary(self._write),
            "Read": streaming(self._read, p4r.ReadRequest.FromString),
            "StreamChannel": grpc.stream_stream_rpc_method_handler(
                self._channel, p4r.StreamMessageRequest.FromString
            ),
        }
        return grpc.method_handlers_generic_handler("p4.v1.P4Runtime", methods)

    def _capabilities(self, _request: p4r.CapabilitiesRequest, context: grpc.ServicerContext) -> bytes:
        with _reporting(context):
            self._device.dataplane.ping()  # so that an answer means that the switch forwards
        response, features = p4r.CapabilitiesResponse(p4runtime_api_version=_API_VERSION), Struct()
        features[ELASTIC] = True
        response.experimental.Pack(features)
        return response.SerializeToString()

    def _set_pipeline(
        self, request: p4r.SetForwardingPipelineConfigRequest, context: grpc.ServicerContext
    ) -> bytes:
        with _reporting(context):
            self._device.check_id(request.device_id, request.role or request.role_id)
            with self._streams.as_primary(request):
                if request.action == _Set.UNSPECIFIED:
                    raise invalid("the request needs an action")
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
        if (config := self._device.config) is None:
            return b""
        response.config.CopyFrom(config)
        if request.response_type in (_Get.COOKIE_ONLY, _Get.DEVICE_CONFIG_AND_COOKIE):
            response.config.ClearField("p4info")
        if request.response_type in (_Get.COOKIE_ONLY, _Get.P4INFO_AND_COOKIE):
            response.config.ClearField("p4_device_config")
        return response.SerializeToString()

    def _write(self, data: bytes, context: grpc.ServicerContext) -> bytes:
        with _reporting(context):
            request, updates = batches.parse(data)
            self._device.check_id(request.device_id, request.role or request.role_id)
            with self._streams.as_primary(request):
                pipeline = self._device.pipeline
                if request.atomicity != p4r.WriteRequest.CONTINUE_ON_ERROR:
                    raise unsupported("atomic batches")
                pipeline.write(updates)
        return b""

    def _read(self, request: p4r.ReadRequest, context: grpc.ServicerContext) -> Iterator[bytes]:
        with _reporting(context):
            self._device.check_id(request.device_id, request.role)
            responses = self._device.pipeline.responses(request.entities)
            yield next(responses, b"")  # clients of BMv2 can count on one response, even an empty one
            yield from responses

    def _channel(
        self, requests: Iterator[p4r.StreamMessageRequest], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        with _reporting(context):
            yield from self._streams.channel(requests, context)
