"""Print this machine's network as a net.toml, for the tools that check rules where the machine is not.

p4pf net > net.toml
p4pf diff old.conf pf.conf --net net.toml
"""

import argparse

from p4pf.compiler import linux


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int:
    print(linux.describe(), end="")
    return 0
