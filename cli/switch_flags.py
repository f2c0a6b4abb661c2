"""The flags that describe a switch, shared by `run`, `switch` and `lab`."""

import argparse
from pathlib import Path

from p4pf.common.channels import Tls
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import existing_host
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network import Network
from p4pf.compiler.network_file import load_network
from p4pf.controller.control.protocol import default_socket
from p4pf.p4src.generated.layout import CPU_PORT
from p4pf.topo import bmv2_flags, twins
from p4pf.topo.guard.machine import MachineGuard
from p4pf.topo.guard.twins import TwinGuard
from p4pf.topo.switch import TARGETS, SwitchOptions


def default_address() -> str:
    """Where `p4pf switch` and `p4pf run --connect` meet."""
    return f"unix:{default_socket().with_name('switch.sock')}"


def add_switch_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("switch")
    group.add_argument(
        "--target",
        choices=("auto", *TARGETS),
        default="auto",
        help="the kind of switch (default: bmv2 if simple_switch_grpc is on PATH, else kernel if its program "
        "loads, else embedded)",
    )
    group.add_argument("--pcap", type=Path, metavar="DIR", help="capture each port's frames in DIR")
    bmv2_flags.add_argument(group)
    return group


def add_device_arguments(group: "argparse._ArgumentGroup", listen: str | None) -> None:
    group.add_argument(
        "--listen",
        default=listen,
        metavar="ADDRESS",
        help="where the switch serves P4Runtime: unix:PATH, or HOST:PORT, where port 0 picks a free one "
        f"(default: {'%(default)s' if listen else 'a Unix socket in a private folder'})",
    )
    group.add_argument(
        "-i",
        "--interface",
        dest="devices",
        type=_port_and_device,
        action="append",
        metavar="PORT@DEVICE",
        help="use these Linux devices in place of those in net.toml; once for each port",
    )
    group.add_argument(
        "--clock-file", type=Path, metavar="FILE", help="for tests: the engine reads its time from FILE"
    )


def switch_options(args: argparse.Namespace, network: Network | None = None) -> SwitchOptions:
    """`network` is the controller's, which after an error in net.toml is that of its journal."""
    common = {"listen": args.listen, "seed": args.seed, "tls": Tls.from_arguments(args)}
    common["bmv2_flags"] = args.bmv2_flags
    if args.net is None:
        if args.target not in ("auto", "kernel") or args.devices or args.pcap or args.clock_file:
            raise SetupError(
                "without --net, p4pf guards this machine on the kernel switch; "
                "another --target, --interface, --pcap and --clock-file need --net"
            )
        return SwitchOptions({}, guard=MachineGuard(), **common)
    if network is None:
        network = load_network(args.net)
    elif network.per_link:
        # It is the host's account of itself, which may lack a twin, and has the host's other devices.
        try:
            network = load_network(args.net)
        except ConfigError:
            network = Network(tuple(each for each in network.interfaces if each.device), per_link=True)
    ports, guard = network.ports, None
    if args.devices:
        devices = dict(args.devices)
        if len(set(devices.values())) < len(args.devices):
            raise SetupError("--interface names a port or a device twice")
        if unknown := sorted(devices.keys() - ports.keys()):
            raise SetupError(f"{args.net} has no interface with `port = {unknown[0]}`")
    else:
        devices = {port: each.device for port, each in ports.items() if each.device}
        if bare := [each.name for each in ports.values() if not each.device]:
            cause = (
                f"no `device` for {', '.join(bare)}; name the Linux device of each port, or use `p4pf lab`"
            )
            raise ConfigError.of_file(args.net, cause)
    if not devices:
        raise ConfigError.of_file(args.net, "no interface has a `port`")
    if network.per_link:
        namespace = existing_host(args.namespace)
        devices |= twins.devices(network, namespace)
        guard = TwinGuard(namespace, {each.name: port for port, each in ports.items()}, twins.spares(network))
    return SwitchOptions(
        devices=devices,
        target=args.target,
        mtus={port: each.mtu for port, each in ports.items()},
        pcap=args.pcap,
        clock_file=args.clock_file,
        guard=guard,
        **common,
    )


def _port_and_device(text: str) -> tuple[int, str]:
    port, _, device = text.partition("@")
    if not port.isdecimal() or int(port) >= CPU_PORT or not device:
        raise argparse.ArgumentTypeError(f"`{text}` is not a port below {CPU_PORT} and a device, like 1@eth1")
    return int(port), device
