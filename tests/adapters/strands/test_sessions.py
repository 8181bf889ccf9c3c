"""A session manager brings back unfinished work, which a new message has closed."""

from itertools import pairwise

import pytest
from strands.multiagent import GraphBuilder
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import LocalFileStorage

from any2a import Factory
from any2a.testing import Call, Fail
from tests.adapters.ending import ended
from tests.frameworks.strands import gating


@pytest.fixture(params=["files", "snapshots"])
def session(request, tmp_path):
    if request.param == "files":
        return lambda: FileSessionManager("one", storage_dir=str(tmp_path))
    return lambda: SnapshotSessionManager("one", storage=LocalFileStorage(str(tmp_path)))


def chain(session, *agents):
    builder = GraphBuilder()
    nodes = [builder.add_node(agent, agent.name) for agent in agents]
    for edge in pairwise(nodes):
        builder.add_edge(*edge)
    builder.set_session_manager(session)
    return builder.build()


@pytest.mark.parametrize("as_team", [False, True])
def test_a_conversation_goes_on_after_a_canceled_pause(
    make, model, host, session, place_order, ran, as_team
):
    def build():
        options = {"interventions": [gating("place_order")]}
        if as_team:
            return chain(session(), make(place_order, **options))
        return make(place_order, session_manager=session(), **options)

    model.play([Call("place_order", sku="LAMP"), Call("place_order", sku="SOFA"), "Done."])
    clerk = host(Factory(build), name="clerk")
    clerk.cancel_sync(left := clerk.ask_sync("A lamp."))

    waiting = clerk.ask_sync("A sofa instead.", after=clerk.get_sync(left))

    assert (clerk.ask_sync("yes", after=waiting).text, ran) == ("Done.", ["order SOFA"])


def test_a_graph_that_failed_takes_up_the_new_message(make, model, host, session):
    model.play(["Draft.", Fail(400), *[lambda request: request.prompt] * 2])
    team = Factory(lambda: chain(session(), make(name="writer"), make(name="editor")))
    desk = host(team, name="desk")

    reply = desk.ask_sync("On sofas.", after=ended(desk, "On lamps."))

    assert "On sofas." in reply.text
