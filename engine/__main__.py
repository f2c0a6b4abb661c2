"""`python -m p4pf.engine`: the engine as a process, with simple_switch_grpc's options."""

import argparse
import contextlib
import ctypes
import gc
import mmap
import os
import select
import signal
import sys
from functools import partial
from pathlib import Path

from p4pf.common.errors import ReportedError
from p4pf.engine import build
from p4pf.engine.dataplane import Dataplane
from p4pf.engine.errors import EngineError
from p4pf.engine.kernel.capture import Captures
from p4pf.engine.kernel.plane import KernelPlane
from p4pf.engine.p4runtime.device import Device
from p4pf.engine.p4runtime.pipeline import Pipeline
from p4pf.engine.p4runtime.server import Server, Tls, check_address
from p4pf.engine.planes import check_ports
from p4pf.engine.translate.layout import allow_deep_expressions

_ATTACH_SECONDS = 0.2


def _interface(text: str) -> tuple[int, str]:
    port, _, device = text.partition("@")
    if not (port.isdecimal() and device):
        raise argparse.ArgumentTypeError(f"expected PORT@DEVICE, not {text!r}")
    return int(port), device


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m p4pf.engine", description="A P4Runtime switch for v1model."
    )
    add = parser.add_argument
    add_number, add_pem = partial(add, type=int, metavar="N"), partial(add, type=Path, metavar="PEM")
    add(
        "-i",
        "--interface",
        type=_interface,
        action="append",
        default=[],
        metavar="PORT@DEVICE",
        help="add a port",
    )
    add("--kernel", action="store_true", help="run the program in the kernel, as eBPF")
    add("--guard", action="store_true", help="with --kernel and no ports: leave the devices to `p4pf run`")
    add("--await-devices", action="store_true", help="start even if a device is missing")
    add_number("--mark", default=0, help="the packet mark of the frames that it sends")
    add_number("--device-id", default=0, help="the P4Runtime device id (default 0)")
    add_number("--cpu-port", default=255, help="the port of packet-ins and -outs (default 255)")
    add("--grpc-server-addr", default="127.0.0.1:9559", metavar="ADDRESS", help="HOST:PORT or unix:PATH")
    add("--grpc-server-ssl", action="store_true", help="use TLS")
    add_pem("--grpc-server-cert", dest="certificate", help="the switch's certificate")
    add_pem("--grpc-server-key", dest="key", help="the switch's private key")
    add_pem("--grpc-server-cacert", dest="authority", help="the authority that signs clients' certificates")
    add("--grpc-server-with-client-auth", action="store_true", help="require a certificate of every client")
    add("--pcap", type=Path, metavar="DIR", help="write DEVICE_in.pcap and DEVICE_out.pcap here")
    add(
        "--clock-file", type=Path, metavar="FILE", help="take the time from this 8-byte count of microseconds"
    )
    add_number("--seed", help="seed the program's random()")
    add("--sanitize", action="store_true", help="build and run under AddressSanitizer and UBSan")
    return parser.parse_args()


def _tls(options: argparse.Namespace) -> Tls | None:
    key, certificate, authority = options.key, options.certificate, options.authority
    mutual = options.grpc_server_with_client_auth
    if not (options.grpc_server_ssl or key or certificate or authority or mutual):
        return None
    if not (options.grpc_server_ssl and key and certificate):
        raise EngineError("TLS needs --grpc-server-ssl, --grpc-server-cert and --grpc-server-key")
    if mutual and not authority:
        raise EngineError("--grpc-server-with-client-auth needs --grpc-server-cacert")
    return Tls(key.read_bytes(), certificate.read_bytes(), authority.read_bytes() if mutual else None)


def _clock(path: Path | None) -> ctypes.c_uint64 | None:
    if path is None:
        return None
    with path.open("r+b") as file:
        if os.fstat(file.fileno()).st_size < 8:
            raise EngineError(f"{path}: a clock file needs 8 bytes")
        return ctypes.c_uint64.from_buffer(mmap.mmap(file.fileno(), 8))


def _restart_sanitized() -> None:
    """AddressSanitizer has to be the first library in the process."""
    library = build.sanitizer_library()
    if build.sanitizing() and library in os.environ.get("LD_PRELOAD", ""):
        return
    # Python never frees everything, so a leak report would be all noise.
    settings = {build.SANITIZE_VARIABLE: "1", "LD_PRELOAD": f"{library} libstdc++.so.6"}
    os.execve(sys.executable, sys.orig_argv, {"ASAN_OPTIONS": "detect_leaks=0", **os.environ, **settings})


def _signal_pipe() -> int:
    """Signal numbers arrive here whichever thread the kernel picks, and wait until they are read."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda *_: None)
    return reader


def _attend(dataplane: Dataplane | KernelPlane, signals: int) -> None:
    """Takes back devices that are made again, until a signal ends the engine."""
    said: list[str] = []
    while True:
        if select.select([signals], [], [], _ATTACH_SECONDS)[0]:
            if os.read(signals, 1)[0] != signal.SIGUSR1:
                return
            print("\n".join(dataplane.report()), flush=True)
        faults = dataplane.attach_ports()
        if isinstance(dataplane, KernelPlane):
            if count := dataplane.count("lock_timeouts"):
                faults.append(f"{count} packets so far gave up waiting for another core's lock")
            # Whoever started the switch reports devices that are missing.
            for fault in faults:
                if fault not in said and not fault.startswith("device "):
                    print(fault, flush=True)
            said = faults


def _embedded(options: argparse.Namespace) -> Dataplane:
    dataplane = Dataplane(options.cpu_port, options.seed, _clock(options.clock_file))
    for port, device in options.interface:
        dataplane.add_port(port, device, options.pcap, options.mark)
    return dataplane


def _kernel(options: argparse.Namespace) -> KernelPlane:
    if options.clock_file or options.sanitize:
        raise EngineError("--kernel goes with neither --clock-file nor --sanitize")
    allow_deep_expressions()
    return KernelPlane(options.cpu_port, dict(options.interface), options.mark, options.seed, options.guard)


def _run(options: argparse.Namespace) -> None:
    if (options.sanitize or build.sanitizing()) and not options.kernel:
        _restart_sanitized()
    signals = _signal_pipe()
    tls = _tls(options)
    check_address(options.grpc_server_addr, tls)
    check_ports(options.cpu_port, options.interface)
    if options.pcap:
        options.pcap.mkdir(parents=True, exist_ok=True)
    dataplane = _kernel(options) if options.kernel else _embedded(options)
    with contextlib.ExitStack() as stack:
        if (faults := dataplane.attach_ports()) and not options.await_devices:
            raise EngineError(faults[0])
        if options.kernel and options.pcap:
            stack.enter_context(Captures(options.pcap, dict(options.interface).values()))
        device = Device(options.device_id, dataplane)
        server = Server(device, options.grpc_server_addr, tls)
        stack.callback(dataplane.stop)
        stack.callback(server.stop)
        if isinstance(dataplane, Dataplane):
            dataplane.start()
        elif inherited := dataplane.inherit():
            device.run(Pipeline.inherit(*inherited))
        server.start()
        print(
            f"ready: {'kernel switch' if options.kernel else 'embedded engine'} on {server.address}",
            flush=True,
        )
        _attend(dataplane, signals)


def main() -> int:
    # gRPC would add its own lines to our one-line causes.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # A packet-in changes threads several times, and during a long Read or Write waits this long at each.
    sys.setswitchinterval(0.0005)
    # What is imported lives as long as the process, so no search for cycles need walk it.
    gc.freeze()
    try:
        _run(_arguments())
    except ReportedError as error:
        print(f"p4pf engine: {error}", file=sys.stderr)
    except OSError as error:
        print(f"p4pf engine: {error.filename or 'error'}: {error.strerror}", file=sys.stderr)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
