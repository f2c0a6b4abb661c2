"""Programs on structs, flattened as p4c does it."""

import functools
import random

from optimizer_support import field, ones, op, operand, primitive

MEMBERS = [(0, 8), (8, 1), (9, 1), (10, 1), (11, 3), (16, 2), (18, 1), (19, 5)]  # offset and width
STRUCTS, WORDS, WIDTH = "abcde", "xyz", 48
KEPT = {"type": "register_array", "value": "kept"}
PARAMETER = {"type": "local", "value": 0}


def members(struct):
    return [field("scalars", f"{struct}{offset}") for offset, _ in MEMBERS]


def assign(targets, values):
    return [primitive("assign", *pair) for pair in zip(targets, values, strict=False)]


def unpack(word, base=0):
    return [op("&", op(">>", word, base + offset), ones(width)) for offset, width in MEMBERS]


def pack(struct, base=0):
    placed = (
        op("<<", each, base + offset) for each, (offset, _) in zip(members(struct), MEMBERS, strict=True)
    )
    return functools.reduce(functools.partial(op, "|"), placed)


def equal(left, right):
    return functools.reduce(functools.partial(op, "and"), map(functools.partial(op, "=="), left, right))


class Builder:
    """Each step takes the name of the node that follows it, and returns its own."""

    def __init__(self):
        self.tables, self.conditionals, self.actions = [], [], []

    def table(self, bodies, following, key=(), hit=False):
        ids = [len(self.actions) + n for n in range(len(bodies))]
        params = [{"bitwidth": WIDTH}] if key else []
        for number, body in zip(ids, bodies, strict=True):
            self.actions.append(
                {"id": number, "name": f"a{number}", "runtime_data": params, "primitives": body}
            )
        names = [f"a{number}" for number in ids]
        table = {
            "name": f"tbl_{ids[0]}",
            "key": [{"target": each["value"]} for each in key],
            "action_ids": ids,
        }
        ways = dict(zip(["__HIT__", "__MISS__"] if hit else names, following, strict=True))
        self.tables.append(
            table | {"actions": names, "next_tables": ways, "default_entry": {"action_data": []}}
        )
        return table["name"]

    def block(self, body, following=None):
        return self.table([body], [following])

    def branch(self, test, yes, no):
        name = f"if{len(self.conditionals)}"
        self.conditionals.append({"name": name, "expression": test, "true_next": yes, "false_next": no})
        return name

    def tree(self, first, parser=(), egress=()):
        ingress = {"init_table": first, "tables": self.tables, "conditionals": self.conditionals}
        self.tables = []
        last = {"init_table": self.block(list(egress)), "tables": self.tables, "conditionals": []}
        scalars = [[f"{struct}{offset}", width] for struct in STRUCTS for offset, width in MEMBERS]
        types = {"scalars": [*scalars, ["word", WIDTH]], "h": [[name, WIDTH] for name in WORDS]}
        state = {"name": "start", "parser_ops": list(parser), "transition_key": [], "transitions": []}
        return {
            **{name: [] for name in ("field_lists", "calculations", "checksums", "header_stacks")},
            "header_types": [{"name": name, "fields": fields} for name, fields in types.items()],
            "headers": [{"name": n, "id": n, "header_type": n, "metadata": n != "h"} for n in types],
            "register_arrays": [{"name": "kept", "size": 4, "bitwidth": WIDTH}],
            "parsers": [{"init_state": "start", "parse_states": [state]}],
            "actions": self.actions,
            "pipelines": [ingress, last],
        }


class RandomProgram(Builder):
    def __init__(self, seed):
        super().__init__()
        self.rng = random.Random(seed)

    def member(self):
        return self.rng.choice(members(self.rng.choice(STRUCTS)))

    def number(self):
        some = [self.member(), self.member(), operand(self.rng.randrange(3))]
        return self.rng.choice([*some, op(self.rng.choice("+-^|"), *some[1:]), op("+", *some[:2])])

    def test(self, depth=2):
        match self.rng.randrange(6 if depth else 4):
            case 0:
                return equal(members(self.rng.choice(STRUCTS)), self.rng.choice([members("a"), [0] * 4]))
            case 1:
                return op(self.rng.choice(["==", "!=", "<"]), self.member(), self.number())
            case 2 | 3:
                flag = op("d2b", self.rng.choice(members(self.rng.choice("ab"))[1:4]))
                return self.rng.choice([flag, op("not", flag)])
        return op(self.rng.choice(["and", "or"]), self.test(depth - 1), self.test(depth - 1))

    def statements(self, *more_words):
        rng, word = self.rng, field("scalars", "word")
        one, other = rng.choices(STRUCTS, k=2)
        header, index = field("h", rng.choice(WORDS)), op("&", self.member(), 3)
        return rng.choice(
            [
                assign(
                    members(one), unpack(rng.choice([header, word, *more_words * 4]), rng.choice([0, 24]))
                ),
                assign(members(one), unpack(header)),
                assign(members(one), members(other)),
                assign(members(one), [0] * len(MEMBERS)),
                assign([rng.choice([header, word])], [op("|", pack(one, 24), pack(other))]),
                assign([self.member()], [self.number()]),
                assign([self.member()], [op("b2d", self.test())]),
                assign([header], [op("+", header, self.member())]),
                [primitive("register_read", word, KEPT, index), *assign(members(one), unpack(word))],
                [primitive("register_write", KEPT, index, pack(one))],
            ]
        )

    def action(self):
        yes, no = self.statements(PARAMETER), self.statements(PARAMETER)
        skip = primitive("_jump_if_zero", op("b2d", self.test()), len(yes) + 2)
        return self.rng.choice([yes, [skip, *yes, primitive("_jump", len(yes) + len(no) + 2), *no]])

    def steps(self, following, depth):
        for _ in range(self.rng.randrange(2 * depth, 3 * depth + 3)):
            kind = self.rng.randrange(6) if depth else 5
            ways = [self.steps(following, depth - 1) for _ in range(2 * (kind < 3))]
            if kind == 0:
                key = [self.member(), self.member()]
                following = self.table([self.action(), self.action()], ways, key, self.rng.random() < 0.5)
            else:
                following = (
                    self.branch(self.test(), *ways) if ways else self.block(self.statements(), following)
                )
        return following

    def parser_step(self):
        target, source = self.rng.choices(
            [*members("a")[:2], *members("e")[:2], field("scalars", "word")], k=2
        )
        header = field("h", self.rng.choice(WORDS))
        ending = primitive("verify", op("!=", op("&", header, 3), op("&", source, 3)), 1)
        return self.rng.choice([primitive("set", target, header), primitive("set", target, source), ending])

    def whole(self):
        results = [op("^", field("h", name), pack(struct)) for name, struct in zip(WORDS, "ab", strict=False)]
        first = self.steps(self.block(assign([field("h", name) for name in WORDS], results)), 2)
        parser = [self.parser_step() for _ in range(self.rng.randrange(12))]
        return self.tree(first, parser, assign([field("h", "z")], [op("+", field("h", "z"), self.member())]))
