"""Classic `altq` and `queue` definitions. Nothing is shaped; they are checked and listed as pfctl does."""

from dataclasses import dataclass, field
from typing import NamedTuple

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.rules import Queue
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.lexer import Problem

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


@dataclass
class _Node:
    name: str
    parent: "_Node | None"
    bandwidth: int
    options: _Options
    curves: dict[str, _Curve] = field(default_factory=dict)


@dataclass
class _Link:
    """The queues of one interface."""

    scheduler: str
    root: _Node
    position: Position
    nodes: dict[str, _Node] = field(default_factory=dict)
    announced: dict[str, _Node] = field(default_factory=dict)
    """The parent of each queue that has been named as a child."""


@dataclass
class Altq:
    links: dict[str, _Link] = field(default_factory=dict)
    queues: list[Queue] = field(default_factory=list)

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
        bandwidth = options.bandwidth.of(_LINK_SPEED)
        for interface in interfaces:
            src.context.spend("queues", 1 + len(children), position)
            size = _bucket_size(src, interface.name, options, bandwidth)
            root = _Node(f"root_{interface.name}", None, bandwidth, options)
            root.curves["linkshare"] = _Curve(0, 0, bandwidth)
            self.links[interface.name] = _Link(scheduler, root, position, {}, dict.fromkeys(children, root))
            words = [f"altq on {interface.name}", _show_scheduler(scheduler, root) or scheduler]
            words += _show_sizes(options, bandwidth=True, priority=False)
            words += [f"tbrsize {size}", *([f"queue {{ {' '.join(children)} }}"] if children else [])]
            self._list(src, interface.name, " ".join(words))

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
            node = _node(name, link, options)
            if fault := _fault(node, link, children):
                raise src.rule_error(fault, None)
            link.nodes[name] = node
            link.announced |= dict.fromkeys(children, node)
            if wanted or number == 0:
                self._list(src, name, _show_queue(node, link, interface if wanted else None, children))

    def finish(self) -> list[Queue]:
        for interface, link in self.links.items():
            nodes = [*link.nodes.values(), *([link.root] if link.scheduler == "cbq" else [])]
            defaults = [node for node in nodes if "default" in node.options.flags]
            if len(defaults) != 1 and link.scheduler != "codelq":
                raise Problem(link.position, f"`{interface}` needs exactly one default queue")
            if link.scheduler == "hfsc" and any(node.parent is defaults[0] for node in link.nodes.values()):
                raise Problem(link.position, f"the default queue `{defaults[0].name}` cannot have children")
        return self.queues

    def _list(self, src: Cursor, name: str, text: str) -> None:
        src.context.echo(text)
        self.queues.append(Queue(name, text, src.position(0, src.index - 1)))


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
    elif (scheduler, src.word) in (("fairq", "buckets"), ("codelq", "target"), ("codelq", "interval")):
        src.number(src.advance())
    elif scheduler == "fairq" and src.accept("hogs"):
        _bandwidth(src)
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
    if network and not (interface or network.per_link) and (not size or options.scheduler == "cbq"):
        raise src.rule_error(f"`{name}` is not an interface in net.toml")
    if interface and interface.port is None and not options.bandwidth.bits:
        raise src.rule_error(f"`{name}` has no link speed, so its bandwidth must be given in bits")
    packets = 1 if bandwidth <= 10**6 else 4 if bandwidth <= 10**7 else 8 if bandwidth <= 2 * 10**8 else 24
    return size or min(packets * (interface.mtu if interface else 1500), 65535)


def _node(name: str, link: _Link, options: _Options) -> _Node:
    parent = link.announced[name]
    whole = parent.bandwidth
    node = _Node(name, parent, options.bandwidth.of(whole), options)
    for kind, (first, time, then) in options.curves.items():
        node.curves[kind] = _Curve(first.of(whole), time, then.of(whole))
    share = node.curves.get("linkshare", _Curve(0, 0, 0))
    node.curves["linkshare"] = share._replace(then=share.then or node.bandwidth)
    return node


def _fault(node: _Node, link: _Link, children: list[str]) -> str | None:
    options, priority = node.options, node.options.numbers.get("priority", 1)
    if options.scheduler not in (None, link.scheduler):
        return f"the interface uses {link.scheduler}, and can have only one scheduler"
    if node.name in link.nodes:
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
