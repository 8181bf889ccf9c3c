"""What any2a's resumable runs leave in a session."""

import pytest
from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.sessions import InMemorySessionService
from google.adk.tools import LongRunningFunctionTool
from google.genai import types

from any2a import State
from any2a.testing import Call
from any2a_adk import AdkAdapter
from tests.adapters.adk.helpers import count


async def end_markers(sessions):
    [listed] = (await sessions.list_sessions(app_name="shop")).sessions
    session = await sessions.get_session(
        app_name="shop", user_id=listed.user_id, session_id=listed.id
    )
    return [event.author for event in session.events if event.actions.end_of_agent]


@pytest.mark.parametrize(("resumable", "markers"), [(False, []), (True, ["shop", "shop"])])
async def test_an_answer_is_marked_as_the_end_only_in_an_app_that_its_owner_made_resumable(
    llm, start, resumable, markers
):
    agent = llm("shop", ["Hello.", Call("count", sku="LAMP"), "41."], tools=[count])
    config = ResumabilityConfig(is_resumable=resumable)
    app = App(name="shop", root_agent=agent, resumability_config=config)
    remote = start(AdkAdapter(app, session_service=(sessions := InMemorySessionService())))

    reply = await remote.ask("Lamps?", after=await remote.ask("Hi."))

    assert (reply.text, await end_markers(sessions)) == ("41.", markers)


async def test_a_call_still_pauses_after_text_in_an_event_of_its_own(start):
    def measure() -> dict | None:
        """Have the room measured."""
        return None

    class Talkative(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            if result := llm_request.contents[-1].parts[0].function_response:
                yield LlmResponse(content=types.ModelContent(f"It is {result.response}."))
                return
            yield LlmResponse(content=types.ModelContent("One moment."))
            call = types.Part.from_function_call(name="measure", args={})
            yield LlmResponse(content=types.ModelContent([call]))

    sessions, tools = InMemorySessionService(), [LongRunningFunctionTool(measure)]
    agent = LlmAgent(name="shop", model=Talkative(model="talkative"), tools=tools)
    remote = start(AdkAdapter(agent, session_service=sessions))

    waiting = await remote.ask("How wide is the hall?")
    done = await remote.ask("Four metres", after=waiting)

    assert (waiting.state, done.state) == (State.INPUT_REQUIRED, State.COMPLETED)
    assert "Four metres" in done.text and not await end_markers(sessions)
