"""Which tests a run of `make test`, `make test-full` or `.ci/run` leaves out, for pytest and PTF alike."""

import os
import time

from p4pf.common.errors import SetupError
from p4pf.topo.namespaces import private_network

TIER_VARIABLE, DEADLINE_VARIABLE = "P4PF_TEST_TIER", "P4PF_TEST_DEADLINE"
OTHER_TIER, OUT_OF_TIME = "in the other tier", "out of time"


def can_isolate():
    try:
        with private_network():
            return True
    except SetupError:
        return False


def reason_to_leave_out(slow, minutes=1):
    """The deadline allows for a test of a minute. A longer one must start sooner."""
    if os.environ.get(TIER_VARIABLE) == ("quick" if slow else "slow"):
        return OTHER_TIER
    if time.time() + 60 * (minutes - 1) > float(os.environ.get(DEADLINE_VARIABLE, "inf")):
        return OUT_OF_TIME
    return None


def seeds(count, quick):
    """Parameters for pytest, of which only the first few are in the quick tier."""
    import pytest  # not for PTF, which it would slow down

    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(count)]
