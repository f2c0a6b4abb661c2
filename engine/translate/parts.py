"""Cuts a graph of nodes into C functions, each of which returns the place of the next node outside it."""

from collections.abc import Callable, Iterable, Sequence

from p4pf.engine.translate.layout import Layout, identifier
from p4pf.engine.translate.scope import Scope

Successors = Callable[[str], Iterable[str | None]]
_SKIPPED_AT_ONCE = 8


def in_order(start: str | None, successors: Successors) -> list[str]:
    """The nodes that can be reached. Each branch stays together, and only a loop leads backwards."""
    seen: set[str] = set()
    done: list[str] = []
    stack = [(start, False)]
    while stack:
        name, finished = stack.pop()
        if name is not None and finished:
            done.append(name)
        elif name is not None and name not in seen:
            seen.add(name)
            stack += [(name, True), *((each, False) for each in successors(name))]
    return done[::-1]


class Parts:
    """No function has a loop: a jump backwards returns too. The place after the last node is the end."""

    def __init__(self, layout: Layout, start: str | None, successors: Successors) -> None:
        self._layout = layout
        self._successors = successors
        self._names = in_order(start, successors)
        self._places = {name: place for place, name in enumerate(self._names)}
        self._ahead = range(0)
        self.end = len(self._names)

    def goto(self, node: str | None) -> str:
        if node is not None and self._places[node] in self._ahead:
            return f"goto {self._label(node)};"
        return f"return {self.end if node is None else self._places[node]};"

    def translate(self, name: str, size: int, write: Callable[[Scope, str], None]) -> str:
        """The function `name` takes a place, and runs each part from there on at most once."""
        entries = {0} | {
            self._places[target]
            for place, source in enumerate(self._names)
            for target in self._successors(source)
            if target is not None and not place < self._places[target] < (place // size + 1) * size
        }
        parts = [range(first, min(first + size, self.end)) for first in range(0, self.end, size)]
        functions = []
        for part in parts:
            scope = Scope(self._layout)
            self._ahead = part
            with scope.block.nested("switch (next)"):
                for place in filter(entries.__contains__, part):
                    scope.block.line(f"case {place}: {self.goto(self._names[place])}")
                scope.block.line("default: return next;")
            for place in part:
                self._ahead = range(place + 1, part.stop)
                scope.block.label(self._label(self._names[place]))
                write(scope, self._names[place])
            functions.append(scope.routine(f"{name}_from_{part.start}", ", u64 next"))
        return "".join(functions) + self._dispatcher(name, parts)

    def _dispatcher(self, name: str, parts: Sequence[range]) -> str:
        scope = Scope(self._layout)
        for first in range(0, len(parts), _SKIPPED_AT_ONCE):
            group = parts[first : first + _SKIPPED_AT_ONCE]
            with scope.block.nested(f"if (next < {group[-1].stop})"):
                for part in group:
                    scope.block.line(
                        f"if (next < {part.stop}) next = {name}_from_{part.start}(c, p, r, next);"
                    )
        scope.block.line("return next;")
        return scope.routine(name, ", u64 next")

    def _label(self, node: str) -> str:
        return f"node{self._places[node]}_{identifier(node)}"
