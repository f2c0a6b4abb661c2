"""curl, behind NAT and under a default block, fetches a file from vsftpd in active and in passive mode."""

from collections.abc import Callable

from examples.stage import (
    CURL,
    LAPTOP,
    OUTSIDE,
    REMOTE,
    REMOTE6,
    SCRATCH,
    Stage,
    check,
    main,
    program,
    soon,
)
from examples.web_server import content
from p4pf.topo.child import p4pf_command

DATA = content(100_000)
URL, URL6 = f"ftp://{REMOTE}/file", f"ftp://[{REMOTE6}]/file"
MODES = {
    "PORT": ("--ftp-port", "-", "--disable-eprt"),
    "EPRT": ("--ftp-port", "-"),
    "PASV": ("--disable-epsv",),
    "EPSV": (),
}
VSFTPD = f"""\
listen_ipv6=YES
listen=NO
run_as_launching_user=YES
anonymous_enable=YES
ftp_username=nobody
anon_root={SCRATCH}/ftp
secure_chroot_dir={SCRATCH}/ftp
seccomp_sandbox=NO
isolate=NO
isolate_network=NO
xferlog_enable=YES
log_ftp_protocol=YES
vsftpd_log_file={SCRATCH}/vsftpd.log
"""


class Ftp:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.log = stage, SCRATCH / "vsftpd.log"
        (SCRATCH / "ftp").mkdir()
        (SCRATCH / "ftp/file").write_bytes(DATA)
        (SCRATCH / "vsftpd.conf").write_text(VSFTPD)
        stage.serve("internet", 21, program("vsftpd"), SCRATCH / "vsftpd.conf")

    def steps(self) -> list[Callable[[], None]]:
        return [self.unaided, self.proxied, self.ipv6, self.third_party, self.classic]

    def start_proxy(self, *flags: str) -> None:
        self.stage.spawn("self", *p4pf_command("ftp-proxy", *flags)).wait_ready()

    def fetches(self, mode: str, url: str = URL) -> bool:
        """curl falls back from one mode to another, so the server's log must show which it was."""
        file = SCRATCH / "download"
        file.unlink(missing_ok=True)
        self.log.write_text("")
        result = self.stage.run("laptop", (*CURL, "-o", str(file)), *MODES[mode], url)
        used = [each for each in MODES if f'", "{each}' in self.log.read_text()]
        return result.returncode == 0 and used == [mode] and file.read_bytes() == DATA

    def all_modes(self) -> None:
        for mode in MODES:
            check(self.fetches(mode), f"the file arrived intact by {mode}")
            log = self.log.read_text()
            check(OUTSIDE in log and LAPTOP not in log.replace(",", "."), "the server saw only the gateway")
        check(soon(lambda: not self.stage.firewall.anchors("ftp-proxy")), "the proxy's rules are gone")

    def unaided(self) -> None:
        """Without the proxy"""
        check(self.fetches("EPSV"), "passive mode works, since the LAN may connect anywhere")
        check(not self.fetches("PORT"), "active mode fails")
        check("PORT 10,0,0,2," in self.log.read_text(), "the server was told a private address")

    def proxied(self) -> None:
        """With the proxy, and nothing passed but port 21"""
        self.stage.load("ftp.conf")
        self.start_proxy()
        self.all_modes()

    def ipv6(self) -> None:
        """Over IPv6, with a second proxy"""
        self.start_proxy("--listen", "[fd00::1]:8021")
        for mode in ("EPRT", "EPSV"):
            check(self.fetches(mode, URL6), f"the file arrived intact by {mode}")

    def third_party(self) -> None:
        """Announce another host's address"""
        self.log.write_text("")
        result = self.stage.run("laptop", CURL, "--quote", "PORT 10,0,0,3,200,10", URL)
        check("501" in result.stderr and "PORT" not in self.log.read_text(), "the proxy refuses it")

    def classic(self) -> None:
        """The same in the classic dialect"""
        self.stage.load("ftp-classic.conf")
        self.all_modes()


if __name__ == "__main__":
    main(__doc__, "ftp-unaided.conf", lambda stage: Ftp(stage).steps())
