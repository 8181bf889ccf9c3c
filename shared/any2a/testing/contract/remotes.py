"""The adapter's `remote_tool`, calling a second agent of the same framework."""

from typing import Any

from any2a.adapter import Approval, Turn
from any2a.client import Directory
from any2a.testing.contract.approvals import DESKS, LAMPS, approvals_in, start_gated
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.refused import LONG_ANSWER
from any2a.testing.contract.stage import Caller, Stage, repeat_results
from any2a.testing.contract.wire import PATIENCE
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Fail, Response, Script, Stop


def _start_front_desk(stage: Stage, script: Script, clerk: Caller) -> Caller:
    """Both agents share one model, so the script has their steps in the order that they happen."""
    return stage.start(script, name="front_desk", remotes=[clerk.remote])


def _own_tools(request: ModelRequest) -> dict[str, Any]:
    """Without the tool that some frameworks offer to answer with."""
    return {name: schema for name, schema in request.tools.items() if name != "final_answer"}


class RemoteTests:
    @needs("remote_tool")
    def test_one_conversation_keeps_one_remote_conversation(self, stage: Stage) -> None:
        script: Script = [
            *(Call("clerk", message="Any lamps?"), "Three.", repeat_results),
            *(Call("clerk", message="And desks?"), "Five.", repeat_results),
        ]
        agent = _start_front_desk(stage, script, stage.start([]))

        first = agent.ask("Ask about lamps.")
        second = agent.ask("Now desks.", after=first)

        assert "Three." in first.text and "Five." in second.text
        assert stage.model.requests[-2].texts("user") == ["Any lamps?", "And desks?"]
        [arguments] = _own_tools(stage.seen).values()
        assert {"message"} <= set(arguments["properties"]) <= {"message", "files", "data"}

    @needs("remote_tool")
    def test_the_card_does_not_repeat_a_remote_agents(self, stage: Stage) -> None:
        clerk = stage.start([], description="Keeps the back room.")
        agent = _start_front_desk(stage, ["Hello."], clerk)

        agent.ask("Hello.")

        assert "back room" in str(stage.seen.chat_body["tools"])
        assert "back room" not in str(agent.card())

    @needs("remote_tool")
    def test_the_model_is_told_of_a_remote_failure(self, stage: Stage) -> None:
        script: Script = [Call("clerk", message="Any lamps?"), Fail(500, "hunter2"), repeat_results]
        agent = _start_front_desk(stage, script, stage.start([]))

        reply = agent.ask("Ask about lamps.")

        assert "fail" in reply.text.lower() and "hunter2" not in reply.text

    @needs("remote_tool")
    def test_a_remote_conversation_that_outgrew_its_model_is_replaced(self, stage: Stage) -> None:
        script: Script = [Call("clerk", message="Any lamps?"), LONG_ANSWER, "Plenty."]
        agent = _start_front_desk(stage, script, stage.start([]))
        first = agent.ask("Ask about lamps.")

        def full_if_it_knows_lamps(request: ModelRequest) -> Response:
            if _own_tools(request):
                return repeat_results(request) or Call("clerk", message="And desks?")
            return Stop("overflow") if "lamps" in request.transcript else "Five."

        stage.model.play(full_if_it_knows_lamps)
        second = agent.ask("Now desks.", after=first)

        assert "Five." in agent.ask("Try again.", after=second).text

    @needs("remote_tool")
    def test_the_model_picks_an_agent_from_a_directory(self, stage: Stage) -> None:
        def weather(text: str) -> str:
            """Tells the forecast."""
            return f"Rain {text}"

        def post(text: str) -> str:
            """Tracks parcels."""
            return f"Delivered {text}"

        urls = [stage.serve(each).url for each in (weather, post)]
        calls = [
            Call("ask_agent", agent="post", message="today"),
            Call("ask_agent", agent="weather", message="tomorrow"),
        ]
        agent = stage.start([calls, repeat_results], remotes=[Directory(urls, timeout=PATIENCE)])

        reply = agent.ask("Where is my parcel, and will it rain?")

        assert "Delivered today" in reply.text and "Rain tomorrow" in reply.text
        [arguments] = _own_tools(stage.seen).values()
        assert {"agent", "message"} <= set(arguments["properties"])

    @needs("remote_tool", "approvals")
    def test_an_approval_climbs_through_a_directory_with_its_reason(self, stage: Stage) -> None:
        decisions: list[object] = []

        def supplier(turn: Turn) -> Approval | str:
            """Takes orders."""
            decisions.extend(turn.answers.values())
            return "Settled." if turn.resumes else Approval("order", reason="It is over budget.")

        directory = Directory([stage.serve(supplier).url], timeout=PATIENCE)
        call = Call("ask_agent", agent="supplier", message="Order.")
        agent = stage.start([call, repeat_results], remotes=[directory])

        waiting = agent.ask("Order lamps.")
        [request] = waiting.requests
        assert isinstance(request, Approval)
        assert (request.tool, request.reason) == ("order", "It is over budget.")

        assert "Settled." in agent.ask("yes", after=waiting).text
        assert decisions == [True]

    @needs("remote_tool", "approvals")
    def test_remote_approvals_climb_to_the_caller_again_and_again(self, stage: Stage) -> None:
        script: Script = [
            Call("clerk", message="Restock."),
            *([LAMPS, DESKS], LAMPS, "Restocked."),
            repeat_results,
        ]
        agent = _start_front_desk(stage, script, start_gated(stage, []))

        first = agent.ask("Have the clerk restock.")
        ids = approvals_in(first)
        second = agent.ask(answers={ids["LAMP"]: False, ids["DESK"]: True}, after=first)
        assert list(approvals_in(second)) == ["LAMP"] and stage.shop.orders == [("DESK", 1)]
        done = agent.ask("yes", after=second)

        assert "Restocked." in done.text
        assert stage.shop.orders == [("DESK", 1), ("LAMP", 2)]
