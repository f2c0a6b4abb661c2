"""The controller's end of a command: who hears of its answer, and when."""

import asyncio
from types import SimpleNamespace

import pytest

from p4pf.controller.switch.clock import Clock
from p4pf.controller.switch.commands import MOST_FLYING, Commands
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import Switch
from p4pf.p4src.generated.layout import CPU_PORT, Op


@pytest.mark.parametrize("count", [1, MOST_FLYING, 3 * MOST_FLYING + 3])
def test_every_answer_has_been_taken_when_a_walk_ends(count):
    async def walk(switch):
        def send(payload):
            [(_, answer)] = switch.inject(CPU_PORT, payload)
            asyncio.get_running_loop().call_soon(commands.answered, answer)

        commands, taken = Commands(SimpleNamespace(send=send), Clock()), []
        answers = [answer async for answer in commands.each(Op.READ, range(1, count + 1), taken.append)]
        return answers, list(taken)

    with Switch() as switch:
        switch.load(Pipeline.builtin().program, Pipeline.builtin().p4info)
        answers, taken = asyncio.run(walk(switch))
    assert len(answers) == count
    assert taken == answers
