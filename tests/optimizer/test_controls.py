"""Statements keep their control through the optimizer, and the stopwatch's marks follow them."""

import json
import random

import pytest
from optimizer_support import Switch, field, op, primitive
from struct_support import WIDTH, WORDS, Builder, RandomProgram
from tiers import seeds

from p4pf.bench.stopwatch import PARSER, Marked
from p4pf.common.errors import SetupError
from p4pf.p4src import controls
from p4pf.p4src.controls import LABEL
from p4pf.p4src.generate import GENERATED, SOURCES, optimized

SOURCE = """\
control Kind(in bit<8> x);   // only a type, and control Commented() {
#define OPEN(x) \\
    if (x) {
control One(
    in bit<8> x) { /* } */
    @name("}") action a() { }
    apply { if (x == 1) { a(); } }
}
bit<8> function() { return 1; }
control Two() { apply { } }
"""


class Timed(Switch):
    """A mark takes 100 ns, and a statement of the control Cn takes n µs."""

    def __init__(self, program):
        super().__init__(json.loads(program))
        self.laps, self.spent, self._site, self._elapsed = [], {}, 0, 0

    def value(self, node):
        if node.get("op") == "%":
            self.laps.append((self._site, site := int(node["left"]["value"], 16), self._elapsed + 100))
            self._site, self._elapsed = site, 0
            return 0
        return self.value(node["value"]) if node.get("type") == "expression" else super().value(node)

    def charge(self, control):
        self.spent[control] = self.spent.get(control, 0) + int(control[1:])
        self._elapsed += 1000 * int(control[1:])

    def visit(self, node):
        if LABEL in node:
            self.charge(node[LABEL])
        return super().visit(node)

    def run(self, primitives):
        timed = self

        class Charging(list):
            def __getitem__(self, at):
                labels = [each[LABEL] for each in primitives[: at + 1] if LABEL in each]
                if labels and '"%"' not in json.dumps(primitives[at]):
                    timed.charge(labels[-1])
                return primitives[at]

        super().run(Charging(primitives))


def labelled(tree, rng):
    """Line n of the source is in the control Cn."""
    parts = [each for pipeline in tree["pipelines"] for each in pipeline["tables"] + pipeline["conditionals"]]
    for part in parts + [each for action in tree["actions"] for each in action["primitives"]]:
        part["source_info"] = {"filename": "a.p4", "line": rng.randint(1, 3)}
    return json.dumps(tree | {controls.SPANS: {"a.p4": [(f"C{n}", n, n) for n in (1, 2, 3)]}})


def test_controls_are_found_by_their_braces():
    assert list(controls.spans_in(SOURCE)) == [("One", 4, 8), ("Two", 10, 10)]
    assert list(controls.spans_in(SOURCE.replace("\n", "\r\n"))) == [("One", 4, 8), ("Two", 10, 10)]


def test_the_built_in_program_names_the_controls_of_its_stages():
    program = (GENERATED / "p4pf.optimized.json").read_text()
    names = [name for name, *_ in controls.spans_in((SOURCES / "stages/intake.p4").read_text())]
    assert names and [name for name in names if f'"{LABEL}":"{name}"' not in program] == [], "run `make p4`"


def test_the_optimizer_keeps_each_statement_in_its_control():
    builder = Builder()
    steps = [primitive("assign", field("h", name), op("+", field("h", name), 1)) for name in WORDS[:2]]
    tree = builder.tree(builder.block(steps[:1], builder.block(steps[1:])))
    for line, step in enumerate(steps, 1):
        step["source_info"] = {"filename": "a.p4", "line": line}
    tree[controls.SPANS] = {"a.p4": [("First", 1, 1), ("Second", 2, 2)]}
    (joined,) = json.loads(optimized(json.dumps(tree)))["actions"]
    assert [each[LABEL] for each in joined["primitives"]] == ["First", "Second"]


def test_the_copy_of_a_key_counts_for_the_tables_control():
    builder, key = Builder(), field("scalars", "word")
    lookup = builder.table([[primitive("assign", field("h", "y"), op("+", key, 1))]], [None], key=[key])
    builder.tables[0]["source_info"] = {"filename": "a.p4", "line": 1}
    tree = builder.tree(builder.block([primitive("assign", key, op("+", field("h", "x"), 1))], lookup))
    made = json.loads(optimized(json.dumps(tree | {controls.SPANS: {"a.p4": [("Looks", 1, 1)]}})))
    (copy,) = (step for each in made["actions"] for step in each["primitives"] if "key." in json.dumps(step))
    assert copy[LABEL] == "Looks"


@pytest.mark.parametrize("optimize", [optimized, str], ids=["optimized", "plain"])
@pytest.mark.parametrize("seed", seeds(12, quick=3))
def test_marks_change_nothing_and_give_each_control_its_time(seed, optimize):
    rng = random.Random(seed)
    program = optimize(labelled(RandomProgram(seed).whole(), rng))
    marked, plain = Marked(program.encode()), Switch(json.loads(program))
    timed = Timed(marked.program)
    for _ in range(5):
        packet = {("h", name): rng.getrandbits(WIDTH) & rng.choice([0, -1, -1, 0x700]) for name in WORDS}
        timed.laps, timed.spent = [], {}
        assert timed.process(packet) == plain.process(packet)
        # Four such packets, of which one is interrupted in every stretch.
        late = [(start, end, time + 50_000) for start, end, time in timed.laps]
        reading = marked.read(timed.laps * 3 + late)
        assert {name: time for name, time in reading.controls.items() if time} == pytest.approx(timed.spent)
        assert PARSER in reading.controls
        assert reading.marks == pytest.approx(len(timed.laps) / 10)


def test_a_program_without_controls_and_a_switch_without_marks_are_refused():
    tree = RandomProgram(0).whole()
    with pytest.raises(SetupError, match=r"give its \.p4 file"):
        Marked(json.dumps(tree).encode())
    with pytest.raises(SetupError, match="made no marks"):
        Marked(labelled(tree, random.Random(0)).encode()).read([])
