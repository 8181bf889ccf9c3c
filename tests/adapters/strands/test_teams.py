"""Graphs and swarms."""

import pytest
from strands.agent import AgentResult
from strands.multiagent import GraphBuilder, MultiAgentBase, MultiAgentResult, Status, Swarm
from strands.multiagent.base import NodeResult

from any2a import Factory, State, to_a2a
from any2a.testing import Call, Fail, Stop
from tests.adapters.ending import ended
from tests.frameworks.strands import gating

ORDER = Call("place_order", sku="LAMP")
HAND_OFF = Call("handoff_to_agent", agent_name="buyer", message="Order it.")


def graph(*edges, **nodes):
    builder = GraphBuilder()
    for name, node in nodes.items():
        builder.add_node(node, name)
    for edge in edges:
        builder.add_edge(*edge)
    builder.set_max_node_executions(10)
    return builder.build()


@pytest.fixture
def teams(make, place_order, check_stock):
    """For each kind, its function and what the model says before the buyer speaks."""

    def members():
        buyer = make(place_order, name="buyer", interventions=[gating("place_order")])
        return {"planner": make(check_stock, name="planner"), "buyer": buyer}

    def pair():
        return graph(("planner", "buyer"), **members())

    return {
        "graph": (pair, ["One lamp."]),
        "nested": (lambda: graph(inner=pair()), ["One lamp."]),
        "swarm": (lambda: Swarm(list(members().values())), [HAND_OFF, "Over to the buyer."]),
    }


@pytest.fixture(params=["graph", "nested", "swarm"])
def team(request, teams):
    return teams[request.param]


def by_member(model, opening, buyer):
    """The planner says `opening`, each time that it is asked, and the buyer is a function."""
    steps = []

    def respond(request):
        if "place_order" in request.tools:
            steps.clear()
            return buyer(request)
        steps[:] = steps or opening
        return steps.pop(0)

    model.play(respond)


def test_a_team_needs_a_factory(team):
    with pytest.raises(TypeError, match="Factory"):
        to_a2a(team[0]())


@pytest.mark.parametrize(("decision", "orders"), [("yes", ["order LAMP"]), ("no", [])])
def test_a_members_approval_resumes_in_a_fresh_team(model, host, team, ran, decision, orders):
    by_member(model, team[1], lambda request: "Settled." if request.results else ORDER)
    shop = host(Factory(team[0]), usage=True)

    waiting = shop.ask_sync("A lamp.")
    asked = len(model.requests)
    done = shop.ask_sync(decision, after=waiting)

    assert [(r.tool, r.arguments) for r in waiting.requests] == [("place_order", {"sku": "LAMP"})]
    assert (done.text, ran) == ("Settled.", orders)
    assert done.usage.requests == len(model.requests) == asked + 1


def test_a_team_remembers_one_conversation_and_drops_a_pause_that_is_left(model, host, team, ran):
    by_member(model, team[1], lambda r: ORDER if "desk" not in r.transcript else "Noted.")
    shop = host(Factory(team[0]))

    ada = shop.ask_sync("No, a desk.", after=shop.ask_sync("Ada wants a lamp."))
    remembered = model.requests[-1].transcript
    shop.ask_sync("Ben wants a desk.")

    assert ada.text == "Noted." and "Ada wants" in remembered and not ran
    assert "Ada" not in model.requests[-1].transcript


@pytest.mark.parametrize(
    ("end", "state"), [(Fail(), State.FAILED), (Stop("filter"), State.REJECTED)]
)
def test_a_members_failure_is_the_tasks(model, host, team, end, state):
    by_member(model, team[1], lambda request: end)

    assert ended(host(Factory(team[0])), "A lamp.").state == state


def test_agents_that_a_factory_reuses_in_its_graph_keep_callers_apart(make, model, host):
    clerk = make()
    shop = host(Factory(lambda: graph(clerk=clerk)))

    shop.ask_sync("Ada.")
    shop.ask_sync("Ben.")

    assert model.requests[-1].texts("user") == ["Ben."] and not clerk.messages


def test_a_graph_answers_with_each_branchs_end(make, model, host):
    def fork():
        nodes = {name: make(name=name, system_prompt=name) for name in "abc"}
        return graph("ab", "ac", **nodes)

    model.play(lambda request: f"From {request.texts('system')[0]}.")

    assert host(Factory(fork)).ask_sync("Go.").text == "From b.\n\nFrom c."


def test_a_pause_in_a_node_that_has_gone_runs_nothing(make, model, host, teams, ran):
    makers = [teams["graph"][0]]
    model.play(["One lamp.", ORDER])
    shop = host(Factory(lambda: makers[-1]()))
    waiting = shop.ask_sync("A lamp.")
    makers.append(lambda: graph(other=make()))

    reply = ended(shop, "yes", waiting)

    assert reply.state == State.FAILED and "changed" in reply.text and not ran


def test_a_graph_can_end_in_a_node_that_is_no_agent(host):
    class Shout(MultiAgentBase):
        async def invoke_async(self, task, invocation_state=None, **options):
            message = {"role": "assistant", "content": [{"text": task[0]["text"].upper()}]}
            said = NodeResult(AgentResult("end_turn", message, None, {}))
            return MultiAgentResult(Status.COMPLETED, {"shout": said})

    shout = Shout()

    assert host(Factory(lambda: graph(shout=shout))).ask_sync("Lamps.").text == "LAMPS."


def test_a_graph_that_reaches_its_limit_fails(make, host):
    def loop():
        builder = GraphBuilder()
        builder.add_node(make(), "a")
        builder.add_edge("a", "a")
        return builder.set_entry_point("a").set_max_node_executions(2).build()

    reply = ended(host(Factory(loop)), "Go.")

    assert reply.state == State.FAILED and "limit" in reply.text
