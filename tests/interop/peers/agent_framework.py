import os

import httpx

# any2a knows this client by its User-Agent, which users leave on. It goes to loopback alone.
os.environ.pop("AGENT_FRAMEWORK_USER_AGENT_DISABLED", None)

from a2a.client import A2ACardResolver
from a2a.utils.errors import A2AError
from agent_framework import Agent, tool
from agent_framework.a2a import A2AAgent, A2AExecutor
from agent_framework.openai import OpenAIChatCompletionClient

from tests.interop.peers import Heard, check_stock, place_order
from tests.interop.peers.sdk import app_of

ENVIRONMENT = "peers_1_0"


async def talk(url, texts, stream, *, named=True):
    async with httpx.AsyncClient() as http:
        # Given only `url=`, it never streams.
        card = await A2ACardResolver(http, url).get_agent_card()
        agent = A2AAgent(agent_card=card, http_client=None if named else http)
        async with agent:
            session = agent.create_session()
            return [await _ask(agent, session, text, stream) for text in texts]


async def _ask(agent, session, text, stream):
    try:
        if not stream:
            return Heard((await agent.run(text, session=session)).text)
        updates = agent.run(text, session=session, stream=True)
        pieces = tuple([update.text async for update in updates if update.text])
        return Heard((await updates.get_final_response()).text, pieces=pieces)
    except A2AError as error:
        return Heard(str(error), failed=True)


def app(port, model_url):
    model = OpenAIChatCompletionClient(model="m", base_url=model_url, api_key="x")
    tools = [check_stock, tool(place_order, approval_mode="always_require")]
    return app_of(A2AExecutor(Agent(model, name="shop", tools=tools), stream=True), port)
