"""Which bits of each variable may still matter at each point."""

from collections import defaultdict
from collections.abc import Iterable

from p4pf.p4src.optimizer.bits import Bits, reads, union
from p4pf.p4src.optimizer.expressions import Expr
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, Node, Statement, reachable
from p4pf.p4src.optimizer.program import Program


class Liveness:
    def __init__(self, program: Program) -> None:
        self.before: dict[Node | None, Bits] = {None: {}}
        self.before[None] = union([self._control(program.egress), _whole(program.cloned)])
        self.after_parser = union([self._control(program.ingress), _whole(program.checksummed)])
        self.parser_bodies: list[tuple[list[Statement], Bits]] = []  # each with what is live after it
        self.at_start = self._parser(program)

    def after(self, node: Node) -> Bits:
        return _add(union(self.before[each] for each in node.exits), union(map(reads, node.inputs)))

    def _control(self, entry: Node) -> Bits:
        for node in reversed(reachable(entry)):
            self.before[node] = before(node.statements, self.after(node))
        return self.before[entry]

    def _parser(self, program: Program) -> Bits:
        """An error may end the parser anywhere, so what ingress reads is live throughout."""
        live: dict[str | None, Bits] = defaultdict(dict)
        while True:
            earlier, self.parser_bodies = dict(live), []
            for name, (state, statements) in reversed(program.states.items()):
                following = (live[each["next_state"]] for each in state["transitions"])
                after = union(
                    [self.after_parser, _whole(program.named_in(state["transition_key"])), *following]
                )
                self.parser_bodies.append((statements, after))
                live[name] = union([before(statements, after), self.after_parser])
            if live == earlier:
                return live[program.first_state]


def _whole(fields: Iterable[Expr]) -> Bits:
    return {each: each.mask for each in fields}


def before(statements: list[Statement], after: Bits) -> Bits:
    live = dict(after)
    for statement in reversed(statements):
        wanted = -1
        if (target := statement.target) and target.op == "variable":
            wanted = live.pop(target, 0)
        if wanted or statement.op not in ASSIGNMENTS:
            _add(live, statement.reads(wanted))
    return live


def _add(live: dict[Expr, int], read: Bits) -> dict[Expr, int]:
    for each, mask in read.items():
        if mask and each.op == "variable":
            live[each] = live.get(each, 0) | mask
    return live
