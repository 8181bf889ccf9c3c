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
    """The base URL of an OpenAI-compatible server. Use any key, and no retries."""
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
    """Each becomes a tool, through the adapter's `remote_tool`."""
    mcp_command: Sequence[str] | None = None
    """The command line of a stdio MCP server whose tools the agent gets."""
