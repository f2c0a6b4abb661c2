"""Cuts a graph of nodes into C functions, each of which returns the place of the next node outside it."""

from collections.abc import Callable, Iterable

from p4pf.engine.translate.layout import Layout, identifier
from p4pf.engine.translate.scope import Scope

Successors = Callable[[str], Iterable[str | None]]
_INLINED = 200  # weight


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
        self._names = in_order(start, successors)
        self._places = {name: place for place, name in enumerate(self._names)}
        self._place = 0
        self._targets = {0} | {
            self._places[target]
            for place, source in enumerate(self._names)
            for target in successors(source)
            if target is not None and self._places[target] <= place
        }
        self._ahead: set[int] = set()  # what this part jumps to
        self.end = len(self._names)

    def goto(self, node: str | None) -> str:
        place = self.end if node is None else self._places[node]
        if not self._place < place < self.end:
            return f"return {place};"
        self._ahead.add(place)
        return f"goto {self._label(place)};"

    def translate(
        self, name: str, weight: int, write: Callable[[Scope, str], None], guarded: bool = False
    ) -> str:
        """The function `name` takes a place, and runs each part from there on at most once.

        If it is `guarded`, the first node is a part by itself, so a packet that ends there costs no call.
        """
        whole, functions, first = Scope(self._layout), [], 0
        while first < self.end:
            scope, self._ahead = Scope(self._layout), set()
            for place in range(first, self.end):
                self._place = place
                scope.block.label(self._label(self._place))
                write(scope, self._names[self._place])
                if scope.block.weight >= weight or (guarded and not place):
                    break
            stop, function = self._place + 1, f"{name}_from_{first}"
            entries = sorted(self._targets.intersection(range(first, stop)))
            cases = "".join(f"case {place}: goto {self._label(place)}; " for place in entries)
            scope.block.prepend(f"switch (next) {{ {cases}default: return next; }}")
            for place in sorted(place for place in self._ahead if place >= stop):
                scope.block.line(f"{self._label(place)}: return {place};")
                self._targets.add(place)
            is_small = scope.block.weight < _INLINED
            functions.append((scope.step if is_small else scope.routine)(function, ", u64 next"))
            whole.block.line(f"if (next < {stop}) next = {function}(c, p, r, next);")
            first = stop
        whole.block.line("return next;")
        return "".join(functions) + whole.step(name, ", u64 next")

    def _label(self, place: int) -> str:
        return f"node{place}_{identifier(self._names[place])}"
