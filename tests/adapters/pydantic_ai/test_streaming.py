"""What a streaming caller sees before the answer."""

from pydantic_ai import (
    ModelRetry,
    PartStartEvent,
)
from pydantic_ai.agent import WrapperAgent


async def test_the_agents_own_event_handler_still_runs(agent_with, model, served):
    seen = []

    async def watch(ctx, events):
        seen.extend([event async for event in events])

    class Watched(WrapperAgent):
        event_stream_handler = property(lambda self: watch)

    model.play(["Hello."])

    await served(Watched(agent_with())).ask("Hi")

    assert sum(isinstance(event, PartStartEvent) for event in seen) == 1


async def test_a_rejected_draft_is_not_the_answer(agent_with, model, served):
    agent = agent_with()

    @agent.output_validator
    def be_polite(output: str) -> str:
        if "please" not in output:
            raise ModelRetry("Say please.")
        return output

    model.play(["Wait.", "Wait, please."])

    assert (await served(agent).ask("Hi")).text == "Wait, please."
