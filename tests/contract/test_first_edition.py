"""A subclass written for the first release still passes, and still has its faults caught.

`released/` holds that release's example adapter and its subclass. Change nothing in it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from any2a.testing import AdapterContract
from any2a.testing.contract.editions import FIRST_EDITION

RELEASED = Path(__file__).parent / "released"

# The adapter with one piece of its source replaced, and the test that must notice.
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

SUITE = """
import any2a_{name}, thimble_contract

class TestAdapter(thimble_contract.TestThimble):
    def build(self, spec):
        return any2a_{name}.ThimbleAdapter(super().build(spec))
"""


def test_the_released_adapter_passes_and_each_planted_fault_fails_its_test(tmp_path):
    source = (RELEASED / "any2a_thimble.py").read_text()
    (tmp_path / "test_thimble.py").write_text(SUITE.format(name="thimble"))
    for name, (right, wrong, _) in FAULTS.items():
        assert source.count(right) == 1
        (tmp_path / f"any2a_{name}.py").write_text(source.replace(right, wrong))
        (tmp_path / f"test_{name}.py").write_text(SUITE.format(name=name))
    faulty = {f"test_{name}.py::TestAdapter::{test}" for name, (_, _, test) in FAULTS.items()}
    path = os.pathsep.join([str(RELEASED), *sys.path])
    env = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "400"}

    report = subprocess.run(
        [sys.executable, "-m", "pytest", "--tb=short", "-rA", "test_thimble.py", *faulty],
        cwd=tmp_path,
        env=os.environ | env,
        capture_output=True,
        text=True,
    ).stdout

    assert set(re.findall(r"^(?:FAILED|ERROR) (test_\S+)", report, re.MULTILINE)) == faulty, report
    assert report.count("\nPASSED test_thimble.py") == 58
    # They fail on what they check, with pytest's explanation, and not because nothing ran.
    assert "Differing items" in report and "NameError" not in report and "SyntaxError" not in report


def test_the_first_edition_has_lost_no_test():
    assert set(dir(AdapterContract)) >= FIRST_EDITION
