"""Write the running firewall's log to standard output, as a live pflog capture.

p4pf log | tcpdump -ner -
p4pf log | tcpdump -ner - 'action block and on wan'
"""

import argparse
import sys
from pathlib import Path

from p4pf.common import unix
from p4pf.controller.control.protocol import default_socket
from p4pf.controller.errors import ControllerError
from p4pf.controller.net.settings import log_socket_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--socket", type=Path, metavar="PATH", help="the firewall's control socket")


def run(args: argparse.Namespace) -> int:
    if sys.stdout.isatty():
        raise ControllerError("the log is a binary capture; read it with `p4pf log | tcpdump -ner -`")
    control = args.socket or default_socket()
    absent = f"{control}: no firewall is running here; see `p4pf run`"
    with unix.connect(log_socket_of(control), absent) as connection:
        while data := connection.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    return 0
