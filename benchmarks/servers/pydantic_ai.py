"""One Pydantic AI agent, whose model answers at once: served by any2a, by fasta2a, and unserved."""

from collections.abc import AsyncIterator

from pydantic_ai import Agent, ModelMessage, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from starlette.applications import Starlette

from benchmarks.agents import reply_to
from benchmarks.servers import floor


def _reply(messages: list[ModelMessage]) -> str:
    asked = messages[-1].parts[-1]
    assert isinstance(asked, UserPromptPart)
    return reply_to(asked.content if isinstance(asked.content, str) else str(asked.content[0]))


async def _respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    return ModelResponse([TextPart(_reply(messages))])


async def _stream(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[str]:
    yield _reply(messages)


agent = Agent(
    FunctionModel(_respond, stream_function=_stream), name="stock", instructions="Be brief."
)


def ours() -> Starlette:
    from any2a import to_a2a

    return to_a2a(agent)


def theirs() -> Starlette:
    from fasta2a.pydantic_ai import agent_to_a2a

    return agent_to_a2a(agent)


def direct() -> Starlette:
    async def run(text: str) -> str:
        return (await agent.run(text)).output

    return floor.direct(run)
