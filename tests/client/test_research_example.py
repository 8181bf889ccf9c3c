import subprocess
import sys
from pathlib import Path

ORCHESTRATOR = Path(__file__).parents[2] / "examples" / "research" / "orchestrator.py"


def test_the_job_finishes_with_the_first_research_agent_down():
    done = subprocess.run([sys.executable, ORCHESTRATOR], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    for run in done.stdout.split("With the first research agent down:", 1):
        assert "Most coasts have two high tides a day. Spring tides are the highest." in run
    assert done.stdout.count("Spring tides") == 2
    assert "Trying a fallback" in done.stderr and "Traceback" not in done.stderr
