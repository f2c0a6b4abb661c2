"""Ingress and egress: a label for each table and condition."""

import graphlib

from p4pf.engine.errors import invalid
from p4pf.engine.translate import values
from p4pf.engine.translate.layout import ENTRY_HEAD, Action, Json, Layout, Table, identifier
from p4pf.engine.translate.scope import Scope

# Nodes in one C function. The compiler's time grows with the square of a function's size.
_PART = 200


class Control:
    def __init__(self, layout: Layout, name: str) -> None:
        self._name = name
        self._source = {pipeline["name"]: pipeline for pipeline in layout.program["pipelines"]}[name]
        self._layout = layout
        kinds = ("tables", "conditionals", "action_calls")
        self._nodes = {node["name"]: node for kind in kinds for node in self._source.get(kind, [])}
        self._places = {name: place for place, name in enumerate(self._in_order())}
        self._part = range(0)

    def translate(self) -> str:
        """Each part is a function that starts at a node, and returns the place of the next one outside it."""
        whole, names, functions = Scope(self._layout), list(self._places), []
        entries = {self._source["init_table"]}
        whole.block.line(f"u32 next = {self._places.get(self._source['init_table'], len(names))};")
        for first in range(0, len(names), _PART):
            self._part = range(first, min(first + _PART, len(names)))
            self._scope = Scope(self._layout)
            self._block = self._scope.block
            own = names[first : first + _PART]
            with self._block.nested("switch (next)"):
                for name in filter(entries.__contains__, own):
                    self._block.line(f"case {self._places[name]}: {self._goto(name)}")
            for name in own:
                self._node(name)
                entries.update(_successors(self._nodes[name]))
            function = f"{self._name}_from_{first}"
            functions.append(self._scope.function(function, ", u32 next", "__attribute__((noinline)) u32"))
            whole.block.line(f"if (next < {self._part.stop}) next = {function}(c, p, r, next);")
        whole.block.line("(void)next;")
        return "".join(functions) + whole.function(self._name)

    def _in_order(self) -> list[str]:
        """Those that packets can reach. Each comes before its successors, and each branch stays together."""
        try:
            graphlib.TopologicalSorter({name: _successors(n) for name, n in self._nodes.items()}).prepare()
        except graphlib.CycleError:
            raise invalid(f"{self._name} has a loop") from None
        done: dict[str, None] = {}
        stack = [(self._source["init_table"], False)]
        while stack:
            name, finished = stack.pop()
            if finished:
                done[name] = None
            elif name is not None and name not in done:
                stack += [(name, True), *((each, False) for each in _successors(self._nodes[name]))]
        return list(reversed(done))

    def _node(self, name: str) -> None:
        node = self._nodes[name]
        self._block.label(self._label(name))
        with self._block.nested():
            if "expression" in node:
                self._block.line(f"if ({self._scope.truth(node['expression'])})")
                self._block.line(f"    {self._goto(node['true_next'])}")
                self._block.line(self._goto(node["false_next"]))
            elif "action_id" in node:
                self._call(self._layout.actions[node["action_id"]], "NULL")
                self._block.line(self._goto(node["next_node"]))
            else:
                self._apply(self._layout.tables[name])

    def _label(self, node: str) -> str:
        return f"node{self._places[node]}_{identifier(node)}"

    def _goto(self, node: str | None) -> str:
        if node is not None and self._places[node] in self._part:
            return f"goto {self._label(node)};"
        return f"return {len(self._places) if node is None else self._places[node]};"

    def _apply(self, table: Table) -> None:
        default = table.source.get("default_entry", {})
        if not table.key and default.get("action_const") and not default.get("action_data"):
            # This is how p4c writes a plain statement: there is nothing to look up.
            self._run(table, default["action_id"], "NULL", "0")
            return
        self._block.line(f"struct table *table = OBJECT({table.slot});")
        self._block.line(f"const u32 hit = {self._lookup(table)};")
        stride = ENTRY_HEAD + table.identity_limbs + table.data_limbs
        self._block.line(f"u64 *entry = table->entries + (u64)hit * {stride};")
        if table.source.get("with_counters"):
            self._block.line("if (hit) count_packet(entry + ENTRY_PACKETS, c->segments, c->wire_length);")
        with self._block.nested("switch (entry[ENTRY_ACTION])"):
            for action_id in table.actions:
                with self._block.nested(f"case {table.code_of(action_id)}:"):
                    self._run(table, action_id, f"entry + {ENTRY_HEAD + table.identity_limbs}", "hit")
        self._block.line(
            self._goto(table.source["next_tables"].get("__MISS__", table.source["base_default_next"]))
        )

    def _lookup(self, table: Table) -> str:
        if not table.key:
            return "0"
        parts = []
        for field in table.key:
            value = self._scope.value({"type": "field", "value": field.target})
            parts.append(
                values.shifted(values.bitwise("&", value, values.constant(field.mask)), field.position)
            )
        key = self._block.limbs(values.union(parts), table.key_limbs)
        return f"lookup_{table.lookup.name.lower()}(table, {key}, {table.key_limbs})"

    def _call(self, action: Action, data: str) -> None:
        if action.params and data == "NULL":
            raise invalid(f"{action.name} is called without its parameters")
        self._block.line(f"{action.function}(c, p, r, {data});")
        if action.exits:
            self._block.line(f"if (p->pass.exited) {self._goto(None)}")

    def _run(self, table: Table, action_id: int, data: str, hit: str) -> None:
        action, following = table.actions[action_id], table.source["next_tables"]
        self._call(action, data)
        if "__HIT__" in following or "__MISS__" in following:
            self._block.line(f"if ({hit}) {self._goto(following.get('__HIT__'))}")
            self._block.line(self._goto(following.get("__MISS__")))
        else:
            self._block.line(self._goto(following[action.name]))


def _successors(node: Json) -> list[str | None]:
    if "expression" in node:
        return [node["true_next"], node["false_next"]]
    if "action_id" in node:
        return [node["next_node"]]
    return [*node["next_tables"].values(), node["base_default_next"]]
