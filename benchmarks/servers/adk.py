"""One ADK agent, whose model answers at once, served by any2a and by ADK."""

from collections.abc import AsyncGenerator

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from starlette.applications import Starlette

from benchmarks.agents import reply_to
from benchmarks.servers import floor

# Without it ADK logs a warning on every call.
_USAGE = types.GenerateContentResponseUsageMetadata(
    prompt_token_count=12, candidates_token_count=12, total_token_count=24
)


class InstantModel(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        text = "".join(part.text or "" for part in llm_request.contents[-1].parts or ())
        # As with ADK's real models, whoever asks for a stream gets a chunk and then the whole.
        if stream:
            yield LlmResponse(content=types.ModelContent(reply_to(text)), partial=True)
        yield LlmResponse(content=types.ModelContent(reply_to(text)), usage_metadata=_USAGE)


agent = LlmAgent(name="stock", model=InstantModel(model="instant"), instruction="Be brief.")


def bare() -> Starlette:
    """The least that any server of this agent must do: a session, a run and a reply."""
    from google.adk.runners import InMemoryRunner

    runner = InMemoryRunner(agent)

    async def run(text: str) -> str:
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="u")
        message = types.UserContent(text)
        events = runner.run_async(user_id="u", session_id=session.id, new_message=message)
        return [event async for event in events][-1].content.parts[0].text

    return floor.echo(run)


def ours() -> Starlette:
    from any2a import to_a2a

    return to_a2a(agent)


def theirs() -> Starlette:
    from google.adk.a2a.utils.agent_to_a2a import to_a2a

    return to_a2a(agent)
