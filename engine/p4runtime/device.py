"""A data plane and whichever pipeline it runs now."""

import threading

import grpc
from finsy.proto import p4r

from p4pf.engine.errors import RequestError
from p4pf.engine.p4runtime.pipeline import Pipeline
from p4pf.engine.planes import Plane


class Device:
    def __init__(self, number: int, dataplane: Plane) -> None:
        self.number = number
        self.dataplane = dataplane
        self._pipeline: Pipeline | None = None
        self._installing = threading.Lock()

    @property
    def pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise RequestError(
                grpc.StatusCode.FAILED_PRECONDITION, "No forwarding pipeline config set for this device"
            )
        return self._pipeline

    def load(self, config: p4r.ForwardingPipelineConfig) -> None:
        """The old pipeline forwards until the new one is ready, and stays if the new one is refused."""
        self.run(Pipeline.prepare(self.dataplane, config))

    def run(self, pipeline: Pipeline) -> None:
        with self._installing:
            pipeline.install()
            self._pipeline = pipeline

    @property
    def config(self) -> p4r.ForwardingPipelineConfig | None:
        return None if self._pipeline is None else self._pipeline.config

    def check_id(self, number: int, role: str | int = "") -> None:
        if number != self.number:
            raise RequestError(grpc.StatusCode.NOT_FOUND, f"this is device {self.number}, not {number}")
        if role:
            raise RequestError(grpc.StatusCode.NOT_FOUND, f"there is no role {role}, only the default one")
