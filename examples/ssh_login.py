"""A host passes only while its user is logged in to a real sshd on the firewall's own host."""

import os
import shlex
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from examples.private_accounts import add_users
from examples.stage import (
    CURL,
    CURL_REFUSED,
    FILES,
    INSIDE,
    LAPTOP,
    OUTSIDE,
    PATIENCE,
    REMOTE,
    SCRATCH,
    SOCKET,
    Result,
    Stage,
    check,
    main,
    program,
    show,
    soon,
)
from p4pf.common.tools import run_tool
from p4pf.topo.child import Child, p4pf_command

AUTH = shlex.join(p4pf_command("auth"))
SSH_CONFIG = f"""\
IdentityFile {SCRATCH}/user_key
IdentityAgent none
UserKnownHostsFile {SCRATCH}/known_hosts
KexAlgorithms curve25519-sha256
BatchMode yes
"""
# ann can do nothing but log in. bob has a shell.
SSHD_CONFIG = f"""\
HostKey {SCRATCH}/host_key
AuthorizedKeysFile {SCRATCH}/user_key.pub
PasswordAuthentication no
DisableForwarding yes
PidFile none
Match User ann
    ForceCommand exec {AUTH}
"""
# Prints how an attempt to connect ends, for each Unix socket or local port that it is given.
TRY = """\
import errno, socket, sys
for place in sys.argv[1:]:
    print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex(place), "open"))
"""


def start_sshd(stage: Stage) -> None:
    for key in ("host_key", "user_key"):
        run_tool(program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", str(SCRATCH / key))
    (SCRATCH / "known_hosts").write_text(f"{INSIDE} {(SCRATCH / 'host_key.pub').read_text()}")
    (SCRATCH / "ssh_config").write_text(SSH_CONFIG)
    sshd = Path(program("sshd"))
    # From OpenSSH 9.8 on, sshd has helpers, which an unpacked copy must be told the place of.
    helpers = {f"Sshd{part.title()}Path": f"lib/openssh/sshd-{part}" for part in ("session", "auth")}
    paths = {option: sshd.parents[1] / path for option, path in helpers.items()}
    options = "".join(f"{option} {path}\n" for option, path in paths.items() if path.exists())
    (SCRATCH / "sshd_config").write_text(options + SSHD_CONFIG)
    Path("/run/sshd").mkdir()
    stage.serve("self", 22, sshd, "-D", "-e", "-f", SCRATCH / "sshd_config")


class Logins:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.firewall = stage, stage.firewall
        self.ssh = (program("ssh"), "-F", str(SCRATCH / "ssh_config"))
        add_users("ann", "bob")
        (SCRATCH / "authpf").mkdir()
        shutil.copyfile(FILES / "authpf.rules", SCRATCH / "authpf/authpf.rules")
        start_sshd(stage)
        stage.serve_web("internet", 80)

    def steps(self) -> list[Callable[[], None]]:
        return [self.before, self.logout, self.killed, self.detached, self.confined]

    def is_blocked(self) -> bool:
        return self.stage.run("laptop", CURL, f"http://{REMOTE}/").returncode == CURL_REFUSED

    def log_in(self, user: str, *command: str) -> Child:
        ssh = self.stage.spawn("laptop", *self.ssh, "-T", f"{user}@{INSIDE}", *command)
        ssh.wait_ready(lambda: "Hello" in ssh.output)
        show(f"laptop$ ssh {user}@{INSIDE} &", ssh.output)
        seen = self.stage.run("laptop", CURL, f"http://{REMOTE}/").stdout.strip()
        check(seen == OUTSIDE, "the laptop passes")
        return ssh

    def ends_by(self, ending: Callable[[], None]) -> None:
        with self.stage.lab.inside("laptop"), socket.create_connection((REMOTE, 80), PATIENCE) as download:
            download.sendall(b"GET /stream HTTP/1.0\r\n\r\n")
            check(download.recv(1), "an endless download is under way")
            ending()
            check(soon(lambda: not self.web_states()), "the laptop's states are gone")
            check(_breaks(download), "the download has stopped")
        check(not self.firewall.anchors("authpf"), "its rules are gone")
        check(not self.firewall.addresses("authpf_users") and self.is_blocked(), "and it is blocked again")

    def web_states(self) -> bool:
        return any(state["dst"]["port"] == 80 for state in self.firewall.states())

    def as_bob(self, command: str) -> Result:
        return self.stage.lab.run("laptop", *self.ssh, f"bob@{INSIDE}", command)

    def before(self) -> None:
        """Before any login"""
        check(self.is_blocked(), "the laptop is blocked")

    def logout(self) -> None:
        """Log in, and log out"""
        ssh = self.log_in("ann")
        (anchor,) = self.firewall.anchors("authpf")
        rules = self.stage.lab.firewall.pfctl("-a", anchor, "-s", "rules")
        show(f"fw# p4pfctl -a '{anchor}' -s rules", rules)
        check(f"from {LAPTOP} " in rules and 'label "ann"' in rules, "the rules have her address and name")
        check(self.firewall.addresses("authpf_users") == [LAPTOP], "her address is in <authpf_users>")
        self.ends_by(ssh.stop)

    def killed(self) -> None:
        """Log in, and kill the login process with SIGKILL"""
        ssh = self.log_in("ann")
        (anchor,) = self.firewall.anchors("authpf")
        pid = self.firewall.rules(anchor)[0]["pid"]
        self.ends_by(lambda: os.kill(pid, signal.SIGKILL))
        check(soon(lambda: not ssh.running), "ssh has heard that the session is over")

    def detached(self) -> None:
        """Log in from a shell, with a process that the end of the session does not reach"""
        self.ends_by(self.log_in("bob", f"setsid --wait {AUTH}").stop)

    def confined(self) -> None:
        """See what else a user with a shell on self can do"""
        for command, cause, claim in (
            (f'SSH_CLIENT="10.0.0.3 ${{SSH_CLIENT#* }}" {AUTH}', "SSH_CLIENT is not", "choose his address"),
            (f"{AUTH} --rules {SCRATCH}/authpf/authpf.rules", "only root", "choose his rules"),
        ):
            result = self.as_bob(command)
            check(result.returncode == 1 and cause in result.stderr, f"bob cannot {claim}")
        p4runtime = (self.stage.children[0].ready_line or "").rpartition("unix:")[2]
        places = (f"{SOCKET}.auth", str(SOCKET), f"{SOCKET}.log", p4runtime)
        ends = self.as_bob(shlex.join((sys.executable, "-c", TRY, *places))).stdout.split()
        check(
            ends == ["open", "EACCES", "EACCES", "EACCES"],
            "he reaches the auth socket, but not the control socket, the log or P4Runtime",
        )


def _breaks(download: socket.socket) -> bool:
    """Whether the firewall resets the connection, as `block return` does once it has no state."""
    try:
        download.sendall(b"\n")
        soon(lambda: not download.recv(1 << 20))
    except ConnectionError:
        return True
    return False


if __name__ == "__main__":
    main(__doc__, "login.conf", lambda stage: Logins(stage).steps())
