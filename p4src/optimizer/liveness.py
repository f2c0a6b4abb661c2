"""Which bits of each variable may still matter at each point."""

from p4pf.p4src.optimizer.bits import Bits, reads, union
from p4pf.p4src.optimizer.expressions import ALL
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, Node, Statement, reachable
from p4pf.p4src.optimizer.program import Program


class Liveness:
    def __init__(self, program: Program) -> None:
        self.before: dict[Node | None, Bits] = {None: {}}
        self.before[None] = _of_variables(self._control(program.egress), *map(reads, program.cloned))
        self.after_parser = _of_variables(self._control(program.ingress), *map(reads, program.checksummed))
        states = list(program.states.values())
        self.before |= dict.fromkeys(states, self.after_parser)
        earlier = None
        while earlier != (earlier := [self.before[each] for each in states]):
            for state in reversed(states):
                self.before[state] = before(state.statements, self.after(state), self.after_parser)

    def after(self, node: Node) -> Bits:
        return union([*(self.before[each] for each in node.exits), _of_variables(*map(reads, node.inputs))])

    def _control(self, entry: Node) -> Bits:
        for node in reversed(reachable(entry)):
            self.before[node] = before(node.statements, self.after(node), {})
        return self.before[entry]


def before(statements: list[Statement], after: Bits, always: Bits) -> Bits:
    """An error may end the parser anywhere. So there, what ingress reads is live `always`."""
    live = dict(after)
    for statement in reversed(statements):
        wanted = ALL
        if (target := statement.target) and target.op == "variable":
            wanted = live.pop(target, 0) | always.get(target, 0)
        if wanted or statement.op not in ASSIGNMENTS:
            for each, mask in _of_variables(statement.reads(wanted)).items():
                live[each] = live.get(each, 0) | mask
    return union([live, always]) if always else live


def _of_variables(*parts: Bits) -> Bits:
    return {each: mask for each, mask in union(parts).items() if mask and each.op == "variable"}
