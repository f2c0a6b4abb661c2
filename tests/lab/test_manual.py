"""The README and the tutorial, run as written, and the links between the pages."""

import os
import re
import shutil
import subprocess

import pytest
from lab_support import ROOT, needs_root, p4pf
from manual_support import BLOCK, follow, shell

from p4pf.cli.main import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_transcript():
    assert follow(PAGES[0], ROOT) >= 2


@needs_root
@pytest.mark.slow
def test_the_readmes_make_targets():
    demo, test = next(
        text for kind, _, text in BLOCK.findall(PAGES[0].read_text()) if kind == "sh"
    ).splitlines()
    assert "Every check passed" in shell(f"export TARGET=embedded\n{demo}", ROOT)
    # That one is running now.
    assert "run_all.py" in shell(test.replace("make", "make --dry-run"), ROOT)


@needs_root
def test_the_tutorial(tmp_path):
    assert follow(ROOT / "docs/tutorial.md", tmp_path) >= 10


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


def test_every_command_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if f"`{name}`" not in reference] == []


def test_completion(tmp_path):
    (tmp_path / "script").write_text(p4pf("completion", "bash").stdout)
    cases = {
        "p4pf tr": "trace",
        "p4pf run --targ": "--target",
        "p4pf run --target e": "embedded",
        "p4pfctl -s st": "states",
        "p4pfctl -t x -T re": "replace reset",
        "p4pfctl --so": "--socket",
        "p4pfctl -f scr": "script",
        "p4pfctl -nvf scr": "script",
        "p4pfctl --net net.toml -nf scr": "script",
        "p4pf lint scr": "script",
    }
    hook = "$(complete -p $1 | grep -o '_[a-z0-9_]*')"
    ask = f'ask() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); set +e; {hook}; echo "${{COMPREPLY[*]}}"; }}'
    output = shell("\n".join([". ./script", ask, *(f"ask {line}" for line in cases)]), tmp_path)
    assert output.splitlines() == list(cases.values())


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not on PATH")
def test_completion_in_zsh(tmp_path):
    (tmp_path / "script").write_text(p4pf("completion", "zsh").stdout)
    script = "source ./script; for hook in $precmd_functions; $hook; print $+_comps[p4pf] $+_comps[p4pfctl]"
    environment = {"HOME": tmp_path, "PATH": os.environ["PATH"]}
    done = subprocess.run(
        ["zsh", "-fc", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("1 1\n", "")
