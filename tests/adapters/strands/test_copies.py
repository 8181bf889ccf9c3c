"""Each turn has an agent of its own, or the agent is refused."""

import gc
from uuid import uuid4

import pytest
from strands import Agent, Plugin, ToolContext, tool
from strands.agent.conversation_manager import (
    NullConversationManager,
    SlidingWindowConversationManager,
)
from strands.multiagent import GraphBuilder
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.tools import ToolProvider
from strands.vended_interventions.hitl import HumanInTheLoop

from any2a import Factory, State, to_a2a
from any2a.adapter import requires_approval
from any2a.testing import Call
from any2a_strands import StrandsAdapter
from any2a_strands.copies import copy_of
from tests.adapters.ending import ended
from tests.frameworks.strands import chat_model

# What a copy has in common with its original, besides plain values: settings, and what is refused.
SHARED = {
    "model",
    "callback_handler",
    "tool_executor",
    "tracer",
    "trace_attributes",
    "baggage_attributes",
    "_sandbox",
    "_system_prompt_content",
    "_plugin_registry",
    "_intervention_registry",
}


class Notes(Plugin):
    name = "notes"


def test_a_copy_shares_only_what_is_known_to_hold_no_conversation(make):
    """This fails when a release of Strands gives an agent a new field, which needs a look."""
    agent = make(system_prompt="Be brief.")

    twin = vars(copy_of(agent))

    held = {k: v for k, v in vars(agent).items() if not isinstance(v, str | int | None)}
    assert {name for name, value in held.items() if twin[name] is value} == SHARED


def test_freeing_a_copy_leaves_the_originals_tool_providers_open(make, check_stock):
    consumers = set()

    class Provider(ToolProvider):
        async def load_tools(self):
            return [check_stock]

        add_consumer = staticmethod(consumers.add)
        remove_consumer = staticmethod(consumers.discard)

    agent = make(Provider())

    copy_of(agent)
    gc.collect()

    assert len(consumers) == 1


def test_only_agents_graphs_and_swarms_are_served(model, check_stock):
    assert not any(map(StrandsAdapter.serves, [chat_model(model.url), check_stock]))
    with pytest.raises(TypeError, match=r"builder\.build"):
        to_a2a(GraphBuilder())


async def test_the_default_name_is_not_the_cards(model):
    assert (await StrandsAdapter(Agent(chat_model(model.url))).describe()).name is None


@pytest.mark.parametrize("as_helper", [False, True])
@pytest.mark.parametrize("held", ["session manager", "context", "notes", "classifier"])
def test_what_holds_one_conversation_needs_a_factory(make, model, host, tmp_path, held, as_helper):
    def make_agent():
        sessions = SnapshotSessionManager(uuid4().hex, storage=LocalFileStorage(str(tmp_path)))
        options = {
            "session manager": {"session_manager": sessions},
            "context": {"context_manager": "auto"},
            "notes": {"plugins": [Notes()]},
            "classifier": {"interventions": [HumanInTheLoop(classifier=lambda event: None)]},
        }
        agent = make(**options[held])
        return make(agent.as_tool(preserve_context=True), name="desk") if as_helper else agent

    with pytest.raises(TypeError, match=f"{held}.*Factory"):
        to_a2a(make_agent())
    clerk = host(Factory(make_agent))
    clerk.ask_sync("Two.", after=clerk.ask_sync("One."))

    assert model.requests[-1].texts("user") == ["One.", "Two."]


def test_a_factory_that_gives_one_agent_again_runs_nothing(make, model, host):
    agent = make()

    reply = ended(host(Factory(lambda: agent), debug=True), "Hi.")

    assert reply.state == State.FAILED and "same Agent twice" in reply.text and not model.requests


def test_approvals_that_cannot_work_are_refused_with_the_cure(make):
    def pay() -> str:
        """Pay."""

    with pytest.raises(ValueError, match="HumanInTheLoop"):
        to_a2a(make(interventions=[HumanInTheLoop(ask="stdio")]))
    with pytest.raises(TypeError, match="HumanInTheLoop"):
        to_a2a(make(tool(requires_approval(pay))))


def test_state_and_opening_messages_belong_to_each_conversation(make, model, host):
    @tool(context=True)
    def count(tool_context: ToolContext) -> int:
        """Count."""
        state = tool_context.agent.state
        state.set("count", state.get("count") + 1)
        return state.get("count")

    opening = [{"role": role, "content": [{"text": "Hello."}]} for role in ("user", "assistant")]
    model.play(lambda request: request.results[0] if request.results else Call("count"))
    agent = make(count, state={"count": 10}, messages=opening)
    clerk = host(agent)

    second = clerk.ask_sync("Ada.", after=clerk.ask_sync("Ada."))

    assert (second.text, clerk.ask_sync("Ben.").text) == ("12", "11")
    assert model.requests[-1].texts("user") == ["Hello.", "Ben."]
    assert agent.state.get("count") == 10 and len(agent.messages) == 2


@pytest.mark.filterwarnings("ignore:The conversation_manager parameter")
def test_the_conversation_manager_trims_and_may_change_in_a_redeploy(make, model, host):
    window = SlidingWindowConversationManager(window_size=2)
    deployed = [StrandsAdapter(make(conversation_manager=window))]
    clerk = host(Factory(lambda: deployed[-1]))
    reply = clerk.ask_sync("Two.", after=clerk.ask_sync("One."))
    deployed.append(StrandsAdapter(make(conversation_manager=NullConversationManager())))

    clerk.ask_sync("Three.", after=reply)

    assert model.requests[-1].texts("user") == ["Two.", "Three."]
    assert window.removed_message_count == 0


def test_a_helper_keeps_its_history_within_one_conversation(make, model, host):
    def respond(request):
        if request.texts("system"):
            return " ".join(request.texts("user"))
        return (
            request.results[0].strip() if request.results else Call("helper", input=request.prompt)
        )

    model.play(respond)
    helper = make(name="helper", system_prompt="Help.")
    desk = host(make(helper.as_tool(preserve_context=True)))

    ada, ben = desk.ask_sync("Ada"), desk.ask_sync("Ben")

    assert (ben.text, desk.ask_sync("again", after=ada).text) == ("Ben", "Ada again")
    assert not helper.messages


def test_nothing_is_printed_but_the_owners_handler_is_called(make, model, host, capsys):
    seen = []
    model.play(["Emeralds.", "Rubies."])

    host(make()).ask_sync("What is in the safe?")
    host(make(callback_handler=lambda **event: seen.append(event.get("data")))).ask_sync("And?")

    assert "Emeralds" not in capsys.readouterr().out and "Rubies." in seen
