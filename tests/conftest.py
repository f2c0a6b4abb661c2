import pytest
from tiers import reason_to_leave_out


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs in `make test-full`, and not in `make test`")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if reason := reason_to_leave_out(slow=bool(item.get_closest_marker("slow"))):
        pytest.skip(reason)
