"""Programs on structs, flattened as p4c does it: they keep their results, and cost what whole words would."""

import copy
import itertools
import random

import pytest
from optimizer_support import Switch, field, op
from struct_support import WIDTH, WORDS, Builder, RandomProgram, assign, equal, members, pack, unpack
from tiers import seeds

from p4pf.p4src.optimizer import optimize


def compare(tree, rng):
    plain, faster = Switch(tree), Switch(optimize(copy.deepcopy(tree)))
    for _ in range(20):
        packet = {("h", name): rng.getrandbits(WIDTH) & rng.choice([0, -1, -1, 0x700]) for name in WORDS}
        assert faster.process(packet) == plain.process(packet)
    return faster.steps / 20


@pytest.mark.parametrize("seed", seeds(40, quick=8))
def test_random_programs_keep_their_results(seed):
    compare(RandomProgram(seed).whole(), random.Random(seed))


def test_a_struct_is_unpacked_chosen_compared_and_packed_as_one_word():
    x, y, z = (field("h", name) for name in WORDS)
    program = Builder()
    write = program.block(assign([z], [pack("c")]))
    differs = program.branch(equal(members("c"), members("b")), None, write)
    chosen = [program.block(assign(members("c"), source), differs) for source in (members("a"), [0] * 8)]
    choose = program.branch(
        op("and", op("d2b", members("a")[1]), op("not", op("d2b", members("a")[2]))), *chosen
    )
    read = itertools.chain(assign(members("a"), unpack(x)), assign(members("b"), unpack(y)))
    assert compare(program.tree(program.block(list(read), choose)), random.Random(1)) < 25
