"""A web server for labs: web_server.py PORT

/bytes/N   N bytes that `content` can predict
/stream    such bytes without end, until the server gets SIGUSR1
otherwise  the client's address, as the server sees it
"""

import hashlib
import itertools
import signal
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler

BLOCK_BYTES = 1 << 14
_end_streams = threading.Event()


def blocks() -> Iterator[bytes]:
    """No two are alike, so a lost, repeated or misplaced byte shows."""
    return (hashlib.shake_128(b"%d" % number).digest(BLOCK_BYTES) for number in itertools.count())


def content(size: int) -> bytes:
    return b"".join(itertools.islice(blocks(), size // BLOCK_BYTES + 1))[:size]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        if self.path == "/stream":
            for block in blocks():
                self.wfile.write(block)
                if _end_streams.wait(0.02):
                    return
        elif self.path.startswith("/bytes/"):
            self.wfile.write(content(int(self.path.removeprefix("/bytes/"))))
        else:
            self.wfile.write(f"{self.address_string()}\n".encode())

    def address_string(self) -> str:
        return self.client_address[0].removeprefix("::ffff:")


class _Server(socketserver.ThreadingTCPServer):
    # Not http.server's own class, which looks its name up in DNS.
    address_family = socket.AF_INET6
    allow_reuse_address = True
    daemon_threads = True


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: _end_streams.set())
    with _Server(("::", int(sys.argv[1])), _Handler) as server:
        print("ready", flush=True)
        server.serve_forever()
