"""What one rule puts in the policy word."""

from typing import NamedTuple

from p4pf.compiler.evaluator.registry import QUEUE_PAIRS, Registry
from p4pf.compiler.rules import Action, Dialect, Direction, RouteKind, Rule, Scrub, State, StateKind
from p4pf.p4src.generated.layout import Flag, Policy

URGENT_PRIO = 6

PASS = Policy(Flag.PASS).pack()
STATE = Policy(Flag.STATE).pack()
LOG = Policy(Flag.LOG).pack()
LOG_ALL = Policy(Flag.LOG_ALL).pack()
BOUND = Policy(Flag.BOUND).pack()
REASSEMBLE_TCP = Policy(Flag.REASSEMBLE_TCP).pack()
COUNT_TABLES = Policy(Flag.COUNT_TABLES).pack()

_MAX_MSS = Policy(max_mss=0xFFFF).pack()
_MIN_TTL = Policy(min_ttl=0xFF).pack()
_TOS = Policy(tos=0xFF).pack()
_PRIO = Policy(Flag.URGENT, prio=7, ack_prio=7).pack()
_QUEUES = Policy(queues=QUEUE_PAIRS).pack()


class Effect(NamedTuple):
    """Sticky options: flags add up, and a value replaces that of an earlier rule."""

    sets: int = 0
    replaces: int = 0

    def over(self, word: int) -> int:
        return word & ~self.replaces | self.sets


NO_EFFECT = Effect()


def effect_of(rule: Rule) -> Effect:
    if not (rule.scrub or rule.set_prio or rule.log) and rule.set_tos is None:
        return NO_EFFECT
    sets = LOG_ALL if rule.log and rule.log.all and rule.action is not Action.SCRUB else 0
    replaces = 0
    if scrub := rule.scrub:
        flags = (
            (Flag.NO_DF if scrub.no_df else 0)
            | (Flag.RANDOM_ID if scrub.random_id else 0)
            | (Flag.REASSEMBLE_TCP if scrub.reassemble_tcp else 0)
        )
        sets |= Policy(Flag(flags), max_mss=scrub.max_mss or 0, min_ttl=scrub.min_ttl or 0).pack()
        replaces |= (_MAX_MSS if scrub.max_mss else 0) | (_MIN_TTL if scrub.min_ttl else 0)
    if rule.set_tos is not None:
        sets |= Policy(Flag.SET_TOS, tos=rule.set_tos).pack()
        replaces |= _TOS
    if rule.set_prio:
        prio, ack_prio = rule.set_prio
        urgent = Flag.URGENT if prio >= URGENT_PRIO else Flag(0)
        sets |= Policy(Flag.SET_PRIO | urgent, prio=prio, ack_prio=ack_prio).pack()
        replaces |= _PRIO
    return Effect(sets, replaces)


def with_queues(effect: Effect, rule: Rule, registry: Registry) -> Effect:
    if not rule.queues:
        return effect
    sets = Policy(queues=registry.queues_id(rule.queues, rule.position)).pack()
    return Effect(effect.sets | sets, effect.replaces | _QUEUES)


_DUP = Policy(Flag.DUP).pack()
_REPLY = Policy(Flag.REPLY).pack()
_SLOPPY = Policy(Flag.SLOPPY).pack()
_TIMED = Policy(Flag.TIMED).pack()
_ALLOW_OPTS = Policy(Flag.ALLOW_OPTS).pack()
RULE_ONE = Policy(rule=1).pack()


def verdict_of(rule: Rule, rule_id: int) -> int:
    """The part of the word that only the deciding rule sets."""
    word = rule_id * RULE_ONE | (LOG if rule.log else 0)
    if rule.action is Action.BLOCK:
        return word | (_REPLY if rule.block_return else 0)
    word |= PASS | (_ALLOW_OPTS if rule.allow_opts else 0) | (_DUP if copies(rule) else 0)
    if state := rule.state:
        word |= STATE | (BOUND if state.if_bound else 0) | (_SLOPPY if state.sloppy else 0)
        word |= _TIMED if state.timeouts else 0
    return word


def reassembling(rule: Rule) -> Scrub | None:
    """The options of a classic scrub rule, if it reassembles fragments."""
    scrub = rule.scrub or Scrub()
    return scrub if rule.action is Action.SCRUB and scrub.fragment != "no reassemble" else None


def steers(rule: Rule) -> bool:
    """Whether the rule sends packets somewhere other than along their route."""
    return bool(rule.divert or (rule.route and rule.route.kind in (RouteKind.ROUTE_TO, RouteKind.REPLY_TO)))


def copies(rule: Rule) -> bool:
    return rule.route is not None and rule.route.kind is RouteKind.DUP_TO


def needs_judgement(state: State) -> bool:
    """Whether only the controller can set up such a state."""
    tracked = (state.max_src_states, state.max_src_nodes, state.max_src_conn, state.max_src_conn_rate)
    return bool(state.source_track or any(tracked))


def manages_state(rule: Rule) -> bool:
    """Whether the rule's states take more than its policy to set up."""
    state = rule.state
    return state is not None and bool(state.max_states or state.timeouts or needs_judgement(state))


def tcp_kind(state: State | None, direction: Direction, dialect: Dialect) -> StateKind:
    """What a state does for a TCP connection. OpenBSD's synproxy acts only on the way in."""
    idle = dialect is Dialect.MODERN and direction is Direction.OUT
    return StateKind.KEEP if state is None or (idle and state.kind is StateKind.SYNPROXY) else state.kind
