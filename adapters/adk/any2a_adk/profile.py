"""What an agent's card says."""

from collections.abc import Sequence

from google.adk.agents import BaseAgent, LlmAgent

from any2a.adapter import Profile, Tool
from any2a_adk.tree import AgentTree

# Tools that steer ADK itself: neither skills nor progress.
STEERING_TOOLS = frozenset(
    {"adk_request_input", "exit_loop", "finish_task", "set_model_response", "transfer_to_agent"}
)

# By the name of the model's class, as most need a package that may not be installed.
# OpenAILlm sends every file as an image.
_MEDIA_TYPES = {
    "Gemini": {"image/*", "application/pdf", "audio/*", "video/*"},
    "LiteLlm": {"image/*", "application/pdf", "audio/*", "video/*"},
    "OpenAILlm": {"image/*"},
}
_USUAL_MEDIA_TYPES = {"image/*", "application/pdf"}


async def describe(tree: AgentTree, media_types: Sequence[str] | None) -> Profile:
    skills: dict[str, Tool] = {}
    for node in tree.nodes:
        if isinstance(node, BaseAgent) and node is not tree.root:
            skills.setdefault(node.name, Tool(node.name, node.description))
        for tool in await node.canonical_tools() if isinstance(node, LlmAgent) else ():
            if tool.name not in STEERING_TOOLS:
                skills.setdefault(tool.name, Tool(tool.name, tool.description))
    if media_types is None:
        # The agents share one history, so a file must suit every model.
        taken = [_media_types(node) for node in tree.nodes if isinstance(node, LlmAgent)]
        media_types = sorted(set.intersection(*taken or [{"*/*"}]))
    return Profile(
        name=tree.root.name,
        description=tree.root.description or None,
        tools=list(skills.values()),
        media_types=media_types,
        resumable=True,
    )


def _media_types(agent: LlmAgent) -> set[str]:
    names = (cls.__name__ for cls in type(agent.canonical_model).__mro__)
    return next((_MEDIA_TYPES[name] for name in names if name in _MEDIA_TYPES), _USUAL_MEDIA_TYPES)
