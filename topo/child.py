"""A child process that dies with its parent, and whose output is kept."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from p4pf.common.errors import SetupError
from p4pf.topo import tether

START_SECONDS = 600.0
STOP_SECONDS = 10.0
_KEPT_LINES = 2000


def p4pf_command(*arguments: str) -> list[str]:
    """The command line of `p4pf`, from this installation whatever PATH holds."""
    return [sys.executable, "-P", "-m", "p4pf.cli", *arguments]


def pfctl_command(socket: object) -> list[str]:
    """The same for `p4pfctl`, aimed at a control socket."""
    entry = "import sys; from p4pf.cli.pfctl.main import main; sys.exit(main())"
    return [sys.executable, "-P", "-c", entry, "--socket", str(socket)]


class Child:
    """Create it on a thread that outlives it: the kernel ties a child to the thread that made it."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        on_line: Callable[[str], None] | None = None,
        orphan_signal: int = signal.SIGTERM,
        environment: Mapping[str, str] | None = None,
        umask: int = -1,
    ) -> None:
        self.name = name
        self.ready_line: str | None = None
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._on_line = on_line
        self._settled = threading.Event()
        tethered = [sys.executable, "-I", "-S", tether.__file__, str(os.getpid()), str(int(orphan_signal))]
        # Its own session keeps Ctrl-C away from it, so the parent stops things in order.
        self.process = subprocess.Popen(
            [*tethered, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
            umask=umask,
            env={**os.environ, **(environment or {})},
        )
        self._reader = threading.Thread(target=self._drain, name=f"{name} output", daemon=True)
        self._reader.start()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def output(self) -> str:
        """The latest lines of both output streams."""
        return "\n".join(self._lines.copy())

    def wait_ready(self, probe: Callable[[], bool] = lambda: False) -> None:
        """Returns once the child prints a line starting `ready`, or `probe` holds."""
        deadline = time.monotonic() + START_SECONDS
        while not self._settled.wait(0.05):
            if probe():
                return
            if time.monotonic() > deadline:
                self.stop()
                raise SetupError(f"{self.name} was not ready after {START_SECONDS:.0f} seconds")
        if self.ready_line is None:
            raise SetupError(self.wait())

    def ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return not self.running

    def wait(self) -> str:
        """Waits for the child to end, and says in one line how it did."""
        status = self.process.wait()
        self._reader.join(STOP_SECONDS)
        if status < 0:
            return f"{self.name} was killed by signal {-status} ({signal.strsignal(-status)})"
        last = f": {self._lines[-1].strip()}" if self._lines else ""
        return f"{self.name} exited with status {status}{last}"

    def stop(self) -> None:
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)
        self.ends_within(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self.wait()

    def _signal(self, number: int) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def _drain(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as stream:
            for line in filter(None, map(str.rstrip, stream)):
                self._lines.append(line)
                if self.ready_line is None and line.startswith("ready"):
                    self.ready_line = line
                    self._settled.set()
                elif self._on_line:
                    # The pipe must keep draining even if whoever reads our own output has gone.
                    with contextlib.suppress(OSError):
                        self._on_line(line)
        self._settled.set()
