"""The manual's Python runs, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from any2a.testing import ScriptedModel
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])
PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)

# A page's blocks share one namespace and one event loop, as a notebook's cells do.
RUN = """
import ast, asyncio, sys
async def run():
    page = compile(open("page.py").read(), "page.py", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    module = sys.modules["page"] = type(sys)("page")
    if running := eval(page, vars(module)):
        await running
asyncio.run(run())
"""


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if PYTHON.search(p.read_text())], ids=name)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(PYTHON.findall(page.read_text())))
    with ScriptedModel() as model:
        environment = os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
        subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, env=environment, check=True)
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
