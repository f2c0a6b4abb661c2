"""Which variables may still be read at each point. The variables are all metadata but the standard one."""

from __future__ import annotations

from collections import defaultdict

from p4pf.p4src.optimizer.expressions import Expr
from p4pf.p4src.optimizer.graph import Block, Branch, Control, Lookup, Node, Program, Statement, has_jumps


class Liveness:
    def __init__(self, program: Program) -> None:
        self.before: dict[Node | None, set[Expr]] = {None: set()}
        self.after_ingress = self._control(program.egress) | program.cloned
        self.before[None] = self.after_ingress
        self.after_parser = self._control(program.ingress) | program.checksummed
        self.parser_bodies: list[tuple[list[Statement], set[Expr]]] = []  # each with what is live after it
        self.at_start = self._parser(program)

    def after(self, node: Node) -> set[Expr]:
        return set[Expr]().union(*(self.before[each] for each in node.exits))

    def _control(self, control: Control) -> set[Expr]:
        for node in reversed(control.nodes()):
            if isinstance(node, Block):
                self.before[node] = _before(node.statements, self.after(node))
            elif isinstance(node, Branch):
                self.before[node] = self.after(node) | set(node.condition.fields())
            elif isinstance(node, Lookup):
                self.before[node] = node.key.union(
                    *(self._lookup_action(node, index) for index in range(len(node.actions)))
                )
        return self.before[control.entry]

    def _lookup_action(self, node: Lookup, index: int) -> set[Expr]:
        exits = dict(zip(node.source["next_tables"], node.exits, strict=False))
        name = node.source["actions"][index]
        following = [exits[name]] if name in exits else [exits["__HIT__"], exits["__MISS__"]]
        after = set[Expr]().union(*(self.before[each] for each in following))
        # Without a default action, a miss runs nothing.
        missed = set() if node.source.get("default_entry") else after | self.before[node.exits[-1]]
        return _before(node.actions[index], after) | missed

    def _parser(self, program: Program) -> set[Expr]:
        """An error may end the parser anywhere, so what ingress reads is live throughout."""
        before: dict[str | None, set[Expr]] = defaultdict(set)
        while True:
            earlier, self.parser_bodies = dict(before), []
            for name, (state, statements) in program.states.items():
                following = (before[each["next_state"]] for each in state["transitions"])
                after = self.after_parser.union(program.named_in(state["transition_key"]), *following)
                self.parser_bodies.append((statements, after))
                before[name] = _before(statements, after) | self.after_parser
            if before == earlier:
                return before[program.first_state]


def _before(statements: list[Statement], after: set[Expr]) -> set[Expr]:
    live, certain = set(after), not has_jumps(statements)
    for statement in reversed(statements):
        if certain and statement.target:
            live.discard(statement.target)
        live.update(statement.reads())
    return live
