import pytest

from p4pf.controller.early.governor import Draws, Governor
from p4pf.controller.early.settings import EarlySettings

QUIET = Draws(passed=100)


def governor(**settings):
    return Governor(EarlySettings((("lan", "dmz"),), capacity=1000, least=0.1, most=0.7, **settings))


@pytest.mark.parametrize(
    ("rate", "probability"), [(0, 0), (499, 0), (500, 0.1), (750, 0.4), (1000, 0.7), (9000, 0.7)]
)
def test_follows_the_load_within_its_bounds(rate, probability):
    assert governor().step(rate, QUIET) == pytest.approx(probability)


def test_backs_off_on_blocks_and_recovers_slowly():
    loop = governor()
    assert [loop.step(1000, Draws(blocked=1)) for _ in range(2)] == pytest.approx([0.4, 0.25])
    assert loop.step(1000, QUIET) == pytest.approx(0.28)
    assert [loop.step(1000, QUIET) for _ in range(20)][-1] == pytest.approx(0.7)


def test_a_fixed_probability_ignores_both():
    assert governor(fixed=0.75).step(0, Draws(blocked=9)) == 0.75


def test_estimates_misses_from_the_packets_that_ran_the_rules():
    loop = governor()
    loop.step(0, Draws(accepted=300, passed=90, blocked=10))
    assert loop.missed == 30
    loop.step(0, Draws(accepted=10))
    loop.step(0, Draws(blocked=1))
    assert loop.missed == 40
