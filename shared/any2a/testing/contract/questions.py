"""An agent asks its caller something, and goes on with the answer."""

from any2a.adapter import Approval, Question
from any2a.client import State
from any2a.testing.contract.approvals import LAMPS
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.shop import TOOL_NAMES
from any2a.testing.contract.stage import Stage, call_with_text, calls_with_results, repeat_results
from any2a.testing.contract.wire import answer_of
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Script


def ask_user(request: ModelRequest, question: str) -> Call:
    """Call the one tool that `AgentSpec.asks` added, whatever its framework names it."""
    others = (*TOOL_NAMES, "final_answer")  # Some frameworks offer a tool to answer with.
    [name] = [name for name in request.tools if not name.endswith(others)]
    return call_with_text(request, name, question)


class QuestionTests:
    @needs("questions")
    def test_questions_pause_the_task_one_after_another(self, stage: Stage) -> None:
        agent = stage.start(
            [
                lambda request: ask_user(request, "Which warehouse?"),
                lambda request: ask_user(request, "Is it urgent?"),
                repeat_results,
            ],
            asks=True,
        )

        first = agent.ask("Ship it.")
        second = agent.ask("Lyon", after=first)
        assert "Lyon" in stage.seen.results[0]
        done = agent.ask("yes", after=second)

        [question] = first.requests
        assert isinstance(question, Question) and question.text == "Which warehouse?"
        assert first.state == State.INPUT_REQUIRED and "Is it urgent?" in second.text
        assert "yes" in done.text and done.task_id == first.task_id
        assert stage.seen.texts("user") == ["Ship it."]

    @needs("questions")
    def test_two_questions_at_once_each_get_their_answer(self, stage: Stage) -> None:
        known = {"Where?": "Lyon", "When?": "Friday"}
        script: Script = [
            lambda request: [ask_user(request, text) for text in known],
            repeat_results,
        ]
        agent = stage.start(script, asks=True)

        reply = agent.ask("Ship it.")
        while reply.requests:
            questions = [request for request in reply.requests if isinstance(request, Question)]
            reply = agent.ask(answers={q.id: known[q.text] for q in questions}, after=reply)

        results = calls_with_results(stage.seen)
        assert len(results) == len(known)
        for arguments, result in results:
            [expected] = [known[text] for text in known if text in arguments]
            assert expected in result

    @needs("questions", "approvals")
    def test_a_question_and_an_approval_in_one_step(self, stage: Stage) -> None:
        agent = stage.start(
            [lambda request: [ask_user(request, "Where to?"), LAMPS], repeat_results],
            asks=True,
            gated_tools=[stage.shop.place_order],
        )

        # A framework may ask for both at once, or for one and then the other.
        reply = agent.ask("Order two lamps.")
        while reply.requests:
            answers = {r.id: True if isinstance(r, Approval) else "Lyon" for r in reply.requests}
            reply = agent.ask(answers=answers, after=reply)

        assert "Lyon" in reply.text and "Ordered 2 of LAMP" in reply.text
        assert stage.shop.orders == [("LAMP", 2)]

    @needs("questions")
    def test_a_question_left_unanswered_spoils_nothing(self, stage: Stage) -> None:
        agent = stage.start([lambda request: ask_user(request, "Where?"), "At six."], asks=True)
        waiting = agent.send("Ship it.")

        agent.cancel(waiting["id"])
        later = agent.send("When do you close?", contextId=waiting["contextId"])

        assert answer_of(later) == "At six."
        assert stage.seen.prompt == "When do you close?"
