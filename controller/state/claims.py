"""What a session holds besides its slot: source nodes, a mapping, and its share of a pool.

All of it follows from the session's record and tuples, so a restarted controller can claim it again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from p4pf.compiler.evaluator import Configuration, RuleRef
from p4pf.compiler.evaluator.effects import copies
from p4pf.compiler.protocols import UDP
from p4pf.compiler.rules import Pool, PoolType, RouteKind, Rule, State
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.mappings import Mappings
from p4pf.controller.state.session import Session, Side
from p4pf.controller.state.sources import (
    Node,
    NodeKey,
    Sources,
    limit_key,
    limits_connections,
    tracks_sources,
)
from p4pf.p4src.generated.layout import Policy, Reason

_MOST_REMEMBERED = 4096


class Claims:
    def __init__(
        self, rules: ActiveRules, sources: Sources, allocator: Allocator, mappings: Mappings
    ) -> None:
        self._mappings = mappings
        self._rules = rules
        self._sources = sources
        self._allocator = allocator
        self._plain: dict[int, bool] = {}  # for each policy seen under one configuration
        self._config: Configuration | None = None

    def _is_plain(self, session: Session) -> bool:
        """Whether its rules ask for nothing that a session could hold."""
        if self._config is not self._rules.config or len(self._plain) > _MOST_REMEMBERED:
            self._config, self._plain = self._rules.config, {}
        near, far = session.record.near, session.record.far
        for word in (near, far):
            if word not in self._plain:
                refs = self._refs(Policy.unpack(word)) if word else ()
                self._plain[word] = not any(_may_claim(ref.rule) for ref in refs)
        return self._plain[near] and self._plain[far]

    def refusal(self, session: Session) -> Reason | None:
        """Which limit, if any, keeps the session from being created."""
        if self._is_plain(session):
            return None
        for side, ref, state in self._stateful(session):
            key = limit_key(ref, side.before.family, side.before.src)
            if tracks_sources(state) and not self._sources.admits(key, state):
                return Reason.SRC_LIMIT
        for side, ref, purpose, pool, _ in self._pool_uses(session):
            if pool.sticky and not self._sources.has_room(
                NodeKey(purpose, ref.id, side.before.family, side.before.src)
            ):
                return Reason.SRC_LIMIT
        return None

    def take(self, session: Session) -> None:
        """Claim it all, to be given back when the store forgets the session."""
        if self._is_plain(session):
            return
        claims: list[Callable[[], None]] = []
        for side, ref, state in self._stateful(session):
            if tracks_sources(state):
                node = self._sources.hold(limit_key(ref, side.before.family, side.before.src), state)
                claims.append(partial(self._sources.release, node))
        for side, ref, purpose, pool, address in self._pool_uses(session):
            if pool.sticky:
                node = self._sources.hold(
                    NodeKey(purpose, ref.id, side.before.family, side.before.src), ref.rule.state
                )
                node.sticky_address = address
                claims.append(partial(self._sources.release, node))
            if pool.endpoint_independent and side.before.proto == UDP:
                claims.append(self._mappings.hold(side.before, side.after))
            if pool.type is PoolType.LEAST_STATES:
                self._allocator.load[ref.id, purpose, address] += 1
                claims.append(partial(self._unload, (ref.id, purpose, address)))
        session.claims = tuple(claims)

    def connect(self, session: Session, *, adopted: bool = False) -> tuple[RuleRef, Side] | None:
        """Count a completed handshake. Returns the state whose connection limit it breaks, if any."""
        broken = None
        for side, ref, state in self._stateful(session):
            node = self._sources.get(limit_key(ref, side.before.family, side.before.src))
            if node is None or not limits_connections(state):
                continue
            session.claims += (partial(_disconnect, node),)
            if adopted:
                node.connections += 1
            elif not self._sources.connect(node, state):
                broken = ref, side
        return broken

    def _unload(self, key: tuple[int, str, int]) -> None:
        self._allocator.load[key] -= 1
        if not self._allocator.load[key]:
            del self._allocator.load[key]

    def _stateful(self, session: Session) -> Iterator[tuple[Side, RuleRef, State]]:
        for side in session.sides():
            ref = self._rules.rule_of(side.policy.rule)
            if ref is not None and ref.rule.state is not None:
                yield side, ref, ref.rule.state

    def _refs(self, policy: Policy) -> Iterator[RuleRef]:
        ids = (*self._rules.config.registry.members(policy.matches), policy.rule)
        return filter(None, map(self._rules.rule_of, ids))

    def _pool_uses(self, session: Session) -> Iterator[tuple[Side, RuleRef, str, Pool, int]]:
        """Each pool that gave the session an address, and that address."""
        for side in session.sides():
            uses: dict[str, tuple[RuleRef, Pool, int]] = {}
            for ref in self._refs(side.policy):
                rule = ref.rule
                if rule.nat:
                    uses["nat"] = ref, rule.nat, side.after.src
                if rule.rdr:
                    uses["rdr"] = ref, rule.rdr, side.after.dst
                if rule.route and rule.route.pool and not copies(rule):
                    steer = session.leg(side.reversed != (rule.route.kind is RouteKind.REPLY_TO)).steer
                    if steer is not None:
                        uses["route"] = ref, rule.route.pool, steer.address
            for purpose, (ref, pool, address) in uses.items():
                yield side, ref, purpose, pool, address


def _may_claim(rule: Rule) -> bool:
    pools = filter(None, (rule.nat, rule.rdr, rule.route.pool if rule.route else None))
    if any(pool.sticky or pool.endpoint_independent or pool.type is PoolType.LEAST_STATES for pool in pools):
        return True
    return tracks_sources(rule.state)


def _disconnect(node: Node) -> None:
    node.connections -= 1
