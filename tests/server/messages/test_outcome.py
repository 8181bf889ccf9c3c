"""What a caller is told beside the text."""

from any2a import Answer, Approval, RemoteAgent, RemoteTool, Turn, Usage
from any2a.adapter import Progress
from tests.support import Wire, answer


def spender(turn: Turn):
    turn.add_usage(Usage(100, 10, 1))
    return Approval("pay") if turn.text == "pay" else "Done."


async def test_usage_is_told_only_where_the_owner_says_so(served):
    assert (await RemoteAgent(served(spender).url).ask("hi")).usage is None


async def test_usage_is_summed_across_a_pause_but_not_across_tasks(served, store):
    agent = RemoteAgent(served(spender, store=store, usage=True).url)
    paused = await agent.ask("pay")
    done = await agent.ask("yes", after=paused)
    later = await agent.ask("hi", after=done)
    assert [reply.usage.input_tokens for reply in (paused, done, later)] == [100, 200, 100]


async def test_usage_is_summed_over_a_chain(served):
    below = RemoteTool(served(spender, usage=True).url)

    async def front(turn: Turn) -> str:
        turn.add_usage(Usage(1, 2, 1))
        return (await below.call("hi")).text

    assert (await RemoteAgent(served(front, usage=True).url).ask("hi")).usage == Usage(101, 12, 2)


async def test_a_cut_off_answer_is_completed_and_marked(served, store):
    def writer(text: str):
        return Answer("Once upon", truncated=text == "cut")

    agent = RemoteAgent(served(writer, store=store).url)
    cut = await agent.ask("cut")
    assert (cut.text, cut.truncated, (await agent.get(cut)).truncated) == ("Once upon", True, True)
    assert not (await agent.ask("whole")).truncated


async def test_without_streaming_progress_flows_and_text_comes_once(served):
    def drafter(text: str):
        yield "A draft"
        yield Progress("Checking")
        yield Answer("The answer")

    wire = Wire(served(drafter, stream=False))
    events = await wire.stream("hi")
    assert "Checking" in str(events) and "A draft" not in str(events)
    assert answer(await wire.get(events[0]["task"])) == "The answer"
