import pytest

from p4pf.bench.search import highest_passing
from p4pf.bench.tester import Trial


@pytest.mark.parametrize("capacity", [300, 700, 990, 1000, 1010, 1500, 2500])
def test_ends_just_below_the_capacity_from_either_side(capacity):
    found = highest_passing(lambda rate: rate <= capacity, 1000, 0.025, trials=12)
    assert capacity / 1.025 <= found <= capacity


def test_returns_only_a_rate_that_passed():
    tried = []

    def passes(rate):
        tried.append(rate)
        return len(tried) == 3

    assert highest_passing(passes, 1000) == tried[2]


def test_gives_zero_after_a_bounded_number_of_failures():
    tried = []
    assert highest_passing(tried.append, 1000, trials=5) == 0
    assert len(tried) == 5


def trial(**changes):
    fields = dict.fromkeys(Trial.__dataclass_fields__, 0)
    clean = {
        "offered": 1000,
        "sent": 1000,
        "received": 1000,
        "measured": 1000,
        "send_seconds": 1,
        "seconds": 1,
    }
    return Trial(**fields | clean | changes)


def test_one_lost_packet_fails_a_trial():
    assert trial().lossless
    assert not trial(received=999, measured=999).lossless


def test_a_queue_that_grows_fails_a_trial_without_loss():
    assert not trial(seconds=1.2).lossless


def test_a_tester_that_falls_behind_is_noticed():
    assert not trial().tester_limited
    assert trial(send_seconds=1.2).tester_limited
    assert trial(overruns=1).tester_limited
