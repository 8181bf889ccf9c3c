import json
import subprocess
import sys

from tests.support import ROOT


def printed_by(script):
    command = [sys.executable, "-m", f"tests.server.{script}"]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def test_one_trace_follows_a_request_through_four_frameworks():
    assert printed_by("traced_chain") == [
        "caller",
        "invoke_agent adk",
        "invoke_agent pydantic_ai",
        "invoke_agent langgraph",
        "invoke_agent semantic_kernel",
    ]


def test_a_span_has_the_usage_and_only_a_failure_is_an_error():
    done, paused, failed = printed_by("traced_turns")

    usage = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "any2a.usage.requests"
    assert [done[name] for name in usage] == [paused[name] for name in usage] == [31, 10, 2]
    assert [(span["status"], span.get("error.type")) for span in (done, paused, failed)] == [
        ("UNSET", None),
        ("UNSET", None),
        ("ERROR", "KeyError"),
    ]
    assert paused["a2a.task.state"] == "input-required"
