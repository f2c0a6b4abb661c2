"""Derive a traffic profile, for `p4pf estimate`, from a capture or from a description by application.

A capture is pcap or pcapng, gzipped or not, of any size; `-` is standard input.
A description is a .toml file with a table for each application:

    [web]
    protocol = "tcp"
    flows = 80       # its weight among all flows
    packets = 52     # in a flow, both ways
    size = 700       # of the mean frame, in bytes

For the cost of each P4 control, see `python -m p4pf.bench --help`.
"""

import argparse
import sys
from pathlib import Path

from p4pf.bench.sizing import sources
from p4pf.bench.sizing.profiles import ProfileError, TrafficProfile, number
from p4pf.replay.capture import Capture


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="CAPTURE|DESCRIPTION.toml")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--udp-timeout",
        type=float,
        default=sources.UDP_TIMEOUT,
        metavar="SECONDS",
        help="the silence after which a UDP flow counts as new (default %(default)s)",
    )


def _from_capture(path: str, udp_timeout: float) -> TrafficProfile:
    with Capture(path) as capture:
        profile = sources.from_frames(capture, capture.name, udp_timeout)
    if capture.cut:
        print(f"p4pf: warning: {capture.name} ends inside a frame", file=sys.stderr)
    if profile.source["forgotten_flows"]:
        print("p4pf: warning: too many UDP flows to remember; new ones may be overcounted", file=sys.stderr)
    return profile


def run(args: argparse.Namespace) -> int:
    if args.output and args.output.exists() and args.source != "-" and args.output.samefile(args.source):
        raise ProfileError(f"{args.output}: the profile would overwrite its own source")
    if args.source.endswith(".toml"):
        profile = sources.from_description(Path(args.source))
    else:
        profile = _from_capture(args.source, number(args.udp_timeout, "--udp-timeout"))
    if args.output:
        args.output.write_text(profile.dump())
    else:
        print(profile.dump(), end="")
    return 0
