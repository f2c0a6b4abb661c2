"""Puts the controller's frames on links. On a bridge that takes a member, and only the switch knows which."""

from __future__ import annotations

from collections.abc import Callable

from p4pf.compiler.network import Interface, Network
from p4pf.controller.ethernet import is_station, link_header
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Answer, Marks
from p4pf.p4src.generated.layout import IFACE_NONE, Op, Station


class Wires:
    def __init__(self, switch: Datapath) -> None:
        self._switch = switch
        self.network = Network(())

    def transmit(self, link: Interface, frame: bytes, marks: Marks = Marks(), came: int = IFACE_NONE) -> None:  # noqa: B008
        """`came` is the member on which a bridged frame has arrived."""

        def send(links: list[Interface]) -> None:
            for each in links:
                self._switch.punts.transmit(frame, each.port or 0, each.id, marks)

        if link.members is None:
            send([link])
        else:
            self.find(link.id, frame[:6], link_header(frame)[1], came, send)

    def find(
        self, bridge: int, mac: bytes, vlan: int, came: int, then: Callable[[list[Interface]], None]
    ) -> None:
        """Calls `then` with the station's member, or with all if it is unknown, but never with `came`."""

        def answered(answer: Answer | None = None) -> None:
            members = self.network.bridges.get(bridge, ())
            known = [each for each in members if answer and each.id == answer.body]
            then([each for each in known or members if each.id != came])

        if is_station(mac):
            station = Station(bridge, vlan, int.from_bytes(mac))
            self._switch.commands.send(Op.STATION, body=station.pack(), urgent=True, then=answered)
        else:
            answered()
