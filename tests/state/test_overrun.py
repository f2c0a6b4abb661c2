"""The switch starts flows faster than the controller can hear of them."""

from replay_support import NET
from scapy.layers.inet import IP, UDP

from p4pf.compiler.network_file import parse_network
from p4pf.controller.rulesets.files import Startup
from p4pf.p4src.generated.layout import NEW_NOTICES, SessionFlag
from p4pf.replay.rig import Rig

LAN = parse_network(NET).interface("lan")


def test_new_flows_leave_room_for_the_changes_of_old_ones(tmp_path):
    (tmp_path / "pf.conf").write_text("pass\n")
    (tmp_path / "net.toml").write_text(NET)

    def send(port):
        return rig.arrive(LAN, 4, bytes(IP(src="10.0.0.2", dst="203.0.113.7") / UDP(dport=port))).sent

    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
        switch, states = rig.firewall.switch, rig.firewall.states
        rig.advance(0)
        assert send(1)
        rig.advance(10**9)
        assert (states.store.added, states.overrun) == (1, False)

        states._reading._locked = True  # so the notices stay unread
        switch.settings.notices_read = (switch.settings.notices_read - NEW_NOTICES + 1) % (1 << 32)
        rig.advance(2 * 10**9)
        assert states.overrun
        assert send(2) and send(1) and send(3)
        rig.advance(3 * 10**9)
        assert (switch.polls.status.notices_written, switch.polls.status.notices_lost) == (3, 0)
        assert [
            each.forward.before.dport
            for each in states.store.sessions()
            if each.record.flags & SessionFlag.BY_CONTROLLER
        ] == [3]
