"""Changing net.toml under a running firewall."""


def load_net(test, text):
    """Puts `text` in force until the test ends. The harness still frames packets as `test.net` says."""

    def put(net):
        test.firewall.net_file.write_text(net)
        test.pfctl("--net", test.firewall.net_file)

    test.addCleanup(put, test.net)
    put(text)
