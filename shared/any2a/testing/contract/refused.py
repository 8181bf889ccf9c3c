"""What a provider will not take is dropped, so that it cannot fail every later turn."""

import pytest

from any2a.testing.contract.gaps import needs
from any2a.testing.contract.questions import ask_user
from any2a.testing.contract.stage import Stage
from any2a.testing.contract.wire import state_of, status_text
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Fail, Response, Stop

_WINDOW = 100_000
"""In characters."""
LONG_ANSWER = "And so on. " * (_WINDOW // 12)
"""Most of the window, so that the history is to blame if the next short message does not fit."""


class RefusedContentTests:
    @pytest.mark.parametrize("refusal", [Fail(400), Stop("refusal")], ids=["error", "refusal"])
    def test_a_tool_result_that_the_model_refuses_is_dropped(
        self, stage: Stage, refusal: Response
    ) -> None:
        reads = []

        def read_page() -> str:
            """Read the web page."""
            reads.append(1)
            return "Here is poison."

        agent = stage.start(["Hello, Ada."], tools=[read_page])
        context = agent.send("I am Ada.")["contextId"]
        stage.model.play(lambda r: refusal if "poison" in r.transcript else Call("read_page"))

        task = agent.send("Read it.", contextId=context)

        if isinstance(refusal, Stop) and "refusals" in stage.gaps:
            stage.goes_on(agent, context)
        else:
            assert state_of(task) == ("rejected" if isinstance(refusal, Stop) else "failed"), task
            stage.goes_on(agent, context, without="poison")
        assert "I am Ada." in stage.seen.transcript and reads == [1]

    @needs("questions")
    def test_an_answer_that_the_model_refuses_is_dropped(self, stage: Stage) -> None:
        def refuse_poison(request: ModelRequest) -> Response:
            if "poison" in request.transcript:
                return Fail(400)
            return [ask_user(request, "Where to?"), Call("check_stock", sku="LAMP")]

        agent = stage.start(refuse_poison, asks=True, tools=[stage.shop.check_stock])
        waiting = agent.send("Ship it.")

        task = agent.send("To poison.", taskId=waiting["id"], contextId=waiting["contextId"])

        assert state_of(task) == "failed"
        stage.goes_on(agent, task["contextId"], without="poison")
        assert "Ship it." in stage.seen.transcript and stage.shop.checked == ["LAMP"]

    def test_a_conversation_goes_on_without_an_oversized_result(self, stage: Stage) -> None:
        def report() -> str:
            """List every row."""
            return "row " * _WINDOW

        def within_window(request: ModelRequest) -> Response:
            if len(request.transcript) > _WINDOW:
                return Stop("overflow")
            return "It is too large to read." if request.results else Call("report")

        agent = stage.start(["Hello, Ada."], tools=[report])
        context = agent.send("I am Ada.")["contextId"]
        stage.model.play(within_window)

        agent.send("List them.", contextId=context)

        stage.goes_on(agent, context)
        assert len(stage.seen.transcript) < _WINDOW and "I am Ada." in stage.seen.transcript

    def test_a_conversation_that_outgrew_the_model_says_so(self, stage: Stage) -> None:
        agent = stage.start([LONG_ANSWER])
        context = agent.send("I am Ada.")["contextId"]
        stage.model.play(lambda request: Stop("overflow"))

        task = agent.send("Who am I?", contextId=context)

        assert state_of(task) == "failed"
        assert "new conversation" in status_text(task), task
