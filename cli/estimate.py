"""Predict a firewall's packets, bits and sessions a second on some traffic, and name the bottleneck.

It gives two answers: that of a model with a switch and a controller, and that of SyFi's single CPU.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from p4pf.bench.sizing.model import Estimate, one_cpu, two_resources
from p4pf.bench.sizing.profiles import FirewallProfile, TrafficProfile, number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("firewall", type=Path, metavar="FIREWALL.json", help="from `p4pf bench`")
    parser.add_argument("traffic", type=Path, metavar="TRAFFIC.json", help="from `p4pf profile`")
    parser.add_argument("--syn-flood", type=float, default=0, metavar="N", help="with N SYNs a second on top")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _row(name: str, estimate: Estimate) -> str:
    figures = f"{estimate.packets:12,.0f}{estimate.bits / 1e6:12,.1f}{estimate.sessions:12,.0f}"
    return f"{name:22}{figures}  {estimate.bottleneck}"


def run(args: argparse.Namespace) -> int:
    inputs = FirewallProfile.read(args.firewall), TrafficProfile.read(args.traffic)
    flood = number(args.syn_flood, "--syn-flood")
    ours, paper = two_resources(*inputs, flood), one_cpu(*inputs, flood)
    if args.json:
        print(json.dumps({"version": 1, "two_resources": asdict(ours), "one_cpu": asdict(paper)}, indent=2))
        return 0
    print(f"{'model':22}{'packets/s':>12}{'Mbit/s':>12}{'sessions/s':>12}  bottleneck")
    print(_row("switch and controller", ours))
    print(_row("one CPU (SyFi)", paper))
    if ours.packets:
        print(
            "load at that rate:", ", ".join(f"{name} {share:.0%}" for name, share in ours.utilization.items())
        )
    else:
        print(f"the flood alone saturates the {ours.bottleneck}")
    return 0
