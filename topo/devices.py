"""Linux's network devices, and what makes one unfit to be a switch port."""

import json
import socket
from collections.abc import Iterator, Mapping
from ipaddress import ip_address
from typing import NamedTuple

from p4pf.common.errors import SetupError
from p4pf.common.ports import UP
from p4pf.common.tools import run_tool


class Device(NamedTuple):
    name: str
    number: int
    mtu: int
    mac: bytes | None  # None unless it carries Ethernet frames
    flags: list[str]
    addresses: list[str]  # other than link-local ones
    master: str | None
    parent: str | None

    @property
    def health(self) -> str:
        if self.mac is None:
            return "not Ethernet"
        if "UP" not in self.flags:
            return "down"
        return UP if "LOWER_UP" in self.flags else "no carrier"


def read_devices() -> dict[str, Device]:
    """Those of this thread's network namespace, by name."""
    devices = {}
    for link in json.loads(run_tool("ip", "-details", "-json", "address", "show")):
        held = (each["local"] for each in link["addr_info"] if "local" in each)
        is_veth = link.get("linkinfo", {}).get("info_kind") == "veth"
        devices[link["ifname"]] = Device(
            name=link["ifname"],
            number=link["ifindex"],
            mtu=link["mtu"],
            mac=bytes.fromhex(link["address"].replace(":", "")) if link["link_type"] == "ether" else None,
            flags=link["flags"],
            addresses=[each for each in held if not ip_address(each).is_link_local],
            master=link.get("master"),
            parent=None if is_veth else link.get("link"),
        )
    return devices


def check_privileges() -> None:
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
    except PermissionError:
        raise SetupError("a switch needs root to open and seal its devices; use sudo") from None


def check_devices(devices: Mapping[int, str], mtus: Mapping[int, int]) -> None:
    """Both arguments are by switch port."""
    present = read_devices()
    for port, name in devices.items():
        if name not in present:
            known = ", ".join(list(present)[:12])
            raise SetupError(f"device {name} of port {port} does not exist; the devices here are {known}")
    for port, name in devices.items():
        if fault := next(_faults(present[name], mtus.get(port, 0), present), None):
            raise SetupError(f"device {name} {fault}")


def _faults(device: Device, mtu: int, present: Mapping[str, Device]) -> Iterator[str]:
    name = device.name
    used = "so this machine is using it, and a port is sealed from the machine; if it is spare, run:"
    if device.mac is None:
        yield "is not an Ethernet device; a port can't be a tun device or another without a link layer"
    if device.addresses:
        yield f"has the address {device.addresses[0]}, {used} ip address flush dev {name} scope global"
    if device.master:
        yield f"is a member of {device.master}, {used} ip link set {name} nomaster"
    for upper in present.values():
        if upper.parent == name:
            yield f"carries the device {upper.name}, {used} ip link delete {upper.name}"
    if "UP" not in device.flags:
        yield f"is down; run: ip link set {name} up"
    if device.mtu < mtu:
        yield f"has an MTU of {device.mtu}; run: ip link set {name} mtu {mtu}"
    # Unlike what the kernel merges, what a card has merged can't always be cut up again.
    if "large-receive-offload: on" in run_tool("ethtool", "-k", name):
        yield f"merges packets, which can't then be forwarded; run: ethtool -K {name} lro off"
