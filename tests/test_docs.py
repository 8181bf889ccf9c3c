"""The manual's Python runs, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from any2a.testing import ScriptedModel
from tests.environments import python_of
from tests.frameworks import FRAMEWORKS
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The tutorial is several programs, and has a test of its own.
PROGRAMS = [p for p in PAGES if PYTHON.search(p.read_text()) and p.name != "tutorial.md"]


def name(page):
    return str(page.relative_to(ROOT))


def python_for(page):
    framework = FRAMEWORKS.get(page.stem.replace("-", "_"))
    environment = framework and framework.environment
    return python_of(environment) if environment else sys.executable


@pytest.mark.parametrize("page", PROGRAMS, ids=name)
def test_the_code_runs(page, tmp_path):
    """A page's blocks, pasted one after another into a file, are a plain program."""
    (tmp_path / "page.py").write_text("\n".join(PYTHON.findall(page.read_text())))
    with ScriptedModel() as model:
        environment = os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
        subprocess.run([python_for(page), "page.py"], cwd=tmp_path, env=environment, check=True)
        assert model.errors == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
