"""Modern `queue` definitions, checked and listed as pfctl does."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.queues import DEFAULT_QLIMIT, Curve, Queue
from p4pf.compiler.rules import Rule
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.lexer import END, LimitReached, Problem

_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: 1000**power
    for power, prefix in enumerate("KMG", 1)
    for suffix in ("", "b", "B", "bit", "Bit")
}
_NUMBERS = {"flows": (1, 32767), "quantum": (1, 65535), "qlimit": (0, 65535)}
_OPTIONS = ("parent", "flows", "quantum", "bandwidth", "default", "qlimit")
_FLOW_QLIMIT = 1024  # OpenBSD's, for a root that has only `flows`


@dataclass
class _Spec:
    name: str
    interface: str | None
    options: dict[str, Any]
    """By keyword. `bandwidth` has its curves by theirs: "" for its own, "min" and "max"."""
    position: Position

    def __str__(self) -> str:
        words = ["queue", self.name] + ([] if "parent" in self.options else [f"on {self.interface}"])
        for name in _OPTIONS:
            if name in self.options and (name != "quantum" or "flows" in self.options):
                value = self.options[name]
                words += [name, _show_curves(value) if name == "bandwidth" else str(value)]
        return " ".join(filter(None, words))

    def queue(self, on: str) -> Queue:
        options = self.options
        curves = {name: each for name, each in options.get("bandwidth", {}).items() if each.rate}
        is_plain = "bandwidth" not in options
        return Queue(
            self.name,
            str(self),
            self.position,
            on,
            options.get("parent"),
            share=curves.get(""),
            floor=curves.get("min"),
            ceiling=curves.get("max"),
            default=is_plain or "default" in options,
            qlimit=options.get("qlimit", _FLOW_QLIMIT if is_plain else DEFAULT_QLIMIT),
            manager="flows" if "flows" in options else None,
            flows=options.get("flows", 0),
            quantum=options.get("quantum", 0),
        )


@dataclass
class Queues:
    roots: list[_Spec] = field(default_factory=list)
    children: dict[str, list[_Spec]] = field(default_factory=dict)
    """By the parent's name."""

    def statement(self, src: Cursor) -> None:
        src.advance()
        name = src.name("a queue name", 63)
        interfaces = [each.name for each in values.plain_interfaces(src, "a queue")]
        options = _options(src)
        context, position = src.context, src.position(0, src.index - 1)
        network = context.hosts.network
        if context.scope.path:
            raise src.rule_error("queues cannot be defined in an anchor")
        if "parent" not in options and not interfaces:
            raise src.rule_error("a queue needs a parent or, as a root, an interface")
        if "bandwidth" not in options and "flows" not in options:
            raise src.rule_error("a queue needs `bandwidth` or `flows`")
        context.spend("queues", len(interfaces) or 1, position)
        for interface in interfaces or (None,):
            if interface and network and not (network.knows(interface) or network.per_link):
                raise src.rule_error(f"`{interface}` is not an interface in net.toml")
            spec = _Spec(name, interface, options, position)
            if "parent" in options:
                self.children.setdefault(options["parent"], []).append(spec)
            elif any(root.interface == interface for root in self.roots):
                raise src.rule_error(f"`{interface}` already has a root queue")
            else:
                self.roots.append(spec)
        if context.queue_names is not None:
            context.queue_names.add(name)

    def finish(self, rules: Iterator[Rule]) -> list[Queue]:
        """Check the trees, and return their queues, each parent before its children."""
        placed: list[_Spec] = []
        queues: list[Queue] = []
        for root in self.roots:
            start = len(placed)
            self._place(root, root.interface, placed, 0)
            queues += _checked([spec.queue(root.interface or "") for spec in placed[start:]])
        reached = {spec.options.get("parent") for spec in placed}
        for parent, specs in self.children.items():
            if parent not in reached:
                raise Problem(specs[0].position, f"the parent `{parent}` is not a queue on this interface")
        parents = {root.name for root in self.roots if root.name in reached}
        for rule in rules:
            for name in parents.intersection(rule.queues):
                raise Problem(rule.position, f"queue `{name}` has children, so it cannot take packets")
        return queues

    def _place(self, spec: _Spec, interface: str | None, placed: list[_Spec], depth: int) -> None:
        if depth > limits.LIST_DEPTH or len(placed) > limits.QUEUES * 10:
            raise LimitReached(spec.position, f"queue `{spec.name}` nests too deep, or is its own ancestor")
        placed.append(spec)
        children: dict[str, _Spec] = {}
        for child in self.children.get(spec.name, ()):
            if child.interface not in (None, interface):
                continue
            rival = children.get(child.name)
            if rival and rival.interface == child.interface:
                raise Problem(child.position, f"queue `{child.name}` is defined twice")
            # A definition for this interface beats one for all.
            if rival is None or child.interface:
                children[child.name] = child
        for option in ("default", "flows"):
            if children and option in spec.options:
                raise Problem(
                    spec.position, f"queue `{spec.name}` has `{option}`, so it cannot have children"
                )
        for child in children.values():
            if not child.queue("").share:
                raise Problem(child.position, f"queue `{child.name}` needs a bandwidth, as it has a parent")
            self._place(child, interface, placed, depth + 1)


def _checked(tree: list[Queue]) -> list[Queue]:
    defaults = [queue for queue in tree if queue.default]
    if not defaults:
        raise Problem(tree[0].position, f"no queue under `{tree[0].name}` is the default")
    if len(defaults) > 1:
        raise Problem(defaults[1].position, f"`{defaults[0].name}` is the default queue already")
    seen: set[str] = set()
    for queue in tree:
        if queue.name in seen:
            raise Problem(queue.position, f"queue `{queue.name}` is defined twice on `{queue.on}`")
        seen.add(queue.name)
    return tree


def _options(src: Cursor) -> dict[str, Any]:
    options: dict[str, Any] = {}
    while src.word != END:
        if src.word not in _OPTIONS:
            raise src.unexpected("a queue option", _OPTIONS)
        word = src.advance()
        if word in options:
            raise src.error(f"`{word}` is given twice")
        if word in _NUMBERS:
            low, high = _NUMBERS[word]
            options[word] = src.number(word, high, low)
        elif word == "bandwidth":
            options[word] = _curves(src)
        else:
            options[word] = src.name("a queue name", 63) if word == "parent" else ""
    return {name: value for name, value in options.items() if (name, value) != ("qlimit", 0)}


def _curves(src: Cursor) -> dict[str, Curve]:
    curves = {"": _curve(src)}
    while src.accept(",") or src.word in ("min", "max"):
        bound = src.choose([name for name in ("min", "max") if name not in curves], "a bound")
        curves[bound] = _curve(src)
    return curves


def _curve(src: Cursor) -> Curve:
    steady = _bandwidth(src)
    if not src.accept("burst"):
        return Curve(steady)
    burst = _bandwidth(src)
    src.expect("for")
    duration, unit = values.quantity(src.value("a time")) or (0, "")
    if unit != "ms":
        raise src.error("a burst's time is in milliseconds, as in 100ms")
    return Curve(steady, burst, int(duration)) if int(duration) else Curve(steady)


def _bandwidth(src: Cursor) -> int:
    amount, unit = values.quantity(src.value("a bandwidth")) or (0, "?")
    if unit not in _UNITS:
        raise src.error("a bandwidth is a number of bits per second, with K, M or G")
    return int(amount * _UNITS[unit])


def _show_curves(curves: dict[str, Curve]) -> str:
    shown = []
    for name in ("", "min", "max"):
        if curve := curves.get(name):
            burst = f" burst {_show_rate(curve.first)} for {curve.milliseconds}ms"
            shown.append(f"{name} {_show_rate(curve.rate)}{burst if curve.milliseconds else ''}".lstrip())
    return ", ".join(shown)


def _show_rate(rate: int) -> str:
    power = 0
    while rate and rate % 1000 == 0 and power < 3:
        rate, power = rate // 1000, power + 1
    return f"{rate}{' KMG'[power]}"
