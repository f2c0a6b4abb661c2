"""The FTP proxy's rules let the announced connection through, once, and nothing else."""

from ipaddress import ip_address

from harness import C2, R2, WAN, C, FirewallTest, R, tcp
from p4pf.controller.control import Client
from p4pf.controller.ftp.announcements import End
from p4pf.controller.ftp.openings import Opening

CLIENT, SERVER, PROXY = map(ip_address, (C, R, WAN))
ACTIVE = Opening(SERVER, End(PROXY, 50000), End(CLIENT, 4000), SERVER, 20)
PASSIVE = Opening(CLIENT, End(SERVER, 5000), End(SERVER, 5000), PROXY)


class Modern(FirewallTest):
    slow_on_bmv2 = True
    rules = 'match out on wan from lan:network nat-to 198.51.100.9\nblock all\nanchor "ftp-proxy/*"'

    def open(self, opening):
        firewall = Client(self.firewall.socket)
        firewall.load(opening.rules(firewall.dialect()), anchor="ftp-proxy/1")

    def runTest(self):
        self.open(ACTIVE)
        for stray in (tcp(R2, WAN, 6000, 50000), tcp(R, WAN, 6000, 50001)):
            self.expect_dropped(stray, "match")
        syn = self.expect_forwarded(tcp(R, WAN, 6000, 50000), "lan")
        self.assertEqual((syn.src, syn.sport, syn.dst, syn.dport), (R, 20, C, 4000))
        self.expect_dropped(tcp(R, WAN, 6001, 50000), "match")

        self.open(PASSIVE)
        for stray in (tcp(C2, R, 6000, 5000), tcp(C, R2, 6000, 5000), tcp(C, R, 6000, 5001)):
            self.expect_dropped(stray, "match")
        for _ in range(2):  # a repeated SYN is the same connection
            syn = self.expect_forwarded(tcp(C, R, 6000, 5000), "wan")
            self.assertEqual((syn.src, syn.dst, syn.dport), (WAN, R, 5000))
        self.expect_dropped(tcp(C, R, 6001, 5000), "match")


class Classic(Modern):
    rules = """nat-anchor "ftp-proxy/*"
        rdr-anchor "ftp-proxy/*"
        nat on wan from lan:network to any -> 198.51.100.9
        block all
        anchor "ftp-proxy/*"
        """
