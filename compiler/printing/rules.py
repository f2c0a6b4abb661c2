"""Rules as pfctl prints them. The order of the parts is pfctl's, and differs between the dialects."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from p4pf.compiler import keywords, names
from p4pf.compiler.addresses import ANYWHERE, Family
from p4pf.compiler.frames import MAC_BITS, WHOLE_MAC, EtherMatch, MacMatch
from p4pf.compiler.printing.addresses import (
    format_comparison,
    format_endpoint,
    format_pool,
    format_pool_addresses,
    format_string,
    format_word,
)
from p4pf.compiler.rules import (
    FILTERING,
    Action,
    BlockReturn,
    Dialect,
    Log,
    ReturnKind,
    Route,
    Rule,
    RuleSet,
    Scrub,
    State,
    StateKind,
    probability_of,
)

_FAMILIES = {Family.INET: "inet", Family.INET6: "inet6"}


def format_rule(rule: Rule, dialect: Dialect, *, port_names: bool | None = None, echo: bool = False) -> str:
    """One line, without an inline anchor's body. Unless told, only the classic dialect names ports.

    It loads back as the same rule, unless `echo` asks for a pool as `pfctl -nv` has it.
    """
    if rule.ether:
        return " ".join([*_head(rule, dialect), *_ether(rule, rule.ether)])
    classic = dialect is Dialect.CLASSIC
    port_names = classic if port_names is None else port_names
    parts = [*_head(rule, dialect), _hosts(rule, port_names), *_conditions(rule, dialect)]
    parts += _classic_tail(rule) if classic else _modern_tail(rule)
    parts += _targets(rule, dialect, echo) if rule.action in FILTERING else _arrow(rule)
    return " ".join(parts)


def format_rules(
    rules: Iterable[Rule], dialect: Dialect, anchors: Mapping[str, RuleSet] | None = None
) -> list[str]:
    """As `pfctl -nv`: the body of each inline anchor follows, in braces, the first rule that calls it."""
    bodies = {(path, False): each.rules for path, each in (anchors or {}).items()}
    bodies |= {(path, True): each.ether_rules for path, each in (anchors or {}).items()}
    return list(_lines(rules, dialect, bodies, ""))


def _lines(
    rules: Iterable[Rule], dialect: Dialect, bodies: dict[tuple[str, bool], tuple[Rule, ...]], indent: str
) -> Iterator[str]:
    for rule in rules:
        line = indent + format_rule(rule, dialect, echo=True)
        call = rule.anchor
        body = bodies.pop((call.path, bool(rule.ether)), ()) if call and call.inline else ()
        if not body:
            yield line
        else:
            yield line + " {"
            yield from _lines(body, dialect, bodies, indent + "  ")
            yield indent + "}"


def _head(rule: Rule, dialect: Dialect) -> Iterator[str]:
    yield rule.action.value
    if rule.anchor and rule.anchor.name:
        yield format_string(rule.anchor.name)
    if rule.nat_pass:
        yield "pass"
    if rule.action is Action.BLOCK:
        yield _block_return(rule.block_return, rule.family, dialect)
    if rule.direction:
        yield rule.direction.value
    if rule.log:
        yield _log(rule.log)
    if rule.quick:
        yield "quick"
    if rule.interface:
        yield f"on {'! ' if rule.interface.negated else ''}{rule.interface.name}"
    if rule.rdomain is not None:
        yield f"on {'! ' if rule.rdomain_negated else ''}rdomain {rule.rdomain}"
    if rule.route and dialect is Dialect.CLASSIC:
        yield _route(rule.route, dialect)
    if rule.family:
        yield _FAMILIES[rule.family]
    if rule.protocol is not None:
        yield f"proto {names.protocol_name(rule.protocol)}"


def _ether(rule: Rule, match: EtherMatch) -> Iterator[str]:
    if match.type:
        yield f"proto 0x{match.type:04x}"
    yield from (f"{side} {_mac(mac)}" for side, mac in (("from", match.src), ("to", match.dst)) if mac)
    yield f"l3 {_hosts(rule, port_names=False)}"
    pipes = tuple(each for each in rule.extras if each[0].startswith("dn"))
    rest = tuple(each for each in rule.extras if each not in pipes)
    yield from _marks(replace(rule, extras=rest), _queues(rule, keywords.ALL))
    yield from (f"{name} {value}" for name, value in pipes)


def _mac(match: MacMatch) -> str:
    text = ("! " if match.negated else "") + match.value.to_bytes(6).hex(":")
    length = match.mask.bit_count()
    if match.mask != WHOLE_MAC ^ WHOLE_MAC >> length:
        return f"{text}&{match.mask.to_bytes(6).hex(':')}"
    return text if length == MAC_BITS else f"{text}/{length}"


def _block_return(reply: BlockReturn | None, family: Family | None, dialect: Dialect) -> str:
    if reply is None:
        return "drop"
    if reply.kind is not ReturnKind.ICMP:
        return f"return-rst(ttl {reply.ttl})" if reply.ttl else reply.kind.value
    code = names.icmp_code_name(Family.INET, 3, reply.icmp_code)
    code6 = _icmp_code(Family.INET6, 1, reply.icmp6_code, dialect)
    if family is None:
        return f"return-icmp({code}, {code6})"
    return f"return-icmp({code})" if family is Family.INET else f"return-icmp6({code6})"


def _icmp_code(family: Family, icmp_type: int, code: int, dialect: Dialect) -> str:
    name = names.icmp_code_name(family, icmp_type, code)
    return "notnbr-unr" if name == "beyond-unr" and dialect is Dialect.CLASSIC else name


def _log(log: Log) -> str:
    options = [name for name, on in (("all", log.all), ("matches", log.matches), ("user", log.user)) if on]
    if log.interface != "pflog0":
        options.append(f"to {log.interface}")
    return f"log ({', '.join(options)})" if options else "log"


def _route(route: Route, dialect: Dialect, echo: bool = False) -> str:
    kind = route.kind.value
    return f"{kind} {format_pool(route.pool, dialect, echo=echo)}" if route.pool else kind


def _hosts(rule: Rule, port_names: bool) -> str:
    if rule.src == ANYWHERE and rule.dst == ANYWHERE and rule.os is None:
        return "all"
    system = "" if rule.os is None else f" os {format_string(rule.os)}"
    src = format_endpoint(rule.src, rule.protocol, port_names)
    return f"from {src}{system} to {format_endpoint(rule.dst, rule.protocol, port_names)}"


def _conditions(rule: Rule, dialect: Dialect) -> Iterator[str]:
    if rule.received_on:
        yield f"{'!' if rule.received_on.negated else ''}received-on {rule.received_on.name}"
    if rule.user:
        yield f"user {format_comparison(rule.user)}"
    if rule.group:
        yield f"group {format_comparison(rule.group)}"
    if rule.flags:
        yield f"flags {names.flag_letters(rule.flags.value)}/{names.flag_letters(rule.flags.mask)}"
    elif rule.state and rule.protocol in (None, 6) and not rule.fragment:
        yield "flags any"
    if rule.icmp_type is not None:
        family = rule.family or Family.INET
        yield "icmp-type" if family is Family.INET else "icmp6-type"
        yield names.icmp_type_name(family, rule.icmp_type)
        if rule.icmp_code is not None:
            yield f"code {_icmp_code(family, rule.icmp_type, rule.icmp_code, dialect)}"
    if rule.tos is not None:
        yield f"tos 0x{rule.tos:02x}"
    if rule.prio is not None:
        yield f"prio {rule.prio}"
    if rule.max_pkt_rate:
        yield f"max-pkt-rate {rule.max_pkt_rate.count}/{rule.max_pkt_rate.seconds}"


def _modern_tail(rule: Rule) -> Iterator[str]:
    if sets := _sets(rule, _queues(rule, keywords.MODERN)):
        yield f"set ({sets})"
    yield from _state(rule, always=False)
    yield from _filter_scrub(rule.scrub)
    yield from _marks(rule, [])


def _targets(rule: Rule, dialect: Dialect, echo: bool) -> Iterator[str]:
    if rule.nat:
        yield f"af-to {_FAMILIES[rule.af_to]} from" if rule.af_to else "nat-to"
        yield format_pool(rule.nat, dialect, nat=True, echo=echo)
    if rule.rdr:
        yield f"{'to' if rule.af_to else 'rdr-to'} {format_pool(rule.rdr, dialect, echo=echo)}"
    if rule.route and dialect is Dialect.MODERN:
        yield _route(rule.route, dialect, echo)


def _classic_tail(rule: Rule) -> Iterator[str]:
    if rule.action in (Action.SCRUB, Action.NO_SCRUB):
        yield from _scrub_rule(rule)
    else:
        if sets := _sets(rule, []):
            yield f"set ( {sets} )"
        yield from _state(rule, always=True)
        yield from _filter_scrub(rule.scrub)
    yield from _marks(rule, _queues(rule, keywords.CLASSIC))


def _arrow(rule: Rule) -> Iterator[str]:
    if rule.action is Action.BINAT and rule.nat:
        yield f"-> {format_pool_addresses(rule.nat, Dialect.CLASSIC)}"
    elif pool := rule.nat or rule.rdr:
        yield f"-> {format_pool(pool, Dialect.CLASSIC, nat=rule.nat is not None)}"
        yield from (f"{name} {value}" for name, value in rule.extras)


def _queues(rule: Rule, reserved: frozenset[str]) -> list[str]:
    queues = [format_word(name, reserved) for name in rule.queues]
    return [f"queue({', '.join(queues)})"] if len(queues) > 1 else [f"queue {name}" for name in queues]


def _sets(rule: Rule, queues: list[str]) -> str:
    sets = []
    if rule.set_prio:
        first, second = rule.set_prio
        sets.append(f"prio {first}" if first == second else f"prio({first}, {second})")
    sets += queues
    if rule.set_tos is not None:
        sets.append(f"tos 0x{rule.set_tos:02x}")
    if rule.delay is not None:
        sets.append(f"delay {rule.delay}")
    return ", ".join(sets)


def _state(rule: Rule, always: bool) -> Iterator[str]:
    if rule.state:
        options = ", ".join(_state_options(rule.state))
        if options or always or rule.state.kind is not StateKind.KEEP:
            yield f"{rule.state.kind.value} state" + (f" ({options})" if options else "")
    elif rule.action is Action.PASS:
        yield "no state"
    if rule.probability is not None:
        yield f"probability {_percent(rule.probability)}%"
    if rule.fragment:
        yield "fragment"


def _percent(probability: int) -> str:
    """With pfctl's six decimals, unless it takes more to mean the same."""
    text = f"{probability * 100 / 2**32:f}"
    if probability_of(float(text) * 0.01) != probability:
        text = f"{probability * 100 / (2**32 - 1):.10f}"
    return text.rstrip("0").rstrip(".")


def _state_options(state: State) -> Iterator[str]:
    if state.max_states:
        yield f"max {state.max_states}"
    if state.no_sync:
        yield "no-sync"
    if state.source_track:
        yield f"source-track {state.source_track.value}"
    if state.max_src_states:
        yield f"max-src-states {state.max_src_states}"
    if state.max_src_conn:
        yield f"max-src-conn {state.max_src_conn}"
    if state.max_src_conn_rate:
        yield f"max-src-conn-rate {state.max_src_conn_rate.count}/{state.max_src_conn_rate.seconds}"
    if state.max_src_nodes:
        yield f"max-src-nodes {state.max_src_nodes}"
    if state.overload:
        yield f"overload <{state.overload}>" + (f" {state.flush.value}" if state.flush else "")
    switches = {
        "if-bound": state.if_bound,
        "sloppy": state.sloppy,
        "pflow": state.pflow,
        "allow-related": state.allow_related,
    }
    yield from (name for name, on in switches.items() if on)
    yield from (f"{name} {seconds}" for name, seconds in state.timeouts)
    if (state.max_states or 0) >= 10 and not any(name.startswith("adaptive") for name, _ in state.timeouts):
        # Left out, they would be worked out from `max`.
        yield "adaptive.start 0, adaptive.end 0"


def _scrub_options(scrub: Scrub) -> Iterator[str]:
    if scrub.no_df:
        yield "no-df"
    if scrub.random_id:
        yield "random-id"
    if scrub.min_ttl:
        yield f"min-ttl {scrub.min_ttl}"


def _filter_scrub(scrub: Scrub | None) -> Iterator[str]:
    if scrub:
        options = list(_scrub_options(scrub))
        if scrub.reassemble_tcp:
            options.append("reassemble tcp")
        if scrub.max_mss:
            options.append(f"max-mss {scrub.max_mss}")
        yield f"scrub ({' '.join(options)})"


def _scrub_rule(rule: Rule) -> Iterator[str]:
    scrub = rule.scrub or Scrub()
    yield from _scrub_options(scrub)
    if scrub.max_mss:
        yield f"max-mss {scrub.max_mss}"
    if rule.set_tos is not None:
        yield f"set-tos 0x{rule.set_tos:02x}"
    if rule.action is Action.SCRUB:
        if scrub.reassemble_tcp:
            yield "reassemble tcp"
        yield f"fragment {scrub.fragment or 'reassemble'}"


def _marks(rule: Rule, queues: list[str]) -> Iterator[str]:
    if rule.allow_opts:
        yield "allow-opts"
    if rule.label:
        yield f"label {format_string(rule.label)}"
    if rule.action is not Action.NAT:
        yield from (name + value if value[0] == "(" else f"{name} {value}" for name, value in rule.extras)
    if rule.once:
        yield "once"
    yield from queues
    if rule.tag:
        yield f"tag {_phrase(rule.tag)}"
    if rule.tagged:
        yield f"{'! ' if rule.tagged.negated else ''}tagged {_phrase(rule.tagged.name)}"
    if rule.rtable is not None:
        yield f"rtable {rule.rtable}"
    if rule.divert:
        yield rule.divert.kind.value
        if rule.divert.address:
            yield str(rule.divert.address)
        if rule.divert.port:
            yield f"port {rule.divert.port}"


def _phrase(text: str) -> str:
    """A tag may run to several bare words."""
    bare = all(format_word(word) == word for word in text.split(" ")) and "source limiter" not in text
    return text if bare else format_string(text)
