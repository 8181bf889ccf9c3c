"""Each extra alone, in a clean environment outside the checkout, serves its framework's agent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from any2a import RemoteAgent
from any2a.testing import ScriptedModel
from tests import environments
from tests.frameworks import FRAMEWORKS
from tests.support import ROOT, Wire, eventually, free_port, listens

UV = Path(sys.executable).with_name("uv")

PLAIN_FUNCTION = "def stock(text):\n    return 'Three.'\nagent = stock"


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl")).as_uri()


@pytest.fixture(scope="session")
def bytecode(tmp_path_factory):
    """Outlives an environment, since compiling a framework is most of the cost of starting it."""
    return str(tmp_path_factory.mktemp("bytecode"))


def extra_of(name):
    return name.replace("_", "-")


def install(requirement, folder, environment=None):
    source = environments.HERE / f"{environment}.txt" if environment else ROOT / "constraints.txt"
    pins = folder.with_name("pins.txt")
    pins.write_text(source.read_text().replace("-e .\n", ""))
    subprocess.run([UV, "venv", "-q", "--clear", "--python", sys.executable, folder], check=True)
    subprocess.run([UV, "pip", "install", "-q", "-p", folder, "-c", pins, requirement], check=True)
    return folder / "bin"


async def check_serving(program, folder, bytecode):
    port = free_port()
    wire = Wire(f"http://127.0.0.1:{port}")
    with ScriptedModel(["Three."]) as model:
        variables = os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
        variables |= {"PYTHONPATH": "", "PYTHONPYCACHEPREFIX": bytecode}
        command = [program, "serve", "stock.py:agent", "--port", str(port)]
        with subprocess.Popen(command, cwd=folder, env=variables) as server:
            try:
                await eventually(lambda: listens(port) or server.poll() is not None, seconds=240)
                assert (await wire.card())["name"] == "stock"
                assert "<html" in (await wire.http("GET")).text
                assert (await RemoteAgent(wire.url).ask("How many?")).text == "Three."
            finally:
                server.kill()


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["", *FRAMEWORKS])
async def test_an_extra_alone_serves_its_agent(name, wheel, bytecode, tmp_path):
    framework = FRAMEWORKS.get(name)
    program = framework.smallest_agent if framework else PLAIN_FUNCTION
    assert program, f"Add SMALLEST_AGENT to tests/frameworks/{name}.py."
    (tmp_path / "stock.py").write_text(program)

    for origin in (wheel, f"git+{ROOT.as_uri()}"):
        requirement = f"any2a[{extra_of(name)}] @ {origin}"
        programs = install(requirement, tmp_path / "venv", framework and framework.environment)

        await check_serving(programs / "any2a", tmp_path, bytecode)


@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_the_adk_extra_resolves_beside_adks_own_extensions(python, wheel):
    wanted = f"any2a[adk] @ {wheel}\ngoogle-adk[extensions]"
    command = [UV, "pip", "compile", "--python-version", python, "-"]
    resolved = subprocess.run(command, input=wanted, capture_output=True, text=True)

    assert resolved.returncode == 0, resolved.stderr
    # uv only warns of an extra that a package does not have.
    assert "\nlitellm==" in resolved.stdout


def test_without_an_extra_the_error_names_it(wheel, tmp_path):
    python = install(f"any2a @ {wheel}", tmp_path / "venv") / "python"
    serve = "import any2a; from any2a.auth import Jwt; any2a.to_a2a(lambda text: text, {})".format
    for code, extra in [
        *((f"import any2a_{name}", extra_of(name)) for name in FRAMEWORKS),
        (serve("store='sqlite:///a.db'"), "sqlite"),
        (serve("store='postgresql://localhost/a'"), "postgres"),
        (serve("auth=Jwt('https://login.example.com', audience='a')"), "jwt"),
        (serve("grpc_port=50051"), "grpc"),
        ("from any2a.testing import AdapterContract", "testing"),
    ]:
        failure = subprocess.run([python, "-c", code], cwd=tmp_path, capture_output=True, text=True)
        assert f"with its {extra!r} extra" in failure.stderr.splitlines()[-1]

    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    assert len(list(packages.glob("any2a*/py.typed"))) == 1 + len(FRAMEWORKS)
