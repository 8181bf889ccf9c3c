"""An agent that is another's tool keeps callers apart, and its gates hold."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

from any2a.client import RemoteAgentError
from any2a.testing.contract.approvals import LAMPS, approvals_in
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Owner, Stage, call_with_text, repeat_results
from any2a.testing.contract.wire import PATIENCE
from any2a.testing.request import ModelRequest
from any2a.testing.script import Responder, Response

_INSTRUCTIONS = "You work in the back room."


def start_with_helper(stage: Stage, helper: Responder, **spec: object) -> Owner:
    """Serve an agent that hands each message to a sub-agent, and answers with the result."""

    def respond(request: ModelRequest) -> Response:
        if _INSTRUCTIONS in request.transcript:
            return helper(request)
        return repeat_results(request) or call_with_text(request, "helper", request.prompt)

    sub_agent = stage.spec(name="helper", instructions=_INSTRUCTIONS, **spec)
    return stage.start(respond, sub_agents=[sub_agent])


def order(request: ModelRequest) -> Response:
    return repeat_results(request) or LAMPS


class SubAgentTests:
    @needs("sub_agents")
    def test_a_sub_agent_shows_no_conversation_to_another(self, stage: Stage) -> None:
        agent = start_with_helper(stage, lambda request: " ".join(request.texts("user")))

        ada, ben = agent.ask("I am Ada."), agent.ask("I am Ben.")

        assert "I am Ada." in ada.text and "I am Ben." in ben.text
        assert "Ada" not in ben.text

    @needs("sub_agents")
    def test_a_sub_agent_serves_two_conversations_at_once(self, stage: Stage) -> None:
        together = Barrier(2, timeout=PATIENCE / 3)

        def recite(request: ModelRequest) -> str:
            together.wait()
            return " ".join(request.texts("user"))

        agent = start_with_helper(stage, recite)

        with ThreadPoolExecutor(2) as pool:
            ada, ben = (reply.text for reply in pool.map(agent.ask, ["I am Ada.", "I am Ben."]))

        assert ("Ada" in ada, "Ben" in ada) == (True, False)
        assert ("Ada" in ben, "Ben" in ben) == (False, True)

    @needs("sub_agents", "approvals")
    def test_a_sub_agents_gated_tool_never_runs_unasked(self, stage: Stage) -> None:
        agent = start_with_helper(stage, order, gated_tools=[stage.shop.place_order])

        # Where its pause cannot reach the caller, the call is denied or the task fails.
        with suppress(RemoteAgentError):
            agent.ask("Order two lamps.")

        assert any(_INSTRUCTIONS in request.transcript for request in stage.model.requests)
        assert not stage.shop.orders

    @needs("sub_agents", "sub_agent_approvals", "approvals")
    def test_a_sub_agents_approval_arrives_as_an_approval(self, stage: Stage) -> None:
        agent = start_with_helper(stage, order, gated_tools=[stage.shop.place_order])

        for decision, orders in [("no", []), ("yes", [("LAMP", 2)])]:
            waiting = agent.ask("Order two lamps.")
            assert list(approvals_in(waiting)) == ["LAMP"] and not stage.shop.orders
            done = agent.ask(decision, after=waiting)

            assert stage.shop.orders == orders
            assert ("Ordered 2 of LAMP" in done.text) == bool(orders)
