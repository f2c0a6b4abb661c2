"""Source tracking: what each source address holds, and the limits that rules set on it."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.rules import DEFAULT_LIMITS, Rate, SourceTrack, State
from p4pf.controller.state.view import SourceNode
from p4pf.controller.switch.clock import Clock

LIMITS = (
    "max states per rule",
    "max-src-states",
    "max-src-nodes",
    "max-src-conn",
    "max-src-conn-rate",
    "overload table insertion",
    "overload flush states",
    "synfloods detected",
    "syncookies sent",
    "syncookies validated",
)


@dataclass(slots=True)
class Threshold:
    """pf's moving average: the count fades linearly, and is gone after a whole idle period."""

    count: float = 0.0
    last: float = 0.0

    def at(self, now: float, seconds: int) -> float:
        # Whole seconds, so that a burst of exactly one more than the limit exceeds it.
        return self.count * max(0.0, 1 - (int(now) - int(self.last)) / max(seconds, 1))

    def exceeded_by_one_more(self, now: float, rate: Rate) -> bool:
        self.count, self.last = self.at(now, rate.seconds) + 1, now
        return self.count > rate.count


class NodeKey(NamedTuple):
    purpose: str  # "limit", or for sticky-address the pool: "nat", "rdr" or "route"
    rule: int | None  # None under `source-track global`
    family: int
    address: int


@dataclass(slots=True)
class Node:
    key: NodeKey
    created: float
    linger: int  # seconds that it outlives its last state
    rate_seconds: int = 0
    states: int = 0
    connections: int = 0
    rate: Threshold = field(default_factory=Threshold)
    sticky_address: int | None = None
    expires: float | None = None
    queued: bool = False  # it has its one place among the idle nodes, no later than it expires


def tracks_sources(state: State | None) -> bool:
    return state is not None and bool(
        state.source_track or state.max_src_states or state.max_src_nodes or limits_connections(state)
    )


def limits_connections(state: State | None) -> bool:
    return state is not None and bool(state.max_src_conn or state.max_src_conn_rate)


def limit_key(ref: RuleRef, family: int, address: int) -> NodeKey:
    shared = ref.rule.state is not None and ref.rule.state.source_track is SourceTrack.GLOBAL
    return NodeKey("limit", None if shared else ref.id, family, address)


class Sources:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._nodes: dict[NodeKey, Node] = {}
        self._per_rule: Counter[int | None] = Counter()
        self._idle: list[tuple[float, int, Node]] = []
        self._order = itertools.count()
        self.capacity = DEFAULT_LIMITS["src-nodes"]
        self.linger = 0
        self.hits: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._nodes)

    def get(self, key: NodeKey) -> Node | None:
        return self._nodes.get(key)

    def has_room(self, key: NodeKey) -> bool:
        return key in self._nodes or len(self._nodes) < self.capacity

    def admits(self, key: NodeKey, state: State) -> bool:
        """Whether the source may have one more state. A refusal is counted."""
        node = self._nodes.get(key)
        if node is None:
            crowded = state.max_src_nodes and self._per_rule[key.rule] >= state.max_src_nodes
            limit = "max-src-nodes" if crowded or not self.has_room(key) else None
        else:
            limit = "max-src-states" if state.max_src_states and node.states >= state.max_src_states else None
        if limit:
            self.hits[limit] += 1
        return limit is None

    def hold(self, key: NodeKey, state: State | None) -> Node:
        """Count one more state of the source."""
        node = self._nodes.get(key)
        if node is None:
            period = state.max_src_conn_rate.seconds if state and state.max_src_conn_rate else 0
            linger = dict(state.timeouts).get("src.track", self.linger) if state else self.linger
            node = self._nodes[key] = Node(key, self._clock.seconds, max(linger, period), period)
            self._per_rule[key.rule] += key.purpose == "limit"
        node.states += 1
        node.expires = None
        return node

    def release(self, node: Node) -> None:
        node.states -= 1
        if node.states == 0:
            node.expires = self._clock.seconds + node.linger
            self._queue(node, node.expires)
            self.expire()

    def _queue(self, node: Node, expires: float) -> None:
        if not node.queued:
            node.queued = True
            heapq.heappush(self._idle, (expires, next(self._order), node))

    def connect(self, node: Node, state: State) -> bool:
        """Count a completed handshake, and say whether it is within the rule's limits."""
        node.connections += 1
        exceeded = []
        if state.max_src_conn and node.connections > state.max_src_conn:
            exceeded.append("max-src-conn")
        if state.max_src_conn_rate and node.rate.exceeded_by_one_more(
            self._clock.seconds, state.max_src_conn_rate
        ):
            exceeded.append("max-src-conn-rate")
        self.hits.update(exceeded)
        return not exceeded

    def expire(self) -> None:
        while self._idle and self._idle[0][0] <= self._clock.seconds:
            expires, _, node = heapq.heappop(self._idle)
            node.queued = False
            if node.expires == expires:
                self._remove(node)
            elif node.expires is not None:
                self._queue(node, node.expires)

    def _remove(self, node: Node) -> None:
        if self._nodes.get(node.key) is node:
            del self._nodes[node.key]
            self._per_rule[node.key.rule] -= node.key.purpose == "limit"
            if not self._per_rule[node.key.rule]:
                del self._per_rule[node.key.rule]

    def rule_ids(self) -> set[int]:
        return {key.rule for key in self._nodes if key.rule is not None}

    def views(self) -> list[SourceNode]:
        return [self._view(node) for node in self._nodes.values()]

    def kill(self, select: Callable[[SourceNode], bool]) -> int:
        chosen = [node for node in self._nodes.values() if select(self._view(node))]
        for node in chosen:
            self._remove(node)
        return len(chosen)

    def _view(self, node: Node) -> SourceNode:
        now = self._clock.seconds
        return SourceNode(
            node.key.family,
            node.key.address,
            node.sticky_address,
            node.key.rule,
            node.states,
            node.connections,
            node.rate.at(now, node.rate_seconds),
            node.rate_seconds,
            now - node.created,
            None if node.expires is None else max(0.0, node.expires - now),
        )
