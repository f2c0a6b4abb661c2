"""Ingress and egress: a label for each table and condition."""

import graphlib

from p4pf.engine.errors import invalid
from p4pf.engine.translate import values
from p4pf.engine.translate.layout import ENTRY_HEAD, Action, Json, Layout, Table, identifier
from p4pf.engine.translate.scope import Scope


class Control:
    def __init__(self, layout: Layout, name: str) -> None:
        self._name = name
        self._source = {pipeline["name"]: pipeline for pipeline in layout.program["pipelines"]}[name]
        self._layout = layout
        self._scope = Scope(layout)
        self._block = self._scope.block
        kinds = ("tables", "conditionals", "action_calls")
        self._nodes = {node["name"]: node for kind in kinds for node in self._source.get(kind, [])}
        self._labels = {name: f"node{n}_{identifier(name)}" for n, name in enumerate(self._nodes)}

    def translate(self) -> str:
        self._refuse_cycles()
        self._block.line(self._goto(self._source["init_table"]))
        for name, node in self._nodes.items():
            self._block.label(self._labels[name])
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
        return self._scope.function(self._name)

    def _refuse_cycles(self) -> None:
        try:
            graphlib.TopologicalSorter({name: _successors(n) for name, n in self._nodes.items()}).prepare()
        except graphlib.CycleError:
            raise invalid(f"{self._name} has a loop") from None

    def _goto(self, node: str | None) -> str:
        return "return;" if node is None else f"goto {self._labels[node]};"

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
            self._block.line("if (hit) count_packet(entry + ENTRY_PACKETS, c->length);")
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
            self._block.line("if (p->pass.exited) return;")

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
