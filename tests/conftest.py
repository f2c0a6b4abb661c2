import pytest
from tiers import reason_to_leave_out


def pytest_configure(config):
    config.addinivalue_line("markers", "slow(minutes=1): runs in `make test-full`, and not in `make test`")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    slow = item.get_closest_marker("slow")
    if reason := reason_to_leave_out(bool(slow), **(slow.kwargs if slow else {})):
        pytest.skip(reason)
