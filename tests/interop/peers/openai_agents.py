from a2a.types import TaskState
from agents import Agent, OpenAIChatCompletionsModel, function_tool
from agents.extensions.a2a import A2AClient, A2AExecutor
from openai import AsyncOpenAI

from tests.interop.peers import Heard, check_stock, place_order
from tests.interop.peers.sdk import app_of

ENVIRONMENT = "peers_1_0"


async def talk(url, texts, stream):
    assert not stream, "It has no stream."
    client = A2AClient(rpc_url=f"{url}/", card_url=f"{url}/.well-known/agent-card.json")
    task, heard = None, []
    for text in texts:
        if task and task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            task = await client.continue_task(text, task_id=task.id)
        else:
            task = await client.send_message(text, context_id=task and task.context_id)
        parts = [part for each in task.artifacts or [task.status.message] for part in each.parts]
        failed = task.status.state in (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_REJECTED)
        heard.append(Heard("".join(part.text for part in parts), failed))
    return heard


def app(port, model_url):
    model = OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=model_url, api_key="x"))
    tools = [function_tool(check_stock), function_tool(place_order, needs_approval=True)]
    return app_of(A2AExecutor(Agent("shop", model=model, tools=tools)), port)
