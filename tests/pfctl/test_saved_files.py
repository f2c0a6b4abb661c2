"""Files as editors save them, through the firewall's start, its socket and its journal."""

import subprocess

from pfctl_support import NET

from p4pf.topo.child import p4pf_command

COMMENT = b"# caf\xe9\r\n"
RULES = b"\xef\xbb\xbf" + COMMENT + b"block in \\\r\n on lan\r\n# was:\rpass all\r\n"


def test_a_start_a_load_and_a_restart(controller):
    startup = controller.startup
    startup.file.write_bytes(RULES)
    startup.net.write_bytes(COMMENT + NET.encode())
    controller.out("-f-", "--net", startup.net, stdin=RULES)
    for _ in range(2):
        assert controller.out("-sr") == "block drop in on lan all\n"
        controller.start()
    startup.journal.unlink()
    assert controller.start().out("-sr") == "block drop in on lan all\n"


def test_optimize_gives_a_comment_back_as_it_came(tmp_path):
    (tmp_path / "net.toml").write_text(NET)
    command = p4pf_command("optimize", "-", "--net", str(tmp_path / "net.toml"))
    done = subprocess.run(command, input=RULES + b"pass out\r\npass out\r\n", capture_output=True, check=True)
    assert done.stdout == b"# caf\xe9\nblock in \\\n on lan\n# was:\rpass all\npass out\n"


def test_the_client_brings_the_roots_names(controller, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/services").write_bytes(COMMENT + b"ssh 2222/tcp\r\n")
    text, line = "block proto tcp to port ssh\n", "block drop proto tcp from any to any port = {}\n"
    for flags, port in ((["--root", tmp_path], 2222), ([], 22), (["--root", tmp_path, "-v"], 2222)):
        controller.out("-f-", *flags, stdin=text)
        assert controller.out("-sr") == line.format(port)
