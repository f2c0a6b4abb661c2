"""What `queue` and `altq` define, and which interface gets which tree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.frozen import frozen
from p4pf.compiler.network import Interface, Network

DEFAULT_QLIMIT = 50


@frozen()
class Curve:
    """Bits per second: `first` for `milliseconds` after a pause, and then `rate`."""

    rate: int
    first: int = 0
    milliseconds: int = 0


@frozen()
class Queue:
    """One queue of one tree. A tree's queues stand together, each parent before its children."""

    name: str
    text: str
    """As `-s queue` prints it."""
    position: Position = field(compare=False)
    on: str = ""
    """The interface or group of its tree."""
    parent: str | None = None
    scheduler: str | None = None
    """ALTQ's, or None for a modern queue."""
    share: Curve | None = None
    floor: Curve | None = None
    ceiling: Curve | None = None
    priority: int = 0
    """0 under a scheduler that has no use for it."""
    default: bool = False
    qlimit: int = DEFAULT_QLIMIT
    manager: str | None = None
    """"flows", "codel" or "red". Without one, a full queue drops what comes."""
    flows: int = 0
    quantum: int = 0
    ecn: bool = False
    target: int = 0
    interval: int = 0
    """CoDel's, in milliseconds. Like `quantum`, 0 for the default."""


Tree = tuple[Queue, ...]


def trees(queues: Iterable[Queue]) -> dict[str, Tree]:
    """By the name after `on`."""
    found: dict[str, list[Queue]] = {}
    for queue in queues:
        found.setdefault(queue.on, []).append(queue)
    return {name: tuple(tree) for name, tree in found.items()}


def links_of(name: str, network: Network) -> list[Interface]:
    """Those that `on name` shapes. As in a rule, a bridge stands for its members."""
    meant = (link for each in network.members(name) for link in network.bridges.get(each.id, (each,)))
    return [link for link in meant if link.port is not None]


def placed(queues: Iterable[Queue], network: Network) -> dict[Interface, Tree]:
    """Each link's tree. Its own beats its bridge's, that beats a group's, and else the first one counts."""

    def distance(name: str) -> int:
        named = network.interface(name)
        return 2 if named is None else named.members is not None

    found: dict[Interface, Tree] = {}
    for name, tree in sorted(trees(queues).items(), key=lambda item: distance(item[0])):
        for link in links_of(name, network):
            found.setdefault(link, tree)
    return found


def takers(tree: Tree) -> set[str]:
    """The queues that hold packets: the leaves, or under CBQ all."""
    names = {queue.name for queue in tree}
    return names if tree[0].scheduler == "cbq" else names - {queue.parent for queue in tree}


def misdirected(
    queues: Sequence[Queue], named: Iterable[tuple[Position, str]]
) -> Iterator[tuple[Position, str]]:
    """Warnings for the queues that rules name in vain. pf takes these rules too."""
    known = {queue.name for queue in queues}
    usable = {name for tree in trees(queues).values() for name in takers(tree)}
    for position, name in named:
        if not queues:
            yield position, "no queue is defined, so these packets are not shaped"
        elif name not in usable:
            fault = "has children" if name in known else "is not defined"
            yield position, f"queue `{name}` {fault}, so these packets take the default queue"
