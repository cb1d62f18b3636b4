import json

import pytest
from click.testing import CliRunner
from fix_trial import FixTrial

from detlint.cli import main


class Project:
    """A folder that is the working directory, and the command run in this process."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.root / name).read_bytes()

    def run(self, *args, stdin=None):
        return CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)

    def findings(self, *args, stdin=None):
        result = self.run("--output-format", "json", *args, stdin=stdin)
        assert result.exit_code in (0, 1), result.stderr
        return json.loads(result.stdout)["findings"]

    def sites(self, *args, stdin=None):
        return [(f["path"], f["line"], f["code"]) for f in self.findings(*args, stdin=stdin)]

    def error(self, *args):
        result = self.run(*args)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder, with nothing that marks a project."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DETLINT_DEBUG", "1")
    for name in ("NO_COLOR", "FORCE_COLOR", "DETLINT_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    return Project(tmp_path)


@pytest.fixture
def project(folder):
    folder.write({"pyproject.toml": ""})
    return folder


@pytest.fixture(scope="session")
def fix_trial(tmp_path_factory):
    trial = FixTrial(lambda: tmp_path_factory.mktemp("run"))
    yield trial
    trial.close()
