"""`user` and `group`. A name that this machine does not have owns no socket."""

from p4pf.compiler.accounts import UNKNOWN, id_of
from p4pf.compiler.addresses import Operator
from p4pf.compiler.network import Network
from p4pf.compiler.rules import IdMatch, Rule


def accepts_unknown_owner(rule: Rule) -> bool:
    """Whether `user` and `group` match a TCP or UDP packet that no socket owns, such as a forwarded one."""
    return accepts(rule.user, None) and accepts(rule.group, None)


def tells_owners_apart(match: IdMatch | None, group: bool = False) -> bool:
    """Whether a socket's packets could fare otherwise than those without one."""
    if match is None:
        return False
    is_plain = match.operator in (Operator.EQ, Operator.NE) and match.low != UNKNOWN
    return not is_plain or id_of(match.low, group) is not None


def user_test(rule: Rule, network: Network) -> IdMatch | None:
    """The rule's `user`, with ids for its names, if the controller must find the socket's owner for it."""
    user = rule.user
    if user is None or not network.guarded or not tells_owners_apart(user) or not accepts(rule.group, None):
        return None
    low, high = id_of(user.low), id_of(user.high)
    return IdMatch(user.operator, user.low if low is None else low, user.high if high is None else high)


def accepts(match: IdMatch | None, owner: int | None) -> bool:
    """Unless `owner` is None, `match` must have ids for the names that exist."""
    if match is None:
        return True
    low, high, operator = match.low, match.high, match.operator
    if operator in (Operator.EQ, Operator.NE):
        return (low == (UNKNOWN if owner is None else owner)) == (operator is Operator.EQ)
    high = low if high is None else high
    if owner is None or isinstance(low, str) or isinstance(high, str):
        return False
    return {
        Operator.LT: owner < low,
        Operator.LE: owner <= low,
        Operator.GT: owner > low,
        Operator.GE: owner >= low,
        Operator.RANGE: low <= owner <= high,
        Operator.INSIDE: low < owner < high,
        Operator.OUTSIDE: owner < low or owner > high,
    }[operator]
