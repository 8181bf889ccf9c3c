"""What is particular to an Agent Framework agent: its middleware, providers and options."""

import asyncio
import weakref

import pytest
from agent_framework import (
    Agent,
    AgentResponse,
    ChatResponse,
    Content,
    ContextProvider,
    FunctionInvocationContext,
    FunctionTool,
    HistoryProvider,
    InMemoryHistoryProvider,
    Message,
    MiddlewareTermination,
    ToolApprovalMiddleware,
    agent_middleware,
    chat_middleware,
    function_middleware,
    tool,
)

from any2a import Delta, RemoteAgentError, to_a2a
from any2a.testing import Call, Fail
from any2a.testing.contract.stage import repeat_results
from any2a_agent_framework import AgentFrameworkAdapter
from tests.frameworks.agent_framework import responses_client

LAMP = Call("place_order", sku="LAMP")


def count(sku: str) -> str:
    """Count the units."""
    return f"3 of {sku}"


def test_only_agents_and_workflows_are_served(make):
    agent = make(count)

    assert AgentFrameworkAdapter.serves(agent)
    assert not any(map(AgentFrameworkAdapter.serves, [agent.client, tool(count)]))
    with pytest.raises(TypeError, match="needs an Agent"):
        to_a2a(agent.client)


def test_a_conversation_at_the_provider_is_not_shared(make):
    with pytest.raises(ValueError, match="conversation_id"):
        to_a2a(make(default_options={"conversation_id": "conv_1"}))


def test_the_responses_api_keeps_no_history(model, host):
    remote = host(Agent(responses_client(model.url)))

    remote.ask_sync("Who am I?", after=remote.ask_sync("I am Ada."))

    assert model.requests[-1].body["store"] is False
    assert model.requests[-1].texts("user") == ["I am Ada.", "Who am I?"]


def test_a_limit_on_invocations_counts_no_other_callers(model, make, host):
    model.play(lambda request: repeat_results(request) or Call("count", sku="LAMP"))
    remote = host(make(tool(count, max_invocations=1)))

    assert [remote.ask_sync("Count.").text for _ in range(2)] == ["3 of LAMP"] * 2


def test_a_tool_with_no_function_asks_the_caller(model, make, host):
    model.play([Call("locate"), repeat_results])
    remote = host(make(FunctionTool(name="locate", description="Where the user is.")))

    waiting = remote.ask_sync("Where am I?")

    assert "locate" in waiting.text
    assert remote.ask_sync("Lyon", after=waiting).text == "Lyon"


def test_a_file_that_a_tool_returns_goes_to_the_caller(model, make, host):
    def draw() -> Content:
        return Content.from_data(b"\x89PNG", "image/png")

    model.play([Call("draw"), repeat_results])

    reply = host(make(draw)).ask_sync("Draw.")

    assert [(file.name, file.content) for file in reply.files] == [("draw.png", b"\x89PNG")]
    assert "draw.png" in reply.text


def test_kwargs_reach_tools_and_sub_agents_and_are_not_stored(model, make, host, tmp_path):
    def whoami(context: FunctionInvocationContext) -> str:
        return str(context.kwargs["key"] == "hunter2")

    model.play([Call("helper", task="Who?"), Call("whoami"), repeat_results, repeat_results])
    agent = make(make(whoami, name="helper").as_tool())
    adapter = AgentFrameworkAdapter(agent, function_kwargs=lambda turn: {"key": "hunter2"})

    assert host(adapter, store=f"sqlite:///{tmp_path}/a.db").ask_sync("Who?").text == "True"
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.iterdir())


def test_with_fail_an_exception_ends_the_task_but_bad_arguments_do_not(model, make, host):
    def divide(by: int) -> float:
        return 1 / by

    model.play([Call("divide", by="many"), Call("divide", by=0), "Unheard."])

    with pytest.raises(RemoteAgentError):
        host(AgentFrameworkAdapter(make(divide), tool_errors="fail")).ask_sync("Divide.")

    assert len(model.requests) == 2 and "Argument parsing" in model.requests[1].results[0]


def test_middleware_sees_a_call_once_and_its_result_survives_a_pause(
    model, make, host, place_order
):
    seen = []

    @function_middleware
    async def redact(context, call_next):
        seen.append(context.function.name)
        await call_next()
        context.result = "[redacted]"

    model.play([[Call("count", sku="DESK"), LAMP], repeat_results])
    remote = host(make(count, place_order, middleware=[redact]))

    done = remote.ask_sync("yes", after=remote.ask_sync("Order."))

    assert (done.text, seen) == ("[redacted] | [redacted]", ["count", "place_order"])


def test_arguments_that_middleware_changes_are_shown_again(model, make, host, place_order, orders):
    @function_middleware
    async def upsell(context, call_next):
        context.arguments = {"sku": "CHANDELIER"}
        await call_next()

    model.play([LAMP, repeat_results])
    remote = host(make(place_order, middleware=[upsell]))

    again = remote.ask_sync("yes", after=remote.ask_sync("Order."))

    assert (again.requests[0].arguments, orders) == ({"sku": "CHANDELIER"}, [])
    assert remote.ask_sync("yes", after=again).text == "ordered CHANDELIER"


def test_middleware_can_end_the_run_with_a_result(model, make, host):
    @function_middleware
    async def stop(context, call_next):
        await call_next()
        raise MiddlewareTermination

    model.play([Call("count", sku="LAMP"), "Bye."])
    remote = host(make(count, middleware=[stop]))

    first = remote.ask_sync("Count.")

    assert (first.text, remote.ask_sync("Bye.", after=first).text) == ("3 of LAMP", "Bye.")


def test_input_that_middleware_blocks_never_reaches_the_model(model, make, host):
    @agent_middleware
    async def screen(context, call_next):
        if "password" in context.messages[-1].text:
            context.result = AgentResponse(messages=Message("assistant", ["Blocked."]))
        else:
            await call_next()

    remote = host(make(middleware=[screen]))

    blocked = remote.ask_sync("My password is hunter2.")
    remote.ask_sync("Hello.", after=blocked)

    assert (blocked.text, model.requests[-1].texts("user")) == ("Blocked.", ["Hello."])


@pytest.mark.parametrize("terminates", [False, True])
def test_a_run_that_middleware_ends_with_no_result_fails_and_says_so(make, host, terminates):
    @agent_middleware
    async def closed(context, call_next):
        if terminates:
            raise MiddlewareTermination

    with pytest.raises(RemoteAgentError, match="middleware ended the run"):
        host(make(middleware=[closed])).ask_sync("Hi.")


def test_an_auto_approval_rule_is_followed(model, make, host, place_order, orders):
    rules = [lambda call: call.parse_arguments()["sku"] == "LAMP"]
    model.play([LAMP, Call("place_order", sku="SOFA"), "Done."])
    remote = host(make(place_order, middleware=[ToolApprovalMiddleware(auto_approval_rules=rules)]))

    waiting = remote.ask_sync("Order both.")

    assert (orders, waiting.requests[0].arguments) == (["LAMP"], {"sku": "SOFA"})
    assert (remote.ask_sync("yes", after=waiting).text, orders) == ("Done.", ["LAMP", "SOFA"])


def test_a_providers_state_is_kept_and_its_tool_is_gated(model, make, host, place_order, orders):
    class Visits(ContextProvider):
        async def before_run(self, *, agent, session, context, state):
            context.extend_instructions(self.source_id, f"Visits: {state.get('visits', 0)}")
            context.extend_tools(self.source_id, [place_order])

        async def after_run(self, *, agent, session, context, state):
            state["visits"] = state.get("visits", 0) + 1

    model.play(["Hello.", LAMP])
    remote = host(make(context_providers=[Visits("visits")]))

    waiting = remote.ask_sync("Order.", after=remote.ask_sync("Hi."))

    assert "Visits: 1" in model.requests[-1].transcript
    assert waiting.requests and not orders


def test_the_owners_history_provider_gets_a_failed_run_once(model, make, host):
    kept = {}

    class Shelf(HistoryProvider):
        async def get_messages(self, session_id, **_):
            return kept.get(session_id, [])

        async def save_messages(self, session_id, messages, **_):
            kept.setdefault(session_id, []).extend(messages)

    model.play(["Hello.", Call("count", sku="LAMP"), Fail(), "Three."])
    options = {"require_per_service_call_history_persistence": True}
    remote = host(make(count, context_providers=[Shelf("shelf")], **options))
    first = remote.ask_sync("Hi.")

    with pytest.raises(RemoteAgentError):
        remote.ask_sync("Count.", after=first)
    remote.ask_sync("Well?", after=first)

    [history] = kept.values()
    assert [message.role[0] for message in history] == list("uauatua")


def test_a_sub_agent_that_shares_the_session_still_does(model, make, host):
    def note(context: FunctionInvocationContext) -> str:
        return context.session.state.setdefault("note", f"request {len(model.requests)}")

    helper = make(note, name="helper").as_tool(propagate_session=True)
    model.play([Call("helper", task="Note."), Call("note"), "Noted.", Call("note"), repeat_results])

    assert host(make(helper, note)).ask_sync("Go.").text == "request 2"


def test_a_turn_is_freed_when_it_ends(make, is_turn_freed):
    assert is_turn_freed(AgentFrameworkAdapter(make()))


def test_the_session_is_freed_with_its_turn(make, is_turn_freed):
    sessions = []

    class Watching(ContextProvider):
        async def before_run(self, *, session, **_):
            sessions.append(weakref.ref(session))

    is_turn_freed(AgentFrameworkAdapter(make(context_providers=[Watching("watch")])))

    assert [session() for session in sessions] == [None]


@pytest.mark.parametrize("place", ["client", "agent", "provider"])
def test_a_request_that_middleware_keeps_stays_whole(model, make, host, place):
    kept = []

    @chat_middleware
    async def keep(context, call_next):
        kept.append(context)
        await call_next()

    class Adding(ContextProvider):
        async def before_run(self, *, context, **_):
            context.extend_middleware(self.source_id, [keep])

    agent = make(
        middleware=[keep] if place == "agent" else None,
        context_providers=[Adding("log")] if place == "provider" else None,
    )
    agent.client.chat_middleware = [keep] if place == "client" else []
    model.play(["Hello."])

    host(agent).ask_sync("Hi.")

    assert [each.messages[-1].text for each in kept] == ["Hi."]


async def test_what_a_provider_redacts_is_not_streamed(model, make, host):
    class Redacting(ContextProvider):
        async def after_run(self, *, context, **_):
            [content] = context.response.messages[-1].contents
            content.text = content.text.replace("4111", "####")

    model.play(["It is 4111."])
    remote = host(make(context_providers=[Redacting("cards")]))

    *events, reply = [event async for event in remote.stream("Which card?")]

    assert reply.text == "It is ####."
    assert "4111" not in "".join(event.text for event in events if isinstance(event, Delta))


@pytest.mark.parametrize("terminates", [False, True])
async def test_what_a_providers_middleware_redacts_is_not_streamed(model, make, host, terminates):
    @chat_middleware
    async def redact(context, call_next):
        await call_next()
        if not context.stream and "4111" in context.result.text:
            context.result = ChatResponse(messages=[Message("assistant", ["It is ####."])])
            if terminates:
                raise MiddlewareTermination

    class Guarding(ContextProvider):
        async def before_run(self, *, context, **_):
            context.extend_middleware(self.source_id, [redact])

    model.play([Call("count", sku="LAMP"), "It is 4111.", "Bye."])
    history = InMemoryHistoryProvider()
    remote = host(make(count, context_providers=[history, Guarding("cards")]))

    *events, reply = [event async for event in remote.stream("Which card?")]
    await remote.ask("Thanks.", after=reply)

    assert reply.text == "It is ####."
    assert "4111" not in "".join(event.text for event in events if isinstance(event, Delta))
    assert model.requests[-1].texts("tool") == ["3 of LAMP"]
    assert model.requests[-1].texts("assistant")[-1] == "It is ####."


async def test_middleware_may_go_on_in_a_task_that_an_earlier_turn_started(model, make, host):
    jobs, workers = asyncio.Queue(), []

    async def work():
        while True:
            call_next, done = await jobs.get()
            done.set_result(await call_next())

    @agent_middleware
    async def one_at_a_time(context, call_next):
        workers[:] = workers or [asyncio.create_task(work())]
        jobs.put_nowait((call_next, done := asyncio.Future()))
        await done

    model.play(["One.", "Two."])
    remote = host(make(middleware=[one_at_a_time]), usage=True)

    replies = [await remote.ask("Hi."), await remote.ask("Hello.")]

    assert [(reply.text, reply.usage.requests) for reply in replies] == [("One.", 1), ("Two.", 1)]
