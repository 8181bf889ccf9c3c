import asyncio
import json
import sys
from collections import Counter
from threading import Event

import pytest
from pydantic import BaseModel, Field, PrivateAttr
from semantic_kernel.agents import (
    BooleanResult,
    ConcurrentOrchestration,
    GroupChatOrchestration,
    HandoffOrchestration,
    MagenticOrchestration,
    RoundRobinGroupChatManager,
    SequentialOrchestration,
    StandardMagenticManager,
    StringResult,
)
from semantic_kernel.agents.orchestration.tools import structured_outputs_transform
from semantic_kernel.agents.runtime import InProcessRuntime
from semantic_kernel.contents import AuthorRole, ChatMessageContent
from semantic_kernel.functions import kernel_function

from any2a import Delta, Limits, RemoteAgent, RemoteAgentError, State, serve
from any2a.testing import Call, Fail, Hold, Stop
from any2a_semantic_kernel import SemanticKernelAdapter
from tests.adapters.semantic_kernel.helpers import report
from tests.frameworks.semantic_kernel import anthropic, ask_user, chat_service, gemini

ORDER = Call("place_order", sku="LAMP")


class Ticket(BaseModel):
    number: int


class AskAfterTheBuyer(RoundRobinGroupChatManager):
    async def should_request_user_input(self, chat_history):
        return BooleanResult(result=chat_history[-1].name == "buyer", reason="")


def from_the_console(*_):
    raise AssertionError("A server has no console.")


def speaker(request):
    return request.texts("system")[0]


@pytest.fixture
def team(make, place_order):
    def team(kind, on=chat_service, tools=(), **options):
        tools = [place_order, kernel_function(ask_user), *tools]
        members = [
            make(name="triage", description="Sorts.", instructions="triage", on=on),
            make(*tools, name="buyer", description="Buys.", instructions="buyer", on=on),
        ]
        if kind is HandoffOrchestration:
            options["handoffs"] = {"triage": {"buyer": "To buy."}}
        if kind is GroupChatOrchestration:
            options.setdefault("manager", RoundRobinGroupChatManager(max_rounds=2))
        return kind(members, name="shop", **options)

    return team


def play(model, buyer):
    """Triage passes everything on."""

    def respond(request):
        if speaker(request) == "buyer":
            return buyer(request)
        handoff = any("transfer_to" in name for name in request.tools)
        return Call("transfer_to_buyer") if handoff else "Sorted."

    model.play(respond)


each_kind = pytest.mark.parametrize(
    "kind",
    [
        SequentialOrchestration,
        ConcurrentOrchestration,
        HandoffOrchestration,
        GroupChatOrchestration,
    ],
)


@each_kind
async def test_members_are_sent_what_the_runtime_alone_sends(model, host, team, kind):
    def sent():
        requests, model.requests[:] = list(model.requests), []
        return sorted((each.transcript, list(each.tools)) for each in requests)

    play(model, lambda request: "Bought.")
    reply = await host(team(kind)).ask("Buy.")
    served = sent()

    (runtime := InProcessRuntime()).start()
    await (await team(kind).invoke("Buy.", runtime)).get(30)
    await runtime.stop_when_idle()

    assert served == sent()
    both = "triage: Sorted.\n\nbuyer: Bought."
    assert reply.text == (both if kind is ConcurrentOrchestration else "Bought.")


@each_kind
async def test_it_remembers_each_conversation_apart(model, host, team, kind):
    play(model, lambda request: "Bought.")
    remote = host(team(kind))
    first = await remote.ask("I am Ada.")

    for after in (first, None):
        model.requests.clear()
        await remote.ask("Who am I?", after=after)
        seen = next(each for each in model.requests if speaker(each) == "triage").transcript
        assert ("I am Ada." in seen, "Bought." in seen) == (bool(after), bool(after))


@each_kind
async def test_a_members_pauses_resume_in_another_server(model, team, orders, kind, tmp_path):
    steps = iter([Call("ask_user", question="Which?"), ORDER])
    play(model, lambda request: next(steps, None) or " ".join(request.texts("tool")))
    replies, heard = [], []

    for text in ("Buy.", "A lamp.", "yes"):
        fresh = team(kind, agent_response_callback=lambda message: heard.append(message.content))
        with serve(fresh, store=f"sqlite:///{tmp_path}/agents.db") as server:
            remote = RemoteAgent(server.url)
            ids = replies and await remote.get(replies[-1].task_id)
            replies.append(await remote.ask(text, after=ids or None))

    assert (replies[0].requests[0].text, replies[1].requests[0].tool) == ("Which?", "place_order")
    assert replies[2].text.endswith("A lamp. ordered LAMP") and orders == ["LAMP"]
    assert [speaker(request) for request in model.requests].count("triage") == 1
    assert heard.count("Sorted.") == (kind is not HandoffOrchestration)


@each_kind
async def test_new_input_closes_a_pause_and_a_failure_spoils_nothing(
    model, host, team, orders, kind
):
    steps = iter([ORDER, Fail(), Stop("refusal"), "Hello."])
    play(model, lambda request: next(steps))
    remote = host(team(kind))
    paused = await remote.ask("Buy.")

    for text, state in [("Something else.", State.FAILED), ("Poison.", State.REJECTED)]:
        with pytest.raises(RemoteAgentError) as failure:
            await remote.ask(text, after=paused)
        paused = failure.value.reply
        assert paused.state is state
    model.requests.clear()

    assert (await remote.ask("Hi.", after=paused)).text.endswith("Hello.")
    assert orders == [] and not any("Poison" in each.transcript for each in model.requests)


@pytest.mark.parametrize("service", [chat_service, gemini, anthropic])
async def test_a_specialists_question_reaches_the_caller(model, host, team, service):
    done = Call("complete_task", task_summary="Bought a lamp.")
    model.play([Call("transfer_to_buyer"), "Which?", done])
    remote = host(team(HandoffOrchestration, service, human_response_function=from_the_console))

    asked = await remote.ask("Buy.")
    reply = await remote.ask("A lamp.", after=asked)

    assert [request.text for request in asked.requests] == ["Which?"]
    assert reply.state is State.COMPLETED and "Bought a lamp." in reply.text
    assert (speaker(model.requests[-1]), model.requests[-1].prompt) == ("buyer", "A lamp.")


async def test_a_group_chat_asks_the_caller_and_keeps_its_count_of_rounds(model, host, team):
    manager = AskAfterTheBuyer(max_rounds=3, human_response_function=from_the_console)
    model.play(["Sorted.", "Which?", "Settled."] * 2)
    remote = host(team(GroupChatOrchestration, manager=manager))

    for _ in range(2):
        asked = await remote.ask("Buy.")
        reply = await remote.ask("A lamp.", after=asked)
        assert (asked.requests[0].text, reply.text) == ("Which?", "Settled.")
    assert "A lamp." in model.requests[-1].transcript
    assert manager.current_round == 0


class BySet(AskAfterTheBuyer):
    spoke: set[str] = Field(default_factory=set)

    def choose(self, names):
        if len(self.spoke) == len(names):
            self.spoke.clear()
        self.spoke.add(name := next(name for name in names if name not in self.spoke))
        return name

    async def select_next_agent(self, chat_history, participant_descriptions):
        return StringResult(result=self.choose(list(participant_descriptions)), reason="")


class ByCounter(BySet):
    turns: Counter[str] = Field(default_factory=Counter)

    def choose(self, names):
        self.turns.update([name := min(names, key=lambda name: self.turns[name])])
        return name


class ByPrivateLog(BySet):
    _log: dict = PrivateAttr(default_factory=lambda: {"names": []})

    def choose(self, names):
        self._log["names"].append(name := names[len(self._log["names"]) % len(names)])
        return name


@pytest.mark.parametrize("kind", [AskAfterTheBuyer, BySet, ByCounter, ByPrivateLog])
async def test_a_manager_goes_on_from_the_state_that_it_paused_in(model, host, team, kind):
    class AskAfterEach(kind):
        async def should_request_user_input(self, chat_history):
            return BooleanResult(result=chat_history[-1].name is not None, reason="")

    model.play(speaker)
    manager = AskAfterEach(human_response_function=from_the_console)
    remote = host(team(GroupChatOrchestration, manager=manager))

    for _ in range(2):
        reply, speakers = None, []
        for _ in range(5):
            reply = await remote.ask("Go on.", after=reply)
            speakers.append(reply.text)
        assert speakers == ["triage", "buyer", "triage", "buyer", "triage"]


@each_kind
async def test_only_a_sequences_last_member_streams(model, host, team, kind):
    play(model, lambda request: ["Bou", "ght."])

    events = [event async for event in host(team(kind)).stream("Buy.")]

    deltas = [event.text for event in events if isinstance(event, Delta)]
    assert deltas[0] == ("Bou" if kind is SequentialOrchestration else events[-1].text)


async def test_typed_input_and_output_are_data_and_callers_stay_apart(model, host, team):
    def describe(ticket):
        return ChatMessageContent(AuthorRole.USER, content=f"Ticket {ticket.number}")

    def respond(request):
        last = request.transcript.splitlines()[-1]
        return json.dumps({"number": 9}) if "response_format" in request.body else last

    model.play(respond)
    output = structured_outputs_transform(Ticket, chat_service(model.url))
    kind = SequentialOrchestration[Ticket, Ticket]
    remote = host(team(kind, input_transform=describe, output_transform=output))

    for number in (1, 2):
        assert (await remote.ask(data={"number": number})).data == {"number": 9}
        assert model.requests[-1].texts("assistant") == [f"Ticket {number}"]
    with pytest.raises(RemoteAgentError, match="not a valid Ticket"):
        await remote.ask(data={"number": "many"})


@pytest.mark.parametrize("hook", ["agent_response_callback", "output_transform"])
async def test_an_exit_in_the_owners_code_fails_only_its_task(model, host, team, hook):
    play(model, lambda request: "Bought.")
    remote = host(team(SequentialOrchestration, **{hook: lambda _: sys.exit(2)}), debug=True)

    for _ in range(2):
        with pytest.raises(RemoteAgentError) as failure:
            await remote.ask("Buy.")
        assert failure.value.state is State.FAILED


async def test_cancel_closes_a_members_request(model, host, team):
    hold = Hold()
    play(model, lambda request: ["Half", hold])
    remote = host(team(GroupChatOrchestration))
    job = await remote.submit("Buy.")
    assert await asyncio.to_thread(hold.reached.wait, 30)

    await remote.cancel(job)

    assert await asyncio.to_thread(hold.closed.wait, 30)


@each_kind
async def test_a_durable_turn_repeats_no_member_and_no_tool(model, team, kind, tmp_path):
    payments, reached = [], Event()

    @kernel_function
    async def pay() -> str:
        payments.append(1)
        reached.set()
        await asyncio.Event().wait()

    def deploy():
        options = {"store": f"sqlite:///{tmp_path}/agents.db", "limits": Limits(drain_seconds=0)}
        return serve(team(kind, tools=[pay]), durable=True, **options)

    play(model, lambda request: report(request) or Call("pay"))
    with deploy() as old:
        job = await RemoteAgent(old.url).submit("Pay.")
        assert await asyncio.to_thread(reached.wait, 30)
    with deploy() as new:
        reply = await RemoteAgent(new.url).wait(job.task_id)

    assert "may or may not" in reply.text and payments == [1]
    if kind is not ConcurrentOrchestration:
        assert [speaker(request) for request in model.requests].count("triage") == 1


async def test_the_card_shows_members_and_their_tools(team):
    profile = await SemanticKernelAdapter(team(SequentialOrchestration)).describe()

    assert profile.name == "shop"
    assert [tool.name for tool in profile.tools] == ["triage", "buyer", "place_order", "ask_user"]


def test_what_cannot_be_resumed_is_refused_with_the_cure(model, team):
    manager = StandardMagenticManager(chat_completion_service=chat_service(model.url))
    with pytest.raises(TypeError, match=r"another process.*Serve a function"):
        SemanticKernelAdapter(team(MagenticOrchestration, manager=manager))

    changed = team(SequentialOrchestration)
    del changed._members
    with pytest.raises(TypeError, match=r"lack _members.*Serve a function"):
        SemanticKernelAdapter(changed)


def test_a_structured_transform_that_has_changed_is_refused_at_start_up(team):
    def changed(output): ...

    changed.__qualname__ = "structured_outputs_transform.<locals>.output_transform"

    with pytest.raises(TypeError, match="output_transform of your own"):
        SemanticKernelAdapter(team(SequentialOrchestration, output_transform=changed))
