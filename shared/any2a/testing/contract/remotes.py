"""The adapter's `remote_tool`, calling a second agent of the same framework."""

from any2a.testing.contract.approvals import DESKS, LAMPS, approvals_in, start_gated
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Caller, Stage, repeat_results
from any2a.testing.script import Call, Fail, Script


def _start_front_desk(stage: Stage, script: Script, clerk: Caller) -> Caller:
    """Both agents share one model, so the script has their steps in the order that they happen."""
    return stage.start(script, name="front_desk", remotes=[clerk.remote])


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
        [arguments] = stage.seen.tools.values()
        assert list(arguments["properties"]) == ["message"]

    @needs("remote_tool")
    def test_the_card_does_not_repeat_a_remote_agents(self, stage: Stage) -> None:
        clerk = stage.start([], description="Keeps the back room.")
        agent = _start_front_desk(stage, ["Hello."], clerk)

        agent.ask("Hello.")

        assert "back room" in str(stage.seen.body["tools"])
        assert "back room" not in str(agent.card())

    @needs("remote_tool")
    def test_the_model_is_told_of_a_remote_failure(self, stage: Stage) -> None:
        script: Script = [Call("clerk", message="Any lamps?"), Fail(500, "hunter2"), repeat_results]
        agent = _start_front_desk(stage, script, stage.start([]))

        reply = agent.ask("Ask about lamps.")

        assert "fail" in reply.text.lower() and "hunter2" not in reply.text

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
