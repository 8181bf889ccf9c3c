"""What is served, what is refused at start-up, and the options."""

import sys

import pytest
from agents import Agent, RunConfig, RunHooks, SQLiteSession, WebSearchTool, function_tool, handoff
from agents.realtime import RealtimeAgent
from agents.run import ModelInputData

from any2a import Factory, RemoteAgentError, to_a2a
from any2a.adapter import requires_approval
from any2a.adapter.registry import plugins_for
from any2a.testing import Call
from any2a_openai_agents import OpenAIAgentsAdapter
from tests.frameworks.openai_agents import mcp_server

MCP_SERVER = """
from mcp.server.fastmcp import FastMCP
server = FastMCP("sums")
@server.tool()
def minus(a: int, b: int) -> int:
    return a - b
server.run()
"""


def test_only_an_agent_is_served(check_stock):
    assert OpenAIAgentsAdapter.serves(Agent(name="clerk"))
    assert not OpenAIAgentsAdapter.serves(check_stock)
    with pytest.raises(TypeError, match="needs an Agent, but got RealtimeAgent"):
        to_a2a(RealtimeAgent(name="voice"))


def test_a_class_in_the_users_own_agents_module_is_not_taken_for_the_sdks():
    assert not plugins_for(type("Mine", (), {"__module__": "agents"}))


async def test_the_card_lists_handoffs_and_their_tools_but_no_instructions(make, check_stock):
    off = function_tool(lambda: "", name_override="off", is_enabled=False)
    stock = make(check_stock, name="stock", handoff_description="Counts.", instructions="Secret")
    poet = make(name="poet", instructions="Secret").as_tool("rhyme", None)
    desk = make(off, poet, WebSearchTool(), name="desk", handoffs=[handoff(stock)])
    stock.handoffs.append(desk)

    card = await to_a2a(desk).card("http://localhost")

    skills = {skill.name: skill.description for skill in card.skills}
    assert skills.keys() == {"desk", "rhyme", "web_search", "stock", "check_stock"}
    assert skills["stock"] == "Counts." and "Secret" not in str(card)


@pytest.mark.parametrize("option", [{"session": SQLiteSession("all")}, {"conversation_id": "c"}])
def test_a_helper_with_one_history_for_all_callers_is_refused(make, option):
    helper = make(name="helper").as_tool("helper", None, **option)

    with pytest.raises(ValueError, match="Factory"):
        to_a2a(make(handoffs=[handoff(make(helper, name="second"))]))


def test_a_factory_can_give_each_conversations_helper_a_session(make, model, host, tmp_path):
    def make_desk(turn):
        session = SQLiteSession(turn.conversation_key, tmp_path / "sessions.db")
        return make(make(name="helper", instructions="Help").as_tool("helper", "", session=session))

    def respond(request):
        if request.texts("system"):
            return " ".join(request.texts("user"))
        return request.results[0] if request.results else Call("helper", input=request.prompt)

    model.play(respond)
    desk = host(Factory(make_desk))

    ada, ben = desk.ask_sync("Ada"), desk.ask_sync("Ben")

    assert (ben.text, desk.ask_sync("again", after=ada).text) == ("Ben", "Ada again")


def test_requires_approval_is_refused_with_the_sdks_own_way(make):
    def pay() -> str:
        return "Paid"

    with pytest.raises(TypeError, match="needs_approval=True"):
        to_a2a(make(function_tool(requires_approval(pay))))


def test_the_owners_hooks_and_input_filter_work_and_lose_no_history(make, model, host, check_stock):
    seen = []

    class Hooks(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append(result)

        async def on_agent_end(self, context, agent, output):
            seen.append(output)

    def trim(data):
        seen.append(len(data.model_data.input))
        return ModelInputData(data.model_data.input[-3:], None)

    model.play(["Hi.", Call("check_stock", sku="LAMP"), "41."])
    config = RunConfig(call_model_input_filter=trim)
    clerk = host(OpenAIAgentsAdapter(make(check_stock), run_config=config, hooks=Hooks()))

    clerk.ask_sync("Lamps?", after=clerk.ask_sync("Hello."))

    assert seen == [1, "Hi.", 3, "41 of LAMP", 5, "41."]
    assert model.requests[-1].texts("user") == ["Lamps?"]


def test_max_turns_fails_the_task_and_keeps_the_rounds(make, model, host, check_stock):
    model.play([Call("check_stock", sku="LAMP"), Call("check_stock", sku="DESK"), "Both."])
    clerk = host(OpenAIAgentsAdapter(make(check_stock), max_turns=2))
    job = clerk.submit_sync("Count.")

    with pytest.raises(RemoteAgentError):
        clerk.wait_sync(job)
    clerk.ask_sync("Well?", after=clerk.get_sync(job))

    assert model.requests[-1].texts("tool") == ["41 of LAMP", "41 of DESK"]


def test_a_helpers_mcp_server_is_connected_and_its_approval_asked(make, model, host):
    sums = mcp_server([sys.executable, "-c", MCP_SERVER], require_approval="always")
    helper = make(name="helper", mcp_servers=[sums]).as_tool("helper", "")
    model.play([Call("helper", input="9-2"), Call("minus", a=9, b=2), "Seven.", "It is seven."])
    desk = host(make(helper))

    waiting = desk.ask_sync("9-2?")

    assert [(r.tool, r.arguments) for r in waiting.requests] == [("minus", {"a": 9, "b": 2})]
    assert desk.ask_sync("yes", after=waiting).text == "It is seven."
    assert "7" in model.requests[2].results[0]


async def test_an_mcp_server_that_does_not_start_stops_the_start_up(make):
    broken = mcp_server([sys.executable, "-c", "pass"], name="sums")

    with pytest.raises(Exception, match=r"(?i)connection closed|sums"):
        await OpenAIAgentsAdapter(make(mcp_servers=[broken])).describe()
