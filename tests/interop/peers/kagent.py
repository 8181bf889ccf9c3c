from a2a.types import AgentCard
from google.adk.agents import LlmAgent
from kagent.adk import KAgentApp
from kagent.adk._approval import make_approval_callback, strip_confirmation_parts_callback
from kagent.adk.models import OpenAI
from kagent.adk.tools.ask_user_tool import AskUserTool

from tests.interop.peers import check_stock, place_order

ENVIRONMENT = "kagent"


def app(port, model_url, stream=True):
    """The agent that kagent's controller builds for a tool with `requireApproval`."""

    def make_agent():
        return LlmAgent(
            name="shop",
            model=OpenAI(type="openai", model="m", base_url=model_url, api_key="x"),
            tools=[check_stock, place_order, AskUserTool()],
            before_tool_callback=make_approval_callback({"place_order"}),
            before_model_callback=strip_confirmation_parts_callback,
            after_model_callback=_think,
        )

    card = AgentCard(
        name="shop",
        description="Sells lamps.",
        version="1",
        url=f"http://127.0.0.1:{port}/",
        capabilities={"streaming": True},
        default_input_modes=["text"],
        default_output_modes=["text"],
        skills=[],
    )
    return KAgentApp(make_agent, card, card.url, "shop", stream=stream).build(local=True)


def _think(callback_context, llm_response):
    """Reason as Gemini does: kagent's OpenAI model drops what the scripted one thinks."""
    if llm_response.content and llm_response.content.parts:
        parts = llm_response.content.parts
        parts.insert(0, type(parts[0])(text="It says three.", thought=True))
