"""Each model request is counted once, in the task that made it."""

from any2a.adapter import Usage
from any2a.testing.apis.base import INPUT_TOKENS, OUTPUT_TOKENS
from any2a.testing.contract.approvals import LAMPS
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage, call_with_text
from any2a.testing.script import Call, Fail


def cost_of(requests: int) -> Usage:
    """What `ScriptedModel` reports for so many requests."""
    return Usage(INPUT_TOKENS * requests, OUTPUT_TOKENS * requests, requests)


class UsageTests:
    @needs("usage")
    def test_a_task_counts_its_own_requests_streamed_or_not(self, stage: Stage) -> None:
        count = Call("check_stock", sku="LAMP")
        stage.model.play([count, ["Three ", "left."], count, count, "Still three."])
        agent = stage.serve(stage.build(tools=[stage.shop.check_stock]), usage=True)

        first = agent.send("Any lamps?")
        opening, *_ = agent.stream("Sure?", contextId=first["contextId"])

        usages = [agent.remote.get_sync(task["id"]).usage for task in (first, opening["task"])]
        assert usages == [cost_of(2), cost_of(3)]

    @needs("usage")
    def test_a_failed_task_counts_what_it_spent(self, stage: Stage) -> None:
        stage.model.play([Call("check_stock", sku="LAMP"), Fail()])
        agent = stage.serve(stage.build(tools=[stage.shop.check_stock]), usage=True)

        usage = agent.remote.get_sync(agent.send("Any lamps?")["id"]).usage

        # The request that failed may count as one, but has no tokens.
        assert usage in (cost_of(1), cost_of(1) + Usage(requests=1))

    @needs("usage", "approvals")
    def test_usage_is_summed_across_a_pause(self, stage: Stage) -> None:
        stage.model.play([LAMPS, "Ordered."])
        agent = stage.serve(stage.build(gated_tools=[stage.shop.place_order]), usage=True)

        assert agent.ask("yes", after=agent.ask("Order two lamps.")).usage == cost_of(2)

    @needs("usage", "sub_agents")
    def test_a_sub_agents_requests_count(self, stage: Stage) -> None:
        stage.model.play([lambda r: call_with_text(r, "helper", "Count."), "Three.", "Three."])
        agent = stage.serve(stage.build(sub_agents=[stage.spec(name="helper")]), usage=True)

        assert agent.ask("Any lamps?").usage == cost_of(3)

    @needs("usage", "remote_tool")
    def test_a_remote_agents_requests_count(self, stage: Stage) -> None:
        stage.model.play([Call("clerk", message="Count."), "Three.", "Three."])
        clerk = stage.serve(stage.build(), usage=True)
        agent = stage.serve(stage.build(name="front_desk", remotes=[clerk.remote]), usage=True)

        assert agent.ask("Any lamps?").usage == cost_of(3)
