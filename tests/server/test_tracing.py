import json
import subprocess
import sys

from tests.support import ROOT


def test_one_trace_follows_a_request_through_all_four_frameworks():
    command = [sys.executable, "-m", "tests.server.traced_chain"]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(printed) == [
        "caller",
        "invoke_agent adk",
        "invoke_agent pydantic_ai",
        "invoke_agent langgraph",
        "invoke_agent semantic_kernel",
    ]
