"""A test module that runs in another environment, as one test of this session."""

import subprocess

import pytest

from tests import environments

PROPERTY = "ran_elsewhere"
"""Holds a line for the terminal's summary."""


class ForeignModule(pytest.File):
    def collect(self):
        item = _Run.from_parent(self, name=environments.needed_by(self.path))
        # Each test in it has the usual time limit.
        item.add_marker(pytest.mark.timeout(0))
        yield item


class _Run(pytest.Item):
    def runtest(self):
        python = environments.python_of(self.name)
        command = [python, "-m", "pytest", "--quiet", "--color=no", "-p", "no:cacheprovider"]
        if self.config.getoption("--every-provider"):
            command.append("--every-provider")
        run = subprocess.run(
            [*command, self.path], cwd=self.config.rootpath, capture_output=True, text=True
        )
        counts = ["pytest did not start", *run.stdout.splitlines()][-1]
        self.user_properties.append((PROPERTY, f"{self.parent.nodeid} in {self.name}: {counts}"))
        if run.returncode != pytest.ExitCode.OK:
            pytest.fail(run.stdout + run.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, None, f"{self.parent.nodeid} in the environment {self.name}"
