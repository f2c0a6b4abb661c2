"""What the rules leave open about a session that the controller starts: its address, port and offsets."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator

from p4pf.compiler.evaluator import Registry, RuleRef
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.members import Members, Target, hash_multiplier
from p4pf.compiler.rules import Pool, PoolType

# How many of a pool's addresses are tried for a free port, and weighed for least-states.
MOST_TRIED = 256
RANDOM_PORT_TRIES = 16


class Allocator:
    """It only proposes addresses and ports. The switch knows which are free."""

    lends = True  # whether the switch may make such choices too

    def __init__(self, entropy: random.Random) -> None:
        self.entropy = entropy
        self.hash_key = hash_multiplier(entropy.randbytes(16))
        self._turns: dict[tuple[int, str], int] = {}
        # States by rule, purpose and address, for least-states.
        self.load: Counter[tuple[int, str, int]] = Counter()

    def addresses(
        self, ref: RuleRef, purpose: str, pool: Pool, flow: Flow, members: Members
    ) -> Iterator[Target]:
        for place in self._places(ref, purpose, pool, flow, members):
            self._turns[ref.id, purpose] = place + 1
            yield members.at(place)[0]
            if pool.type in (None, PoolType.SOURCE_HASH):
                return

    def _places(self, ref: RuleRef, purpose: str, pool: Pool, flow: Flow, members: Members) -> Iterator[int]:
        if pool.type is PoolType.RANDOM:
            start = self.entropy.randrange(members.length)
        elif pool.type is PoolType.SOURCE_HASH:
            start = members.hashed(
                flow.family, flow.src, hash_multiplier(pool.key) if pool.key else self.hash_key
            )
        else:
            start = self._turns.get((ref.id, purpose), 0) if pool.type else 0
        places = ((start + step) % members.length for step in range(min(members.length, MOST_TRIED)))
        if pool.type is not PoolType.LEAST_STATES:
            return places

        def burden(place: int) -> float:
            target, weight = members.at(place)
            return self.load[ref.id, purpose, target.address] / weight

        return iter(sorted(places, key=burden))

    def forget_unloaded(self, registry: Registry) -> None:
        self._turns = {key: turn for key, turn in self._turns.items() if registry.rule(key[0])}

    def ports(self, allowed: range) -> Iterator[int]:
        return (self.entropy.choice(allowed) for _ in range(RANDOM_PORT_TRIES))

    def draw(self) -> int:
        """For `probability`: a rule matches if this is below its share of 32 bits."""
        return self.entropy.getrandbits(32)

    def seq_offsets(self) -> tuple[int, int]:
        """What `modulate state` adds to the numbers of the initiator, and of the responder."""
        return self._pair()

    def stamp_offsets(self) -> tuple[int, int]:
        return self._pair()

    def proxy_seqs(self, syn_seq: int, cookie: int | None) -> tuple[int, int]:
        """A SYN proxy's first sequence numbers: towards the client, and towards the server."""
        to_client, to_server = self._pair()
        return to_client if cookie is None else cookie, to_server

    def _pair(self) -> tuple[int, int]:
        return self.entropy.getrandbits(32), self.entropy.getrandbits(32)
