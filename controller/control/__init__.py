"""The control socket. `Client` is the Python API for programs that steer a running firewall."""

from p4pf.controller.control.client import Client
from p4pf.controller.control.protocol import ControlError, LoadError, TableError, Unreachable, default_socket

__all__ = ["Client", "ControlError", "LoadError", "TableError", "Unreachable", "default_socket"]
