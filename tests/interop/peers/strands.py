from strands import Agent, tool
from strands.agent.a2a_agent import A2AAgent
from strands.models.openai import OpenAIModel
from strands.multiagent.a2a import A2AServer
from strands.vended_interventions.hitl import HumanInTheLoop

from tests.interop.peers import Heard, check_stock, place_order

ENVIRONMENT = "peers_0_3"


async def talk(url, texts, stream):
    agent = A2AAgent(url)
    return [await _ask(agent, text, stream) for text in texts]


async def _ask(agent, text, stream):
    if stream:
        result = [event async for event in agent.stream_async(text)][-1]["result"]
    else:
        result = await agent.invoke_async(text)
    said = "".join(block["text"] for block in result.message["content"])
    return Heard(said, result.state["a2a_task_state"] in ("failed", "rejected"))


def app(port, model_url, compliant=False):
    def make_agent(context_id):
        return Agent(
            OpenAIModel(client_args={"base_url": model_url, "api_key": "x"}, model_id="m"),
            name="shop",
            description="Sells lamps.",
            tools=[tool(check_stock), tool(place_order)],
            interventions=[HumanInTheLoop(allowed_tools=["check_stock"])],
            callback_handler=None,
        )

    options = {"port": port, "enable_a2a_compliant_streaming": compliant}
    return A2AServer(agent_factory=make_agent, **options).to_starlette_app()
