"""Classic `altq` and `queue` definitions, checked and listed as pfctl does."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.queues import DEFAULT_QLIMIT, Curve, Queue
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.lexer import LimitReached, Problem

_UNITS = {"": 1, "b": 1, "Kb": 10**3, "Mb": 10**6, "Gb": 10**9}
_NUMBERS = {"priority": 255, "qlimit": 65535, "tbrsize": 65535, "buckets": 2048}
_CURVES = ("realtime", "linkshare", "upperlimit")
# Each scheduler's flags, in the order that they are printed.
_FLAGS = {
    "cbq": ("red", "ecn", "rio", "codel", "borrow", "default"),
    "priq": ("red", "ecn", "rio", "codel", "default"),
    "hfsc": ("red", "ecn", "rio", "codel", "default"),
    "fairq": ("red", "ecn", "rio", "codel", "default"),
    "codelq": ("ecn",),
}
_TOP_PRIORITY = {"cbq": 7, "priq": 15, "fairq": 7}
# An interface's own speed is not known, so a share of it is taken from this.
_LINK_SPEED = 10**9
_FAIRQ_BUCKETS = 256


class _Bandwidth(NamedTuple):
    bits: int = 0
    percent: int = 0

    def of(self, whole: int) -> int:
        return self.bits or whole // 100 * self.percent

    def __str__(self) -> str:
        if self.percent:
            return f"{self.percent}%"
        rate, power = float(self.bits), 0
        while rate >= 1000 and power < 3:
            rate, power = rate / 1000, power + 1
        return (f"{rate:.2f}" if int(rate * 100) % 100 else str(int(rate))) + f"{' KMG'[power].strip()}b"


class _Curve(NamedTuple):
    """Rate `first` for `time` milliseconds, then rate `then`."""

    first: int
    time: int
    then: int


@dataclass
class _Options:
    bandwidth: _Bandwidth = field(default=_Bandwidth(percent=100))
    scheduler: str | None = None
    flags: set[str] = field(default_factory=set)
    curves: dict[str, tuple[_Bandwidth, int, _Bandwidth]] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    tuning: dict[str, int] = field(default_factory=dict)
    """The numbers in the scheduler's parentheses."""


@dataclass
class _Node:
    name: str
    parent: "_Node | None"
    bandwidth: int
    options: _Options
    position: Position
    curves: dict[str, _Curve] = field(default_factory=dict)
    children: list["_Node"] = field(default_factory=list)


@dataclass
class _Link:
    """The queues of one interface."""

    scheduler: str
    root: _Node
    text: str
    nodes: dict[str, _Node] = field(default_factory=dict)
    announced: dict[str, _Node] = field(default_factory=dict)
    """The parent of each queue that has been named as a child."""


@dataclass
class Altq:
    links: dict[str, _Link] = field(default_factory=dict)

    def altq_statement(self, src: Cursor) -> None:
        src.mostly_classic()
        src.context.queue_names = None
        src.advance()
        interfaces = values.plain_interfaces(src, "`altq`")
        options = _options(src)
        children = _children(src) if src.accept("queue") else []
        src.finish()
        position = src.position(0, src.index - 1)
        src.context.enter("queues", position)
        scheduler = options.scheduler
        if not scheduler or not interfaces or not (children or scheduler == "codelq"):
            raise src.rule_error("`altq` needs an interface, a scheduler and `queue` with its queues")
        if scheduler == "codelq" and children:
            raise src.rule_error("`codelq` is one queue, and has no children")
        bandwidth = options.bandwidth.of(_LINK_SPEED)
        if not bandwidth:
            raise src.rule_error("`altq` needs a bandwidth above 0")
        if not options.bandwidth.bits:
            src.context.warn(position, "the link's speed is taken to be 1Gb; give `bandwidth` in bits")
        for interface in interfaces:
            if interface.name in self.links:
                raise src.rule_error(f"`{interface.name}` already has an `altq`")
            src.context.spend("queues", 1 + len(children), position)
            size = _bucket_size(src, interface.name, options, bandwidth)
            root = _Node(f"root_{interface.name}", None, bandwidth, options, position)
            root.curves["linkshare"] = _Curve(0, 0, bandwidth)
            words = [f"altq on {interface.name}", _show_scheduler(scheduler, root) or scheduler]
            words += _show_sizes(options, bandwidth=True, priority=False)
            words += [f"tbrsize {size}", *([f"queue {{ {' '.join(children)} }}"] if children else [])]
            src.context.echo(text := " ".join(words))
            self.links[interface.name] = _Link(scheduler, root, text, {}, dict.fromkeys(children, root))

    def queue_statement(self, src: Cursor) -> None:
        src.advance()
        name = src.name("a queue name", 63)
        wanted = values.plain_interfaces(src, "a queue", negatable=True)
        options = _options(src)
        children = _children(src)
        src.finish()
        src.enter("queues")
        if "tbrsize" in options.numbers:
            raise src.rule_error("`tbrsize` is for `altq`, not for a queue")
        known = [each for each, link in self.links.items() if name in link.announced]
        places = (
            [each for on in wanted for each in known if (each == on.name) != on.negated] if wanted else known
        )
        if not places:
            raise src.rule_error(f"no `altq` or queue names `{name}` as a child")
        for number, interface in enumerate(places):
            src.context.spend("queues", 1, src.position(0))
            link = self.links[interface]
            node = _node(name, link, options, src.position(0, src.index - 1))
            if fault := _fault(node, link, children):
                raise src.rule_error(fault, None)
            link.nodes[name] = node
            link.announced[name].children.append(node)
            link.announced |= dict.fromkeys(children, node)
            if wanted or number == 0:
                src.context.echo(_show_queue(node, link, interface if wanted else None, children))

    def finish(self) -> list[Queue]:
        for interface, link in self.links.items():
            nodes = [*link.nodes.values(), *([link.root] if link.scheduler == "cbq" else [])]
            defaults = [node for node in nodes if "default" in node.options.flags]
            if len(defaults) != 1 and link.scheduler != "codelq":
                raise Problem(link.root.position, f"`{interface}` needs exactly one default queue")
            if link.scheduler == "hfsc" and any(node.parent is defaults[0] for node in link.nodes.values()):
                raise Problem(
                    link.root.position, f"the default queue `{defaults[0].name}` cannot have children"
                )
        return [queue for on, link in self.links.items() for queue in _tree(on, link, link.root, 0)]


def _tree(on: str, link: _Link, node: _Node, depth: int) -> Iterator[Queue]:
    if depth > limits.LIST_DEPTH:
        raise LimitReached(node.position, f"queue `{node.name}` nests too deep")
    scheduler, options, flags = link.scheduler, node.options, node.options.flags
    curves = {
        name: Curve(then, first, time) if time else Curve(then)
        for name, (first, time, then) in node.curves.items()
        if then and scheduler == "hfsc"
    }
    is_capped = node.parent is None or (scheduler == "cbq" and "borrow" not in flags)
    whole = Curve(node.bandwidth)
    manager = "codel" if "codel" in flags else "red" if flags & {"red", "rio"} else None
    yield Queue(
        node.name,
        _show_running(node, link, on, depth),
        node.position,
        on,
        node.parent.name if node.parent else None,
        scheduler,
        share=None if scheduler == "priq" and node.parent else curves.get("linkshare", whole),
        floor=curves.get("realtime"),
        ceiling=whole if is_capped else curves.get("upperlimit"),
        priority=options.numbers.get("priority", 1) if scheduler in _TOP_PRIORITY else 0,
        default=scheduler == "codelq" or ("default" in flags and (depth > 0 or scheduler == "cbq")),
        qlimit=options.numbers.get("qlimit") or DEFAULT_QLIMIT,
        manager={"fairq": "flows", "codelq": "codel"}.get(scheduler, manager),
        flows=(options.tuning.get("buckets") or _FAIRQ_BUCKETS) if scheduler == "fairq" else 0,
        ecn="ecn" in flags,
        target=options.tuning.get("target", 0),
        interval=options.tuning.get("interval", 0),
    )
    for child in node.children:
        yield from _tree(on, link, child, depth + 1)


def _children(src: Cursor) -> list[str]:
    if src.word != "{" and not src.at_value():
        return []
    return src.one_or_list(lambda src: src.name("a queue name", 63))


def _options(src: Cursor) -> _Options:
    options, seen = _Options(), set()
    while src.word == "bandwidth" or src.word in _NUMBERS or src.word in _FLAGS:
        word = src.advance()
        kind = "the scheduler" if word in _FLAGS else f"`{word}`"
        if kind in seen:
            raise src.error(f"{kind} is given twice")
        seen.add(kind)
        if word == "bandwidth":
            options.bandwidth = _bandwidth(src)
        elif word in _NUMBERS:
            options.numbers[word] = src.number(word, _NUMBERS[word])
        else:
            options.scheduler = word
            if src.word == "(":
                src.parentheses(lambda src: _scheduler_option(src, options))
    return options


def _scheduler_option(src: Cursor, options: _Options) -> None:
    scheduler = options.scheduler or ""
    if src.word in _CURVES and scheduler in ("hfsc", "fairq"):
        name = src.advance()
        if name in options.curves:
            raise src.error(f"`{name}` is given twice")
        options.curves[name] = _curve(src)
        if scheduler == "fairq":
            src.context.warn(src.position(0), f"`{name}` has no effect under fairq")
    elif (scheduler, src.word) in (("fairq", "buckets"), ("codelq", "target"), ("codelq", "interval")):
        name = src.advance()
        options.tuning[name] = src.number(name, _NUMBERS.get(name, 60_000))
    elif scheduler == "fairq" and src.accept("hogs"):
        _bandwidth(src)
        src.context.warn(src.position(0), "`hogs` has no effect: fq_codel favors sparse flows by itself")
    else:
        flag = src.choose(_FLAGS[scheduler], f"a flag of {scheduler}")
        options.flags |= {"red", "ecn"} if flag == "ecn" else {flag}


def _curve(src: Cursor) -> tuple[_Bandwidth, int, _Bandwidth]:
    if not src.accept("("):
        return _Bandwidth(), 0, _bandwidth(src)
    first = _bandwidth(src)
    src.accept(",")
    time = src.number("the time of a curve", 2**31 - 1)
    src.accept(",")
    then = _bandwidth(src)
    src.expect(")")
    return first, time, then


def _bandwidth(src: Cursor) -> _Bandwidth:
    amount, unit = values.quantity(src.value("a bandwidth")) or (0, "?")
    if unit == "%" and amount <= 100:
        return _Bandwidth(percent=int(amount))
    if unit not in _UNITS:
        raise src.error("a bandwidth is a number with b, Kb, Mb or Gb, or a percentage up to 100%")
    return _Bandwidth(int(amount * _UNITS[unit]))


def _bucket_size(src: Cursor, name: str, options: _Options, bandwidth: int) -> int:
    """The token bucket holds a few packets, more on a faster link."""
    network, size = src.context.hosts.network, options.numbers.get("tbrsize")
    interface = network.interface(name) if network else None
    # Only an interface whose MTU is needed has to exist, as in pf.
    if network and not (network.knows(name) or network.per_link) and (not size or options.scheduler == "cbq"):
        raise src.rule_error(f"`{name}` is not an interface in net.toml")
    if interface and not interface.carries and not options.bandwidth.bits:
        raise src.rule_error(f"`{name}` has no link speed, so its bandwidth must be given in bits")
    packets = 1 if bandwidth <= 10**6 else 4 if bandwidth <= 10**7 else 8 if bandwidth <= 2 * 10**8 else 24
    return size or min(packets * (interface.mtu if interface else 1500), 65535)


def _node(name: str, link: _Link, options: _Options, position: Position) -> _Node:
    parent = link.announced[name]
    whole = parent.bandwidth
    node = _Node(name, parent, options.bandwidth.of(whole), options, position)
    for kind, (first, time, then) in options.curves.items():
        node.curves[kind] = _Curve(first.of(whole), time, then.of(whole))
    share = node.curves.get("linkshare", _Curve(0, 0, 0))
    node.curves["linkshare"] = share._replace(then=share.then or node.bandwidth)
    return node


def _fault(node: _Node, link: _Link, children: list[str]) -> str | None:
    options, priority = node.options, node.options.numbers.get("priority", 1)
    if options.scheduler not in (None, link.scheduler):
        return f"the interface uses {link.scheduler}, and can have only one scheduler"
    if node.name in link.nodes or node.name == link.root.name:
        return f"queue `{node.name}` is defined twice"
    if node.name in children:
        return "a queue cannot be its own child"
    if priority > _TOP_PRIORITY.get(link.scheduler, 255):
        return f"the highest priority of {link.scheduler} is {_TOP_PRIORITY[link.scheduler]}"
    if link.scheduler == "priq":
        if children or options.bandwidth != _Bandwidth(percent=100):
            return "a priq queue has no children and no bandwidth"
        if any(other.options.numbers.get("priority", 1) == priority for other in link.nodes.values()):
            return f"another queue already has priority {priority}"
    elif node.parent and node.bandwidth > node.parent.bandwidth:
        return "a queue cannot have more bandwidth than its parent"
    return _hfsc_fault(node, link) if link.scheduler == "hfsc" else None


def _hfsc_fault(node: _Node, link: _Link) -> str | None:
    if any(curve.first and not 0 < curve.then <= curve.first for curve in node.curves.values()):
        return "a curve must start at zero, or above its final rate, which cannot be zero"
    everyone, total = [*link.nodes.values(), node], link.root.bandwidth
    realtime = [each.curves["realtime"] for each in everyone if "realtime" in each.curves]
    if "realtime" in node.curves and not _fits(realtime, _Curve(0, 0, total // 100 * 80)):
        return "the realtime curves add up to more than 80% of the interface's bandwidth"
    shares = [each.curves["linkshare"] for each in everyone if each.parent is node.parent]
    if node.parent and not _fits(shares, node.parent.curves["linkshare"]):
        return "the link shares add up to more than the parent's"
    limit = node.curves.get("upperlimit")
    if limit and limit.then:
        if max(limit.first, limit.then) > total:
            return "the upper limit is more than the interface's bandwidth"
        if "realtime" in node.curves and node.curves["realtime"].then > limit.then:
            return "the upper limit is less than the realtime rate"
    return None


def _fits(curves: list[_Curve], bound: _Curve) -> bool:
    """The sum is piecewise linear, so it is enough to compare at each bend, and the final slopes."""
    signed = sorted(
        [(curve.time, curve.first, curve.then) for curve in curves]
        + [(bound.time, -bound.first, -bound.then)]
    )
    excess, now, slope = 0, 0, sum(first for _, first, _ in signed)
    for time, first, then in signed:
        excess, now, slope = excess + (time - now) * slope, time, slope - first + then
        if excess > 0:
            return False
    return slope <= 0


def _show_sizes(options: _Options, *, bandwidth: bool, priority: bool) -> list[str]:
    words = [f"bandwidth {options.bandwidth}"] if bandwidth and options.bandwidth.percent != 100 else []
    if priority and options.numbers.get("priority", 1) != 1:
        words.append(f"priority {options.numbers['priority']}")
    if options.numbers.get("qlimit", 50) not in (0, 50):
        words.append(f"qlimit {options.numbers['qlimit']}")
    return words


def _show_scheduler(scheduler: str, node: _Node) -> str:
    words = [flag for flag in _FLAGS[scheduler] if flag in node.options.flags]
    for name in _CURVES:
        if name in node.options.curves:
            first, time, then = node.options.curves[name]
            implied = name == "linkshare" and not time and node.curves[name].then == node.bandwidth
            if any(then) and not implied:
                words.append(f"{name}({first} {time} {then})" if time else f"{name} {then}")
    return f"{scheduler}( {' '.join(words)} )" if words else ""


def _show_queue(node: _Node, link: _Link, interface: str | None, children: list[str]) -> str:
    words = [f"queue {node.name}", *([f"on {interface}"] if interface else [])]
    words += _show_sizes(node.options, bandwidth=link.scheduler != "priq", priority=True)
    words += filter(None, [_show_scheduler(link.scheduler, node)])
    return " ".join(words) + " " + (f"{{ {' '.join(children)} }}" if children else "")


def _show_running(node: _Node, link: _Link, on: str, depth: int) -> str:
    """As `-s queue` has it: with no percentages, and indented under a root that is listed."""
    scheduler, is_root = link.scheduler, node.parent is None
    if scheduler not in ("cbq", "hfsc"):
        if is_root:
            return link.text
        depth -= 1
    options = replace(
        node.options,
        bandwidth=_Bandwidth(node.bandwidth),
        numbers=node.options.numbers | ({"priority": 0} if is_root else {}),
        curves={
            name: (_Bandwidth(first), time, _Bandwidth(then))
            for name, (first, time, then) in node.curves.items()
        },
    )
    shown = _show_scheduler(scheduler, replace(node, options=options))
    if is_root and scheduler == "cbq":
        flags = [flag for flag in _FLAGS[scheduler] if flag in options.flags - {"default"}]
        shown = f"cbq( {' '.join([*flags, 'wrr', 'root', *options.flags & {'default'}])} )"
    words = [f"queue {' ' * depth}{node.name} on {on}"]
    words += [*_show_sizes(options, bandwidth=scheduler != "priq", priority=True), *filter(None, [shown])]
    children = ", ".join(child.name for child in node.children)
    return " ".join(words) + " " + (children and f"{{{children}}}")
