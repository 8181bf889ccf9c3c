"""The contract catches faulty adapters, and lets none excuse itself without a reason."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from any2a.testing import AdapterContract

EXAMPLE = Path(__file__).parents[1] / "examples" / "third_party_adapter"

# The example adapter with one piece of its source replaced, and the test that must notice.
FAULTS = {
    "forgets": (
        "turn.save(json.dumps(messages).encode())",
        "pass",
        "test_a_follow_up_has_each_earlier_turn_once",
    ),
    "ignores_no": (
        "turn.answers.items() if answer]",
        "turn.answers.items()]",
        "test_no_as_people_type_it_never_runs_the_tool",
    ),
    "keeps_refused_input": (
        "messages.pop()",
        "pass",
        "test_input_that_the_model_refuses_is_dropped",
    ),
    "leaks_instructions": (
        "description=agent.description",
        "description=agent.description or agent.instructions",
        "test_only_the_model_sees_the_instructions[bare]",
    ),
    "leaks_arguments": (
        "Progress.using(event.name)",
        "Progress(str(event))",
        "test_progress_names_a_tool_while_it_runs_and_tells_no_more",
    ),
    "changes_the_agent": (
        "agent = self._agent\n",
        "agent = self._agent; agent.tools.append(agent.tools[0])\n",
        "test_serving_leaves_the_agent_as_it_was",
    ),
    "starts_afresh": (
        "turn.load(_MESSAGES.validate_json)",
        "turn.load(lambda state: state[:1] == b'[' and json.loads(state))",
        "test_unreadable_state_fails_the_turn_and_is_kept[garbled]",
    ),
}

FAULTY_SUITE = """
import any2a_{name}, test_contract

class TestFaulty(test_contract.TestThimble):
    def build(self, spec):
        return any2a_{name}.ThimbleAdapter(super().build(spec))
"""


def test_each_planted_fault_fails_its_test(tmp_path):
    source = (EXAMPLE / "any2a_thimble.py").read_text()
    for name, (right, wrong, _) in FAULTS.items():
        assert source.count(right) == 1
        (tmp_path / f"any2a_{name}.py").write_text(source.replace(right, wrong))
        (tmp_path / f"test_{name}.py").write_text(FAULTY_SUITE.format(name=name))
    tests = [f"test_{name}.py::TestFaulty::{test}" for name, (_, _, test) in FAULTS.items()]
    env = {"PYTHONPATH": str(EXAMPLE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "400"}

    report = subprocess.run(
        [sys.executable, "-m", "pytest", "--tb=short", *tests],
        cwd=tmp_path,
        env=os.environ | env,
        capture_output=True,
        text=True,
    ).stdout

    assert [test for test in tests if f"FAILED {test} - " not in report] == [], report
    # They fail on what they check, with pytest's explanation, and not because nothing ran.
    assert "Differing items" in report and "NameError" not in report and "SyntaxError" not in report


def suite(**attributes):
    return type("Suite", (AdapterContract,), attributes)


def test_a_gap_takes_out_its_own_tests_and_no_others():
    narrow = suite(gaps={"mcp": "It has no MCP client."})
    whole_again = type("Wider", (narrow,), {"gaps": {}})

    def missing(suite):
        return [
            name for name in dir(suite) if name.startswith("test_") and not getattr(suite, name)
        ]

    assert missing(narrow) == ["test_mcp_tools_are_shown_and_work_and_end_with_the_server"]
    assert missing(whole_again) == []


def test_a_gap_needs_a_known_name_and_a_reason():
    with pytest.raises(ValueError, match="Choose from: approvals"):
        suite(gaps={"memory": "Too hard."})
    with pytest.raises(ValueError, match="must say why"):
        suite(gaps={"mcp": " "})


def test_a_test_cannot_be_replaced():
    with pytest.raises(TypeError, match="Declare what the framework cannot do"):
        suite(test_the_answer_arrives_once=lambda self: None)
