import os
import subprocess
import sys

import pytest
from language_support import NETWORK, errors, load

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.load import parse_table_file

PORTS = "{" + " ".join(map(str, range(1, 1001))) + "}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"pass proto tcp from port {PORTS} to port {PORTS}", "120,000 rules"),
        ('a = "' + "x" * 999 + '"\n' + "a = $a $a\n" * 40, "longer than 1 MiB"),
        ('a = "' + "x" * 999_999 + '"\n' + "b = $a\n" * 34, "more than 32 MiB"),
        ("pass from " + "{" * 5000, "nest more than 32"),
        ("anchor {\n" * 5000, "nest more than 64"),
        ('anchor "' + "a/" * 65 + 'b"', "nest more than 64"),
        ("\n" * (limits.LINES + 1), "5,000,000 lines"),
        ("pas\n" * 5000, "too many errors"),
        ("pass probability " + "9" * 5000, "from 0 to 1"),
        ("set limit states " + "9" * 5000, "must be from"),
    ],
    ids=lambda value: value[:24],
)
def test_past_a_limit(text, cause):
    assert cause in errors(text)[-1].cause


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    assert "256 MiB" in errors(tmp_path / "large")[0].cause


def test_a_text_that_is_too_large(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    assert "larger than the limit" in errors("#" * 11)[0].cause


def test_at_the_depth_limits():
    assert len(load("anchor {\n" * 64 + "}\n" * 64).anchors) == 64
    assert len(load("pass from " + "{" * 32 + "::1" + "}" * 32).rules) == 1


def test_too_many_table_entries():
    with pytest.raises(ConfigError, match="2,000,000 table entries"):
        parse_table_file("::1\n" * (limits.TABLE_ENTRIES + 1), NETWORK)


@pytest.mark.parametrize("statement", ['include "/self"', 'load anchor a from "/self"'])
def test_a_file_that_reads_itself(tmp_path, statement):
    (tmp_path / "self").write_text(statement)
    assert "more than 16 deep" in errors(statement, root=tmp_path)[-1].cause


def test_includes_that_multiply(tmp_path):
    for level in range(12):
        (tmp_path / str(level)).write_text(f'include "/{level + 1}"\n' * 9 * (level < 11))
    assert "1,000 files" in errors('include "/0"', root=tmp_path)[-1].cause


def test_only_regular_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in errors('include "/pipe"', root=tmp_path)[0].cause
    assert "directory" in errors('table <t> file "/"', root=tmp_path)[0].cause


def test_the_largest_statement_is_refused_within_512_mib():
    script = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (512 << 20,) * 2)
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
try:
    load_ruleset("pass from { " + "::1 " * 8_000_000 + "}", parse_network(""))
except ConfigError as error:
    print(error.diagnostics[0].cause)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "the statement has more than 1,000,000 words\n"
