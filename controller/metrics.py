"""Prometheus metrics. They come through the control socket, so a scrape sees just what p4pfctl does."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from socket import AF_INET, AF_INET6
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from p4pf.common.channels import Endpoint, Tls
from p4pf.common.ports import UP
from p4pf.controller.control.client import Client
from p4pf.controller.errors import ControlError, ControllerError

SCRAPE_SECONDS = 10.0


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"p4pf_{name}", meaning, value=value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"p4pf_{name}", meaning, value=value)


def _labeled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    labels: list[str],
    rows: Iterable[tuple[Any, ...]],
) -> Metric:
    """Each row has the labels' values, and then the number."""
    family = kind(f"p4pf_{name}", meaning, labels=labels)
    for *values, number in rows:
        family.add_metric(values, number)
    return family


_counters, _gauges = partial(_labeled, CounterMetricFamily), partial(_labeled, GaugeMetricFamily)


def _of_status(info: Mapping[str, Any]) -> Iterator[Metric]:
    states = info["states"]
    yield _gauge("enabled", "Whether the filter is enabled.", info["enabled"])
    yield _gauge("journal_saved", "Whether the journal holds all that is in force.", info["journal"]["saved"])
    yield _gauge(
        "files_refused", "Whether the start kept the live rules, for an error.", info["files_refused"]
    )
    yield _gauge("states", "States in the switch.", states["current"])
    yield _gauge("half_open_states", "TCP states whose handshake is not complete.", states["half_open"])
    yield _gauge("source_nodes", "Tracked source addresses.", info["source_nodes"])
    yield _counter("state_searches", "Passes of packets through the filter.", states["searches"])
    yield _counter("state_inserts", "States created.", states["inserts"])
    yield _counter("state_removals", "States removed.", states["removals"])
    yield _counters("drops", "Packets dropped.", ["reason"], info["drops"].items())
    yield _counters("limit_hits", "Times that a limit was reached.", ["limit"], info["limit_hits"].items())
    punts = ((kind, fate, count) for kind, fates in info["punts"].items() for fate, count in fates.items())
    yield _counters("punts", "Packets for the controller.", ["kind", "fate"], punts)
    yield _gauges(
        "controller", "Neighbors, fragments, replies and log records.", ["item"], info["net"].items()
    )
    known = (port for port in info["ports"] if port["health"])
    ports = ((port["interface"], port["device"] or "", port["health"] == UP) for port in known)
    yield _gauges("port_up", "Whether a port can carry packets.", ["interface", "device"], ports)
    if early := info.get("early_accept"):
        yield _gauge(
            "early_accept_probability", "The chance that a packet skips the rules.", early["probability"]
        )
        yield _counter("early_accepted", "Packets that skipped the rules.", early["accepted"])
        yield _counter(
            "early_missed", "Estimate of those that the rules would have blocked.", early["estimated_missed"]
        )
    if pair := info.get("failover"):
        yield _gauge("active", "Whether this firewall of the pair forwards.", pair["role"] == "active")


def _of_queues(queues: list[Mapping[str, Any]]) -> Iterator[Metric]:
    for family, field, meaning in (
        (_counters, "packets", "Packets that a queue has sent."),
        (_counters, "bytes", "Bytes that a queue has sent."),
        (_counters, "dropped_packets", "Packets that a queue has dropped."),
        (_gauges, "qlength", "Packets that wait in a queue."),
    ):
        rows = [(each["interface"], each["name"], each[field]) for each in queues if each["discipline"]]
        if rows:
            yield family(f"queue_{field}", meaning, ["interface", "queue"], rows)


class _Collector(Collector):
    def __init__(self, socket: Path) -> None:
        self._client = Client(socket, timeout=SCRAPE_SECONDS)

    def collect(self) -> Iterator[Metric]:
        try:
            info, rules = self._client.request("info"), self._client.request("labels", recursive=True)
            queues = self._client.request("queues", counters=True)
        except ControlError:
            yield _gauge("up", "Whether the controller has a switch.", 0)
            return
        yield _gauge("up", "Whether the controller has a switch.", 1)
        yield from _of_status(info)
        yield from _of_queues(queues)
        for unit in ("packets", "bytes"):
            totals: dict[str, float] = {}
            for rule in rules:
                totals[rule["label"]] = totals.get(rule["label"], 0) + rule[unit]
            yield _counters(
                f"label_{unit}", f"The {unit} of the rules with a label.", ["label"], totals.items()
            )


class _Handler(WSGIRequestHandler):
    timeout = SCRAPE_SECONDS

    def log_message(self, *_: Any) -> None:
        """A scrape is not news."""


class _Server(ThreadingMixIn, WSGIServer):
    """The library's own shakes hands as it accepts, so one silent client would stop scrapes, and our exit."""

    daemon_threads = True

    def __init__(self, endpoint: Endpoint, tls: Tls | None) -> None:
        self.address_family = AF_INET6 if ":" in endpoint.host else AF_INET
        self._context = None if tls is None else tls.context(server=True)
        super().__init__(endpoint, _Handler)

    def get_request(self) -> tuple[Any, Any]:
        connection, address = super().get_request()
        if self._context is not None:
            connection = self._context.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        return connection, address

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that stalls, leaves, or has no certificate of ours deserves no traceback."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


@contextlib.contextmanager
def serving(endpoint: Endpoint, tls: Tls | None, socket: Path) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Collector(socket))
    ProcessCollector(registry=registry)
    try:
        server = _Server(endpoint, tls)
    except OSError as error:
        raise ControllerError(f"cannot serve metrics on {endpoint}: {error.strerror or error}") from None
    server.set_app(make_wsgi_app(registry))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
