from unittest.mock import patch

from beeai_framework.adapters.a2a import A2AServer, A2AServerConfig
from beeai_framework.adapters.a2a.agents import A2AAgent
from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.agents.requirement.requirements.ask_permission import AskPermissionRequirement
from beeai_framework.memory import UnconstrainedMemory
from beeai_framework.serve.utils import UnlimitedMemoryManager
from beeai_framework.tools import tool

from tests.interop.peers import Heard, check_stock, place_order

ENVIRONMENT = "peers_0_3"


async def talk(url, texts, stream):
    agent, heard = A2AAgent(url=url, memory=UnconstrainedMemory()), []
    for text in texts:
        output = await agent.run(text, streaming=stream)
        task, _ = output.event
        heard.append(Heard(output.last_message.text, task.status.state in ("failed", "rejected")))
    return heard


def app(port, model_url):
    model = OpenAIChatModel("m", base_url=model_url, api_key="x", tool_choice_support={"auto"})
    agent = RequirementAgent(
        llm=model,
        tools=[tool(check_stock), tool(place_order)],
        requirements=[AskPermissionRequirement("place_order")],
        final_answer_as_tool=False,
    )
    config = A2AServerConfig(host="127.0.0.1", port=port)
    server = A2AServer(config=config, memory_manager=UnlimitedMemoryManager())
    # It gives its app to no one but uvicorn.
    with patch("uvicorn.run") as run:
        server.register(agent, name="shop", description="Sells lamps.").serve()
    return run.call_args.args[0]
