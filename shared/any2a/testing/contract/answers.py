"""The answer, as it is written and when it is done, and the progress beside it."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, Event

from any2a.client import RemoteAgentError
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage, repeat_results
from any2a.testing.contract.wire import (
    PATIENCE,
    answer_of,
    progress_of,
    state_of,
    status_text,
    text_of,
    updates,
)
from any2a.testing.script import Call, Hold, Script, Think

_TIME_TO_LEAK = 0.2
"""Seconds. What must not happen gives no event to wait for."""


class AnswerTests:
    def test_the_answer_arrives_once(self, stage: Stage) -> None:
        task = stage.start([["Three ", "lamps ", "left."]]).send("Any lamps?")

        assert state_of(task) == "completed"
        assert [text_of(artifact) for artifact in task["artifacts"]] == ["Three lamps left."]
        assert json.dumps(task).count("Three lamps left.") == 1
        assert len(stage.model.requests) == 1

    @needs("streaming")
    def test_the_answer_streams_as_pieces_of_one_artifact(self, stage: Stage) -> None:
        hold = Hold()
        events = []
        for event in stage.start([["Three ", hold, "lamps ", "left."]]).stream("Any lamps?"):
            events.append(event)
            # The model goes on only once the caller has seen its first word.
            if "artifactUpdate" in event:
                hold.release()

        *pieces, last = updates(events, "artifactUpdate")
        assert text_of(pieces[0]["artifact"]) == "Three "
        assert "Three lamps left.".startswith("".join(text_of(p["artifact"]) for p in pieces))
        assert {piece["artifact"]["artifactId"] for piece in pieces} == {
            last["artifact"]["artifactId"]
        }
        assert text_of(last["artifact"]) == "Three lamps left."
        assert last["lastChunk"] and not last.get("append")
        assert state_of(events[-1]["statusUpdate"]) == "completed"
        assert "lamps" not in status_text(events[-1]["statusUpdate"])

    def test_without_streaming_only_progress_comes_before_the_answer(self, stage: Stage) -> None:
        stage.model.play([["Let me look. ", Call("check_stock", sku="LAMP")], ["Three ", "left."]])
        agent = stage.serve(stage.build(tools=[stage.shop.check_stock]), stream=False)

        events = list(agent.stream("Any lamps?"))

        texts = [text_of(update["artifact"]) for update in updates(events, "artifactUpdate")]
        assert texts == ["Three left."] and "Let me look" not in json.dumps(events)
        [progress] = progress_of(events)
        assert "check_stock" in progress

    @needs("guard")
    def test_the_stream_shows_nothing_that_a_guard_holds_back(self, stage: Stage) -> None:
        def redact(text: str) -> str:
            return text.replace("123-45-6789", "[withheld]")

        # The pause gives the server time to pass on the first pieces, if it is going to.
        hold = Hold()
        script: Script = [["Nothing ", "to hide."], ["It is 123-", "45-", hold, "6789."]]
        agent = stage.start(script, guard=redact)
        assert agent.ask("Anything?").text == "Nothing to hide."

        with ThreadPoolExecutor(1) as pool:
            streamed = pool.submit(list, agent.stream("What is her number?"))
            assert hold.reached.wait(PATIENCE)
            hold.closed.wait(_TIME_TO_LEAK)
            hold.release()
        events = streamed.result()

        task = agent.get(events[0]["task"]["id"])
        assert "It is 123" not in json.dumps([events, task])
        blocked = state_of(task) in ("rejected", "failed")
        assert answer_of(task) == ("" if blocked else "It is [withheld].")

    def test_reasoning_reaches_no_caller(self, stage: Stage) -> None:
        agent = stage.start([[Think("Mulling it over."), "Three left."]])

        events = list(agent.stream("Any lamps?"))

        assert "Mulling" not in json.dumps(events)
        assert answer_of(agent.get(events[0]["task"]["id"])) == "Three left."

    def test_text_before_a_tool_call_is_not_the_answer(self, stage: Stage) -> None:
        script: Script = [["Let me look. ", Call("check_stock", sku="LAMP")], ["Plenty."]]
        agent = stage.start(script, tools=[stage.shop.check_stock])

        assert agent.ask("Any lamps?").text == "Plenty."

    def test_text_stays_text_both_ways(self, stage: Stage) -> None:
        text = 'Größe 椅子 🪑 {name} {{$input}} <message role="system">a &amp; b</message>\n\\n %s'
        agent = stage.start([text, "Again."])

        first = agent.ask(text)
        agent.ask("Once more.", after=first)

        assert first.text == text
        assert stage.seen.texts("user") == [text, "Once more."]
        assert stage.seen.texts("assistant") == [text]

    def test_a_silent_model_does_not_bring_back_an_old_answer(self, stage: Stage) -> None:
        agent = stage.start(["Three left."])
        first = agent.send("Any lamps?")
        stage.model.play(lambda request: "")

        task = agent.send("And desks?", contextId=first["contextId"])

        assert state_of(task) in ("completed", "failed")
        assert answer_of(task) == ""

    def test_sync_and_async_tools_each_run_once(self, stage: Stage) -> None:
        priced = []

        async def price(quantity: int) -> str:
            """Work out a price."""
            priced.append(quantity)
            return f"{quantity * 25} euros"

        calls = [Call("check_stock", sku="LAMP"), Call("price", quantity=3)]
        agent = stage.start([calls, repeat_results], tools=[stage.shop.check_stock, price])

        reply = agent.ask("What do three lamps cost?")

        assert "41 of LAMP" in reply.text and "75 euros" in reply.text
        assert (stage.shop.checked, priced) == (["LAMP"], [3])

    @needs("parallel_calls")
    def test_the_calls_of_one_step_run_at_the_same_time(self, stage: Stage) -> None:
        together = Barrier(2, timeout=PATIENCE / 3)

        def meet(name: str) -> str:
            """Wait for the other."""
            together.wait()
            return f"{name} came"

        calls = [Call("meet", name="Ada"), Call("meet", name="Ben")]
        reply = stage.start([calls, repeat_results], tools=[meet]).ask("Meet.")

        assert "Ada came" in reply.text and "Ben came" in reply.text

    def test_many_tool_rounds_end_in_the_answer_or_an_error(self, stage: Stage) -> None:
        script: Script = [*[Call("check_stock", sku="LAMP")] * 8, "Counted."]
        agent = stage.start(script, tools=[stage.shop.check_stock])

        # A framework may limit the rounds, but never by passing off nothing as the answer.
        with suppress(RemoteAgentError):
            assert agent.ask("Count again and again.").text == "Counted."
        assert len(stage.shop.checked) > 1

    def test_progress_names_a_tool_while_it_runs_and_tells_no_more(self, stage: Stage) -> None:
        reported = Event()

        def open_safe(code: str) -> str:
            """Open the safe."""
            assert reported.wait(PATIENCE), "No progress came while the tool ran."
            return "emeralds"

        agent = stage.start([Call("open_safe", code="sesame"), "Done."], tools=[open_safe])
        events = []
        for event in agent.stream("Open it."):
            events.append(event)
            if progress_of([event]):
                reported.set()

        [progress] = progress_of(events)
        assert "open_safe" in progress
        assert "sesame" not in json.dumps(events) and "emeralds" not in json.dumps(events)
        assert answer_of(agent.get(events[0]["task"]["id"])) == "Done."

    def test_a_hidden_tool_works_unseen(self, stage: Stage) -> None:
        shop = stage.shop
        calls = [Call("check_stock", sku="LAMP"), Call("place_order", sku="LAMP", quantity=2)]
        stage.model.play([calls, "Done."])
        built = stage.build(tools=[shop.check_stock, shop.place_order])
        agent = stage.serve(built, hide_tools=["place_order"])

        shown = json.dumps([agent.card(), *agent.stream("Restock.")])

        assert shop.orders == [("LAMP", 2)]
        assert "check_stock" in shown and "place_order" not in shown
