"""Each example, run as its reader would run it."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from any2a import RemoteAgent
from any2a.testing import Call, ScriptedModel
from tests.cli.processes import running, wait_until_served

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(autouse=True)
def without_keys(monkeypatch):
    for name in ["OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "A2A_TOKEN"]:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.timeout(400)
def test_the_shop_answers_through_four_frameworks_and_leaves_nothing_running(tmp_path):
    command = [sys.executable, EXAMPLES / "shop/demo.py"]
    demo = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=tmp_path
    )

    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "Traceback" not in demo.stderr
    assert "scripted model" in demo.stdout
    question, order, approval = demo.stdout.split("Customer: ")[1:]
    assert "\n  front_desk: Using stock\n" in question
    assert "\n    stock: Using check_stock\n" in question
    assert "14 of CHAISE-ERGO are in stock. 6 of CHAISE-ERGO cost EUR 1344.60." in question
    assert "66 in, 42 out, in 6 model requests" in question
    assert "\n    orders: Rows in order.xlsx: 1\n" in order
    assert "Front desk: Approve" in order
    assert "receipt" not in order
    assert "Front desk: Order 1 is placed: 6 of CHAISE-ERGO." in approval
    assert "[receipt-1.txt] Order 1 for customer-17: 6 of CHAISE-ERGO" in approval
    assert "55 in, 35 out, in 5 model requests" in approval

    ports = set(re.findall(r"127\.0\.0\.1:(\d+)", demo.stdout))
    assert len(ports) == 4
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port))).close()


async def test_math_adds_locally_and_subtracts_through_mcp():
    script = [
        Call("add", a=40, b=7),
        lambda request: Call("minus", a=json.loads(request.results[0])["result"], b=5),
        lambda request: request.results[0],
    ]
    with ScriptedModel(script) as model:
        env = {**os.environ, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
        with running("serve", EXAMPLES / "math/agent.py", "--port", "0", env=env) as process:
            async with RemoteAgent(wait_until_served(process)[0]) as agent:
                card = await agent.card()
                reply = await agent.ask("What is 40 + 7 - 5?")

    assert {"add", "minus"} <= {skill.name for skill in card.skills}
    assert json.loads(reply.text)["structuredContent"] == {"result": 42}


def test_the_notebook_is_saved_clean_and_runs_twice_in_one_kernel(tmp_path):
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)

    # The second time through, each cell is also run twice in a row.
    sources = [*code, *(source for source in code for _ in range(2))]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    NotebookClient(notebook, timeout=150).execute(cwd=tmp_path)

    printed = "".join(out.get("text", "") for cell in notebook.cells for out in cell.outputs)
    for line in ["Best match: stock", "Front desk: 14 of CHAISE-ERGO are in stock.", "Stopped."]:
        assert printed.count(line) == 3, printed
