"""One module for each framework, which the matrix finds by itself.

| It defines | |
|---|---|
| `build(spec)` | The agent for an `AgentSpec`, on chat completions |
| `async run_natively(agent, texts, decide)` | Its answers under the framework's own runner |
| `SMALLEST_AGENT = "..."` | A program whose `agent`, named `stock`, needs only the extra |
| `GAPS = {...}` | What the framework cannot do, as in `AdapterContract.gaps` |
| `PAUSES_NATIVELY = False` | If its own runner cannot pause, and so denies remote approvals |
| `REMEMBERS_NATIVELY = False` | If a tool has nowhere to keep a remote conversation there |
| `ENVIRONMENT = "NAME"` | If it needs one of `tests/environments` |

The constants must be literals, and the last four are optional. The smallest agent gets its model
from `OPENAI_BASE_URL`. pytest also collects these modules, so the framework's subclasses of
`AdapterContract` can be in the same file.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from tests import environments

# Set before any framework is imported, and inherited by every process that a test starts.
NO_TELEMETRY_OR_LOOKUPS = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}
os.environ.update(NO_TELEMETRY_OR_LOOKUPS)


@dataclass(frozen=True)
class Framework:
    gaps: dict[str, str]
    pauses_natively: bool
    environment: str | None
    """`None` if this process can import it."""
    smallest_agent: str = ""
    remembers_natively: bool = True


FRAMEWORKS = {
    module.stem: Framework(
        environments.declared(module, "GAPS", {}),
        environments.declared(module, "PAUSES_NATIVELY", True),
        environments.needed_by(module),
        environments.declared(module, "SMALLEST_AGENT", ""),
        environments.declared(module, "REMEMBERS_NATIVELY", True),
    )
    for module in sorted(Path(__file__).parent.glob("[!_]*.py"))
}

NAMES = [name for name, framework in FRAMEWORKS.items() if framework.environment is None]
"""Those that this process can import."""
