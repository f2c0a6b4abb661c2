import pytest
from analysis_support import NET_FILE

from p4pf.cli.main import main


@pytest.fixture
def p4pf(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, net=True, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        status = main([*line.split(), *(["--net", str(NET_FILE)] * net)])
        return status, *capsys.readouterr()

    return run
