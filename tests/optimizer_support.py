"""Builds BMv2's JSON by hand, and interprets it as BMv2 does."""

import operator
import random

MEANING = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor, "~": operator.invert},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt},
    **{"<=": operator.le, ">=": operator.ge, "and": operator.and_, "or": operator.or_},
    **{"not": operator.not_, "b2d": int, "d2b": bool},
}


def ones(width):
    return (1 << width) - 1


def operand(value):
    return {"type": "hexstr", "value": hex(value)} if isinstance(value, int) else value


def field(*name):
    return {"type": "field", "value": list(name)}


def op(name, *args):
    sides = dict(zip(("right", "left", "cond"), map(operand, reversed(args)), strict=False))
    return {"type": "expression", "value": {"op": name, "left": None, **sides}}


def primitive(name, *parameters):
    return {"op": name, "parameters": list(map(operand, parameters))}


class Machine:
    def __init__(self, fields, tree=None):
        self.fields, self.tree, self.cells, self.data, self.steps = fields, tree, {}, [], 0

    def value(self, node):
        while node.get("type") == "expression":
            node = node["value"]
        self.steps += 1
        match node:
            case {"op": "?"}:
                truth = self.value(node["cond"])
                assert isinstance(truth, bool)
                return self.value(node["left" if truth else "right"])
            case {"op": name}:
                args = [self.value(node[side]) for side in ("left", "right") if node[side]]
                # BMv2 keeps truths and numbers on two stacks.
                wants_truths = name in ("and", "or", "not", "b2d") or (
                    "=" in name and isinstance(args[0], bool)
                )
                assert all(isinstance(arg, bool) == wants_truths for arg in args), node
                return MEANING[name](*args)
            case {"type": "field", "value": name}:
                return self.fields[tuple(name)]
            case {"type": "register", "value": [name, index]}:
                return self.cells[name][self.value(index)]
            case {"type": "local" | "runtime_data", "value": position}:
                return self.data[position]
        return int(node["value"], 16) if node["type"] == "hexstr" else node["value"]


class Switch(Machine):
    """What is not metadata starts as garbage, and a table's entry is a function of its key."""

    def __init__(self, tree):
        super().__init__({}, tree)
        types = {each["name"]: each["fields"] for each in tree["header_types"]}
        self.widths = {(h["name"], f[0]): f[1] for h in tree["headers"] for f in types[h["header_type"]]}
        self.fields = {name: ones(width) for name, width in self.widths.items()}
        for each in tree["register_arrays"]:
            self.widths[each["name"]] = each["bitwidth"]
            self.cells[each["name"]] = [0 if each["name"] == "kept" else ones(each["bitwidth"])] * each[
                "size"
            ]
        self.actions = {each["id"]: each for each in tree["actions"]}
        kinds = ("tables", "conditionals", "action_calls")
        self.nodes = {n["name"]: n for p in tree["pipelines"] for kind in kinds for n in p.get(kind, [])}

    def process(self, packet):
        metadata = {each["name"] for each in self.tree["headers"] if each["metadata"]}
        self.fields |= {name: 0 for name in self.fields if name[0] in metadata} | packet
        for each in self.tree["parsers"][0]["parse_states"][0]["parser_ops"]:
            if each["op"] == "verify":
                if not self.value(each["parameters"][0]):
                    break
                continue
            self.run(each["parameters"] if each["op"] == "primitive" else [each])
        for pipeline in self.tree["pipelines"]:
            name = pipeline["init_table"]
            while name:
                name = self.visit(self.nodes[name])
        return [self.fields[name] for name in packet], list(self.cells["kept"])

    def visit(self, node):
        if "expression" in node:
            return node["true_next" if self.value(node["expression"]) else "false_next"]
        if "action_id" in node:
            self.run(self.actions[node["action_id"]]["primitives"])
            return node["next_node"]
        rng = random.Random(str([self.fields[tuple(part["target"])] for part in node["key"]]))
        action, ways = self.actions[rng.choice(node["action_ids"])], node["next_tables"]
        self.data = [rng.getrandbits(each["bitwidth"]) for each in action["runtime_data"]]
        self.run(action["primitives"])
        return ways[action["name"] if action["name"] in ways else rng.choice(["__HIT__", "__MISS__"])]

    def run(self, primitives):
        at = 0
        while at < len(primitives):
            each, at = primitives[at], at + 1
            match each["op"], *each["parameters"]:
                case "assign" | "set", {"type": "field", "value": name}, source:
                    self.fields[tuple(name)] = self.value(source) & ones(self.widths[tuple(name)])
                case ("assign", {"value": [name, index]}, source) | (
                    "register_write",
                    {"value": name},
                    index,
                    source,
                ):
                    self.cells[name][self.value(index)] = self.value(source) & ones(self.widths[name])
                case "register_read", {"value": name}, array, index:
                    cell = self.cells[array["value"]][self.value(index)]
                    self.fields[tuple(name)] = cell & ones(self.widths[tuple(name)])
                case "_jump", to:
                    at = self.value(to)
                case "_jump_if_zero", condition, to:
                    at = at if self.value(condition) else self.value(to)
                case other:
                    assert other[0] == "add_header_fast"
