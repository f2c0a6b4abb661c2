"""Random entries for a program's tables."""

from finsy.proto import p4i

from p4pf.compiler.entries import Entry
from p4pf.controller.switch.pipeline import Pipeline

PIPELINE = Pipeline.builtin()
ORIGINS = ["", "pf.conf:1", "pf.conf:10", "é\udcff\ud800\0", "x" * 127, "y" * 20_000]


def action_of(table, pipeline=PIPELINE):
    ids = {each.preamble.id: each for each in pipeline.p4info.actions}
    name, (number, _) = max(pipeline.table(table).actions.items(), key=lambda item: len(item[1][1]))
    return name, [param.bitwidth for param in ids[number].params]


def random_entry(rng, table, pipeline=PIPELINE):
    def number(bits):
        return rng.getrandbits(rng.choice([0, bits, rng.randint(0, bits)]))

    def key(field):
        bits = field.top.bit_length()
        if field.kind == p4i.MatchField.EXACT:
            return number(bits)
        if field.kind == p4i.MatchField.LPM:
            length = rng.choice([0, bits, rng.randint(0, bits)])
            return number(length) << bits - length, length
        return (mask := number(bits)) & number(bits), mask

    (action, widths), fields = action_of(table, pipeline), pipeline.table(table).fields
    priority = 1 + number(30) if fields[0].kind == p4i.MatchField.TERNARY else 0
    params = tuple(map(number, widths))
    return Entry(table, tuple(map(key, fields)), action, params, priority, rng.choice(ORIGINS))
