import random

import pytest

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.rules import Options, Syncookies
from p4pf.controller.state.cookies import PERIOD, Cookies

FLOW = Flow(4, 6, 1, 40000, 2, 80)


@pytest.fixture
def cookies():
    return Cookies(random.Random(1))


@pytest.mark.parametrize(
    ("offered", "kept"), [(64, 216), (536, 536), (1459, 1452), (1460, 1460), (8960, 1460)]
)
def test_a_cookie_holds_an_mss(cookies, offered, kept):
    cookie, mss = cookies.make(FLOW, 1000, offered, 0)
    assert mss == cookies.check(FLOW, 1000, cookie, 0) == kept


def test_a_cookie_proves_one_syn_only(cookies):
    cookie, _ = cookies.make(FLOW, 1000, 1460, 0)
    for field in ("src", "sport", "dst", "dport"):
        assert cookies.check(FLOW._replace(**{field: 9}), 1000, cookie, 0) is None
    assert cookies.check(FLOW, 1001, cookie, 0) is None
    assert [bit for bit in range(32) if cookies.check(FLOW, 1000, cookie ^ 1 << bit, 0)] == []
    assert Cookies(random.Random(2)).check(FLOW, 1000, cookie, 0) is None


@pytest.mark.parametrize("made", [0, PERIOD - 0.001, 1000])
def test_a_cookie_lasts_one_period_at_least_and_two_at_most(cookies, made):
    assert not cookies.expected(made)
    cookie, _ = cookies.make(FLOW, 1000, 1460, made)
    assert cookies.expected(made + PERIOD)
    assert cookies.check(FLOW, 1000, cookie, made + PERIOD)
    assert cookies.check(FLOW, 1000, cookie, made + 2 * PERIOD) is None
    assert not cookies.expected(made + 2 * PERIOD + 1)


def test_adaptive_cookies_start_high_and_end_low(cookies):
    options = Options(syncookies=Syncookies.ADAPTIVE, limits={"states": 100})
    steps = [(cookies.follow(options, half_open), cookies.active) for half_open in (25, 26, 50, 12, 11, 25)]
    assert steps == [
        (False, False),
        (True, True),
        (False, True),
        (False, True),
        (False, False),
        (False, False),
    ]
