"""Finds, before a switch starts, the faults that would otherwise show only as lost packets."""

import array
import contextlib
import fcntl
import json
import socket
import struct
from collections.abc import Mapping

from p4pf.topo.errors import SetupError
from p4pf.topo.links import OFFLOADS_OFF, run_tool
from p4pf.topo.namespaces import network_of

_SIOCGIFFLAGS, _SIOCGIFMTU, _SIOCETHTOOL = 0x8913, 0x8921, 0x8946
_GET_DRIVER, _GET_TX_CHECKSUM, _GET_FLAGS, _GET_GRO = 0x03, 0x16, 0x25, 0x2B
_IFF_UP, _FLAG_LRO = 0x1, 1 << 15


def check_privileges() -> None:
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
    except PermissionError:
        raise SetupError("a switch needs root (or CAP_NET_RAW) to open its devices; use sudo") from None


def check_devices(devices: Mapping[int, str], mtus: Mapping[int, int]) -> None:
    """Both arguments are by switch port."""
    present = [name for _, name in socket.if_nameindex()]
    for port, device in devices.items():
        if device not in present:
            known = ", ".join(present[:12])
            raise SetupError(f"device {device} of port {port} does not exist; the devices here are {known}")
    for port, device in devices.items():
        if not _query(device, _SIOCGIFFLAGS) & _IFF_UP:
            raise SetupError(f"device {device} is down; run: ip link set {device} up")
        if (mtu := _query(device, _SIOCGIFMTU)) < (wanted := mtus.get(port, 0)):
            raise SetupError(f"device {device} has an MTU of {mtu}; run: ip link set {device} mtu {wanted}")
    if fixes := [fix for device in devices.values() for fix in _offload_fixes(device)]:
        raise SetupError(f"offloads are on, which corrupts forwarded packets; run: {'; '.join(fixes)}")


def _offload_fixes(device: str) -> list[str]:
    is_veth = _ethtool(device, _GET_DRIVER).startswith(b"veth\0")
    fixes = []
    if _feature(device, _GET_FLAGS) & _FLAG_LRO:
        fixes.append(f"ethtool -K {device} lro off")
    # A real card finishes checksums and segments before the wire. A veth passes them on unfinished.
    if _feature(device, _GET_GRO) or (is_veth and _feature(device, _GET_TX_CHECKSUM)):
        fixes.append(_fix(device))
    if is_veth:
        # The far end may be in a namespace that has no name, or that we may not enter.
        with contextlib.suppress(SetupError, OSError):
            fixes += _peer_fixes(device)
    return fixes


def _peer_fixes(device: str) -> list[str]:
    (link,) = json.loads(run_tool("ip", "-json", "link", "show", "dev", device))
    if "link_netnsid" not in link:
        return [_fix(link["link"])] if _feature(link["link"], _GET_TX_CHECKSUM) else []
    for namespace in json.loads(run_tool("ip", "-json", "netns", "list") or "[]"):
        if namespace.get("id") == link["link_netnsid"]:
            with network_of(f"/run/netns/{namespace['name']}"):
                peer = socket.if_indextoname(link["link_index"])
                if _feature(peer, _GET_TX_CHECKSUM):
                    return [f"ip netns exec {namespace['name']} {_fix(peer)}"]
    return []


def _fix(device: str) -> str:
    return f"ethtool -K {device} {' '.join(OFFLOADS_OFF)}"


def _ioctl(device: str, request: int, pointer: int = 0) -> bytes:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        return fcntl.ioctl(probe, request, struct.pack("16sP24x", device.encode(), pointer))


def _query(device: str, request: int) -> int:
    return int(struct.unpack_from("16xH" if request == _SIOCGIFFLAGS else "16xi", _ioctl(device, request))[0])


def _ethtool(device: str, command: int) -> bytes:
    """The answer to an ethtool command; all zeros if the driver lacks it."""
    buffer = array.array("B", struct.pack("I252x", command))
    with contextlib.suppress(OSError):
        _ioctl(device, _SIOCETHTOOL, buffer.buffer_info()[0])
    return buffer.tobytes()[4:]


def _feature(device: str, command: int) -> int:
    return int(struct.unpack_from("I", _ethtool(device, command))[0])
