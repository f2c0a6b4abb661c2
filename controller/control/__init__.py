"""The control socket. `Client` is the Python API for programs that steer a running firewall."""

from p4pf.controller.control.client import Client
from p4pf.controller.control.protocol import default_socket
from p4pf.controller.errors import ControlError, LoadError, TableError, Unreachable

__all__ = ["Client", "ControlError", "LoadError", "TableError", "Unreachable", "default_socket"]
