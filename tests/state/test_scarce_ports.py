import random

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller.state.allocator import RANDOM_PORT_TRIES, Allocator
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.pools import Pools

FLOW, PORTS = Flow(4, 17, 1, 0, 2, 53), (50001, 65535)


class Keys(set):
    searches = 0

    def __contains__(self, key):
        self.searches += 1
        return super().__contains__(key)


def reply_key(port):
    return key_of(FLOW._replace(sport=port).reverse())


def test_a_full_range_is_searched_once_and_a_freed_port_is_found_at_once():
    taken = Keys(map(reply_key, range(PORTS[0], PORTS[1] + 1)))
    pools = Pools(None, taken, Allocator(random.Random(1)))
    assert pools.free_port(FLOW, PORTS) is None
    taken.searches = 0
    assert pools.free_port(FLOW, PORTS) is None
    assert taken.searches == RANDOM_PORT_TRIES

    taken.remove(reply_key(60000))
    pools.release(reply_key(60000))
    assert [pools.free_port(FLOW, PORTS) for _ in range(2)] == [60000, 60000]
    taken.add(reply_key(60000))
    assert pools.free_port(FLOW, PORTS) is None
