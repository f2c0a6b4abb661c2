"""The classic dialect's own rules: nat, rdr, binat, scrub, and the anchor rules for them."""

from typing import Any

from p4pf.compiler.addresses import Dynamic, Operator, Prefix, Special
from p4pf.compiler.rules import Action, PoolType
from p4pf.compiler.syntax import anchors, pools, values
from p4pf.compiler.syntax import draft as parts
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import Draft
from p4pf.compiler.syntax.expand import expand
from p4pf.compiler.syntax.hosts import Host
from p4pf.compiler.syntax.lexer import END

_KINDS = ("nat", "rdr", "binat", "scrub")


def rule(src: Cursor) -> None:
    no = src.accept("no")
    if src.word in _KINDS:
        src.classic_only(f"a `{src.word}` rule")
    kind = src.choose(_KINDS, "a kind of rule")
    draft = Draft(Action(f"no {kind}" if no else kind))
    if kind == "scrub":
        _scrub(src, draft)
    else:
        # The first address sets such a rule's family, which is not to turn on whose order lo0 has.
        hosts = src.context.hosts
        hosts.loopback6_first = False
        try:
            _translation(src, draft, kind, no)
        finally:
            hosts.loopback6_first = src.context.freebsd
    expand(src, draft)


def anchor_rule(src: Cursor) -> None:
    src.classic_only(f"`{src.word}`")
    draft = Draft(Action(src.advance()))
    draft.fields["anchor"] = anchors.call(src)
    _match(src, draft)
    if src.accept("rtable"):
        parts.rtable(src, draft)
    src.finish()
    scrub = draft.action is Action.SCRUB_ANCHOR
    src.enter("scrub rules" if scrub else "translation rules")
    ports = draft.dst_ports
    if draft.action is Action.RDR_ANCHOR and (
        draft.src_ports or len(ports) > 1 or (ports and ports[0].operator is not Operator.EQ)
    ):
        raise src.rule_error("`rdr-anchor` can match one destination port, and no other", draft.words["port"])
    if draft.action is Action.BINAT_ANCHOR:
        named = any(host != Host() for host in draft.src_hosts + draft.dst_hosts)
        if named or "port" in draft.words or len(draft.protocols) > 1:
            raise src.rule_error("`binat-anchor` takes no address, port or list of protocols")
    draft.settle_family()
    expand(src, draft)


def _match(src: Cursor, draft: Draft) -> None:
    draft.interfaces = values.interfaces(src)
    parts.family_and_protocol(src, draft)
    parts.from_to(src, draft)


def _scrub(src: Cursor, draft: Draft) -> None:
    parts.direction(src, draft)
    parts.log_and_quick(src, draft)
    _match(src, draft)
    options: dict[str, Any] = {}
    while src.word != END:
        _scrub_option(src, draft, options)
        if src.peek() != END:
            src.accept(",")
    src.enter("scrub rules")
    if "quick" in draft.words:
        raise src.rule_error("a scrub rule cannot be `quick`: the first match wins", draft.words["quick"])
    if options.get("reassemble_tcp") and "direction" in draft.fields:
        raise src.rule_error("`reassemble tcp` works on both directions, so the rule cannot name one")
    if draft.action is Action.SCRUB:
        options.setdefault("fragment", "reassemble")
    draft.fields["scrub"] = parts.scrub(options)


def _scrub_option(src: Cursor, draft: Draft, options: dict[str, Any]) -> None:
    start = src.index
    if src.accept("fragment"):
        draft.mark(src, "fragment mode", start)
        if src.accept("no"):
            src.expect("reassemble")
            options["fragment"] = "no reassemble"
        else:
            options["fragment"] = src.choose(("reassemble", "crop", "drop-ovl"), "a mode")
    elif src.accept("set-tos"):
        draft.put(src, "set_tos", values.tos(src), start)
    elif src.word == "tag" or not _tag_or_table(src, draft):
        parts.scrub_option(src, options)


def _tag_or_table(src: Cursor, draft: Draft) -> bool:
    if src.accept("tag"):
        parts.tag(src, draft)
    elif src.word in ("!", "tagged"):
        negated = src.accept("!")
        src.expect("tagged")
        parts.tagged(src, draft, negated)
    elif src.accept("rtable"):
        parts.rtable(src, draft)
    else:
        return False
    return True


def _translation(src: Cursor, draft: Draft, kind: str, no: bool) -> None:
    if src.accept("pass"):
        if no:
            raise src.error("a `no` rule cannot have `pass`")
        draft.fields["nat_pass"] = True
    if src.accept("log"):
        draft.fields["log"] = values.log(src)
    start = src.index
    _match(src, draft)
    if kind == "binat":
        _check_binat_syntax(src, draft, start)
    while _tag_or_table(src, draft):
        pass
    if src.accept("->"):
        if no:
            raise src.error("a `no` rule translates nothing, so it takes no `->`")
        _target(src, draft, kind)
    src.finish()
    src.enter("translation rules")
    if not no and not draft.targets:
        raise src.rule_error(f"a {kind} rule needs `-> address`")
    for hosts in (draft.src_hosts, draft.dst_hosts):
        if draft.family is None and hosts and (kind == "binat" or not hosts[0].scope):
            draft.family = hosts[0].family
    if kind == "binat":
        _finish_binat(src, draft)


def _target(src: Cursor, draft: Draft, kind: str) -> None:
    if kind == "binat" and src.word == "{":
        raise src.unexpected("one address or network")
    role = "rdr" if kind == "rdr" else "nat"
    draft.targets[role] = pools.target(src, role)
    if kind == "nat" and src.accept("map-e-portset"):
        parts.port_set(src, draft)


def _check_binat_syntax(src: Cursor, draft: Draft, start: int) -> None:
    words = src.words[start : src.index]
    source = draft.src_hosts[0] if draft.src_hosts else Host()
    listed = "from" in words and words[words.index("from") + 1] == "{"
    whole = source.address is Special.ANY and "from" in words
    special = isinstance(source.address, Special) and not whole
    if listed or source.negated or special or "port" in draft.words:
        raise src.error("a binat rule needs `from` with one address or network, and takes no ports")


def _finish_binat(src: Cursor, draft: Draft) -> None:
    target = draft.targets.get("nat")
    if target:
        draft.family = pools.family_of(src, target, draft.family, filtering=False)
    if draft.family is None:
        raise src.rule_error("nothing tells the binat rule's address family", None, "add inet or inet6")
    outside = [host for host in target.hosts if host.family in (None, draft.family)] if target else []
    ends = [host.address for host in draft.src_hosts + outside if host.address is not Special.ANY]
    if max(len(draft.src_hosts), len(draft.dst_hosts), len(outside)) > 1 or any(
        pools.is_multiple(src, end) or not isinstance(end, Prefix | Dynamic) for end in ends
    ):
        cause = "a binat rule maps one address or network to one other, for one destination"
        raise src.rule_error(cause, None, "an interface in parentheses needs :0")
    bits = draft.family.bits
    lengths = {
        min(bits if end.length is None else end.length, bits)
        for end in ends
        if isinstance(end, Prefix | Dynamic)
    }
    if len(lengths) > 1:
        raise src.rule_error("both networks of a binat rule must be the same size")
    if target:
        if target.ports or target.type or target.switches:
            raise src.rule_error("a binat rule takes no port and no pool options", target.words)
        target.type, target.switches = PoolType.BITMASK, frozenset(["static-port"])
