"""How long states live: `set timeout`, and rules' own timeouts. Mirrors p4src/state/expiry.p4."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Iterable, Mapping

from p4pf.compiler.evaluator import Anchor, Configuration
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.polls import adaptive_slope
from p4pf.p4src.generated import layout
from p4pf.p4src.generated.layout import NEVER_SEEN, Flag, Op, Policy, Record, RuleStates, Timeout

# A session must outlive the way back of its first packet, or that packet finds it expired and is dropped.
_FIRST = frozenset({Timeout.TCP_FIRST, Timeout.UDP_FIRST, Timeout.ICMP_FIRST, Timeout.OTHER_FIRST})
_SECOND = 1_000_000
_LONGEST = (1 << 47) // _SECOND  # half the clock's range, so that the pipeline's sum can't wrap
_MOST_STATES = (1 << 24) - 1
_ALL_TIME = 1 << 16


def _cell(defaults: Mapping[str, int], own: Mapping[str, int]) -> layout.Timeouts:
    seconds = 0
    for timeout in Timeout:
        name = timeout.label.replace("-", ".")
        seconds |= min(max(own.get(name) or defaults[name], timeout in _FIRST), _LONGEST) << 32 * timeout
    start = own.get("adaptive.start", 0)
    slope = adaptive_slope(start, own.get("adaptive.end", 0))
    if start and not slope:
        return layout.Timeouts(_MOST_STATES, 1, seconds)  # they never shrink
    return layout.Timeouts(min(start, _MOST_STATES), slope, seconds)


class Timeouts:
    """Keeps the register `rule_timeouts`, and knows from it when a record expires."""

    def __init__(self, switch: Datapath) -> None:
        self._switch = switch
        self._cells: dict[int, layout.Timeouts] = {}  # by rule id, as the switch has them
        self._anchors: Mapping[str, Anchor] | None = None
        self._defaults: Mapping[str, int] = {}
        self._timed: set[int] = set()  # the rules that have timeouts of their own

    async def follow(self, config: Configuration) -> None:
        defaults = config.options.timeouts
        if config.anchors is self._anchors and defaults == self._defaults:
            return
        self._switch.settings.adaptive = defaults["adaptive.start"], defaults["adaptive.end"]
        if (known := self._anchors) is None:
            ids: Iterable[int] = config.registry.taken
        else:
            new = (each for path, each in config.anchors.items() if each is not known.get(path))
            ids = [*self._timed, *(ref.id for anchor in new for ref in anchor.refs())]
        # Unloaded rules too: their states go on.
        refs = filter(None, map(config.registry.rule, ids))
        owns = {ref.id: dict(state.timeouts) for ref in refs if (state := ref.rule.state) and state.timeouts}
        self._timed = set(owns)
        wanted = {rule: _cell(defaults, own) for rule, own in {0: {}, **owns}.items()}
        changed = [(rule, cell) for rule, cell in wanted.items() if self._cells.get(rule) != cell]
        await asyncio.gather(
            *(self._switch.commands.send(Op.TIMEOUTS, rule, body=cell.pack()) for rule, cell in changed)
        )
        self._cells, self._anchors, self._defaults = wanted, config.anchors, defaults

    async def deadlines(self) -> Callable[[Record], tuple[int, int]]:
        """Tells when a record's near and far state expire, if the counts of states stay as they are."""
        settings, cells = self._switch.settings, self._cells
        counts = await self._switch.commands.counts(
            Op.STATES, (own for own in cells if cells[own].adaptive_slope)
        )
        await self._switch.polls.fence()
        table = self._switch.polls.status.states, settings.adaptive[0], adaptive_slope(*settings.adaptive)

        def span(policy: Policy, timeout: Timeout) -> int:
            cell = cells.get(policy.rule if Flag.TIMED in policy.flags else 0, cells[0])
            states, start, slope = table
            if cell.adaptive_slope:
                states, start, slope = RuleStates.unpack(counts[policy.rule]).current, *cell[:2]
            whole = (cell.seconds >> 32 * timeout & 0xFFFFFFFF) * _SECOND
            share = min(max(0, states - start) * slope >> 16, _ALL_TIME)
            return max(whole - (whole * share >> 16), _SECOND * (timeout in _FIRST))

        @functools.cache
        def spans(near_word: int, far_word: int, timeout: Timeout) -> tuple[int, int]:
            policies = Policy.unpack(near_word), Policy.unpack(far_word)
            near, far = (span(policy, timeout) for policy in policies)
            # Both go with one that translates.
            return (min(near, far),) * 2 if Flag.TRANSLATES in policies[far < near].flags else (near, far)

        def deadlines(record: Record) -> tuple[int, int]:
            near, far = spans(record.near, record.far, record.timeout)
            seen = settings.copies_seen if record.last_seen == NEVER_SEEN else record.last_seen
            return seen + near, seen + far

        return deadlines
