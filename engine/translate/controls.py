"""Ingress and egress: a label for each table and condition."""

import graphlib

from p4pf.engine.errors import invalid
from p4pf.engine.translate import primitives, values
from p4pf.engine.translate.layout import ENTRY_HEAD, REPORT, Action, Json, Layout, Table
from p4pf.engine.translate.parts import Parts
from p4pf.engine.translate.refusals import at, place_of
from p4pf.engine.translate.scope import Scope


class Control:
    def __init__(self, layout: Layout, name: str) -> None:
        self._name = name
        source = {pipeline["name"]: pipeline for pipeline in layout.program["pipelines"]}[name]
        self._layout = layout
        kinds = ("tables", "conditionals", "action_calls")
        self._nodes = {node["name"]: node for kind in kinds for node in source.get(kind, [])}
        graph = {name: _successors(node) for name, node in self._nodes.items()}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError:
            raise invalid(f"{name} has a loop") from None
        self._parts = Parts(layout, source["init_table"], graph.__getitem__)
        self._goto = self._parts.goto
        first = self._nodes.get(source["init_table"], {})
        self._is_guarded = "expression" in first and None in _successors(first)

    def translate(self, part_weight: int) -> str:
        return self._parts.translate(self._name, part_weight, self._node, self._is_guarded)

    def _node(self, scope: Scope, name: str) -> None:
        self._scope, self._block = scope, scope.block
        node = self._nodes[name]
        with at(place_of(node)), self._block.nested():
            if "expression" in node:
                self._block.line(f"if ({self._scope.truth(node['expression'])})")
                self._block.line(f"    {self._goto(node['true_next'])}")
                self._block.line(self._goto(node["false_next"]))
            elif "action_id" in node:
                self._call(self._layout.actions[node["action_id"]], "NULL")
                self._block.line(self._goto(node["next_node"]))
            else:
                self._apply(self._layout.tables[name])

    def _apply(self, table: Table) -> None:
        default = table.source.get("default_entry", {})
        port = table.source.get(REPORT)
        if not (table.key or port or default.get("action_data")) and default.get("action_const"):
            # This is how p4c writes a plain statement: there is nothing to look up.
            self._run(table, default["action_id"], "NULL", "0")
            return
        key = self._key(table) if table.key else "NULL"
        found = f"find_{table.slot}({key})" if table.key else "NULL"
        self._block.line(f"u64 *hit = {found}, *entry = hit ? hit : DEFAULT_ENTRY({table.slot});")
        if port:
            identity = f"entry + ENTRY_IDENTITY, {table.identity_limbs}"
            limbs = table.key_limbs if table.key else 0
            self._block.line(f"report(c, {int(port)}, hit != NULL, {key}, {limbs}, {identity});")
        if table.source.get("with_counters"):
            self._block.line("if (hit) count_packet(entry + ENTRY_PACKETS, c);")
        with self._block.nested("switch ((u32)entry[ENTRY_ACTION])"):
            for action_id in table.actions:
                with self._block.nested(f"case {table.code_of(action_id)}:"):
                    self._run(table, action_id, f"entry + {ENTRY_HEAD + table.identity_limbs}", "hit")
        self._block.line(
            self._goto(table.source["next_tables"].get("__MISS__", table.source["base_default_next"]))
        )

    def _key(self, table: Table) -> str:
        parts = []
        for field in table.key:
            value = self._scope.value({"type": "field", "value": field.target})
            parts.append(
                values.shifted(values.bitwise("&", value, values.constant(field.mask)), field.position)
            )
        return self._block.limbs(values.union(parts), table.key_limbs)

    def _call(self, action: Action, data: str) -> None:
        if action.params and data == "NULL":
            raise invalid(f"{action.name} is called without its parameters")
        self._block.line(f"{action.function}(c, p, r, {data});")
        self._block.weight += primitives.weight(self._layout, action)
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
