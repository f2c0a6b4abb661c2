"""Files as editors save them, through the firewall's start, its socket and its journal."""

import subprocess
from dataclasses import replace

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


def test_a_reload_has_the_root_of_the_start(controller, tmp_path):
    root, other = tmp_path / "root", tmp_path / "other"
    (root / "etc").mkdir(parents=True)
    other.mkdir()
    (root / "etc/services").write_text("ssh 2222/tcp\n")
    (root / "etc/hosts").write_text("192.0.2.9 villain\n")
    controller.startup = replace(controller.startup, root=root)
    controller.start()
    for flags, port in (([], 2222), (["--root", other], 22)):
        assert f"port = {port}\n" in controller.out("-nvf-", *flags, stdin="block proto tcp to port ssh\n")
        controller.out("-f-", *flags, stdin="block proto tcp to port ssh\n")
        assert controller.out("-sr").endswith(f"port = {port}\n")
    controller.out("-t", "t", "-Ta", "villain")
    assert controller.out("-t", "t", "-Ts") == "   192.0.2.9\n"
    root.rename(tmp_path / "gone")
    code, _, err = controller.run("-f-", stdin="pass\n")
    assert code == 1 and "give --root" in err
