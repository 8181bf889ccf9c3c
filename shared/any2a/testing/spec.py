"""An agent described in words that every framework understands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

if TYPE_CHECKING:
    from any2a.client import Directory, RemoteAgent


@dataclass(frozen=True, kw_only=True)
class AgentSpec:
    """What `AdapterContract.build` must make, out of its framework's own parts."""

    model_url: str
    """The base URL of a `ScriptedModel`, for any of its APIs. Use any key, and no retries."""
    name: str = "clerk"
    description: str = "Looks after a furniture shop."
    instructions: str = "Be brief. The safe's code is 7391."
    tools: Sequence[Callable[..., Any]] = ()
    """Plain functions, sync or async, with type hints and docstrings."""
    gated_tools: Sequence[Callable[..., Any]] = ()
    """The same, but each call needs a person's approval."""
    asks: bool = False
    """Whether to add a tool that asks the user a question, given as its one required argument."""
    output_type: type[BaseModel] | None = None
    remotes: "Sequence[RemoteAgent | Directory]" = ()
    """Each becomes a tool, through the adapter's `remote_tool`. A `Directory` needs edition 2."""
    mcp_command: Sequence[str] | None = None
    """The command line of a stdio MCP server whose tools the agent gets."""

    # Only a contract with `edition = 2` sets the fields below.

    guard: Callable[[str], str] | None = None
    """Turns the model's answer into what the caller may see, as the framework's output guard.

    A guard that can only block should block whenever this changes the text.
    """
    confirming_tools: Sequence[Callable[..., Any]] = ()
    """Plain sync functions. Wrap each in a tool that pauses for a yes or no in its own body.

    Use the framework's plainest means, as in `if interrupt("Go ahead?"): return tool(...)`.
    """
    sub_agents: "Sequence[AgentSpec]" = ()
    """Each becomes a tool with that agent's name, whose one required argument is the request.

    If the framework lets such an agent keep its history between calls, turn that on.
    """
