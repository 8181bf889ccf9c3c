"""Each extra alone, in a clean environment outside the checkout, serves its framework's agent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from any2a import RemoteAgent
from any2a.testing import ScriptedModel
from tests.support import ROOT, Wire, eventually, free_port, listens

UV = Path(sys.executable).with_name("uv")

AGENTS = {
    "": "def stock(text):\n    return 'Three.'\nagent = stock",
    "adk": """
from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm
agent = LlmAgent(name="stock", model=OpenAILlm(model="scripted"))
""",
    "pydantic-ai": """
from pydantic_ai import Agent
agent = Agent("openai-chat:scripted", name="stock")
""",
    "langgraph": """
from langchain.agents import create_agent
agent = create_agent("openai:scripted", name="stock")
""",
    "semantic-kernel": """
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
agent = ChatCompletionAgent(name="stock", service=OpenAIChatCompletion(ai_model_id="scripted"))
""",
}


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl")).as_uri()


def install(requirement, folder):
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    pins = ROOT / "constraints.txt"
    subprocess.run([UV, "pip", "install", "-q", "-p", folder, "-c", pins, requirement], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("extra", AGENTS)
async def test_an_extra_alone_serves_its_agent(extra, source, wheel, tmp_path):
    origin = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    programs = install(f"any2a[{extra}] @ {origin}", tmp_path / "venv")
    (tmp_path / "stock.py").write_text(AGENTS[extra])
    port = free_port()
    wire = Wire(f"http://127.0.0.1:{port}")

    with ScriptedModel(["Three."]) as model:
        environment = os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
        command = [programs / "any2a", "serve", "stock.py:agent", "--port", str(port)]
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
            try:
                await eventually(lambda: listens(port) or server.poll() is not None, seconds=120)
                assert (await wire.card())["name"] == "stock"
                assert "<html" in (await wire.http("GET")).text
                assert (await RemoteAgent(wire.url).ask("How many?")).text == "Three."
            finally:
                server.kill()


def test_without_an_extra_the_error_names_it(wheel, tmp_path):
    python = install(f"any2a @ {wheel}", tmp_path / "venv") / "python"
    serve = "import any2a; from any2a.auth import Jwt; any2a.to_a2a(lambda text: text, {})".format
    for code, extra in [
        *((f"import any2a_{name.replace('-', '_')}", name) for name in AGENTS if name),
        (serve("store='sqlite:///a.db'"), "sqlite"),
        (serve("store='postgresql://localhost/a'"), "postgres"),
        (serve("auth=Jwt('https://login.example.com', audience='a')"), "jwt"),
        (serve("grpc_port=50051"), "grpc"),
        ("from any2a.testing import AdapterContract", "testing"),
    ]:
        failure = subprocess.run([python, "-c", code], cwd=tmp_path, capture_output=True, text=True)
        assert f"with its {extra!r} extra" in failure.stderr.splitlines()[-1]

    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    assert len(list(packages.glob("any2a*/py.typed"))) == 5
