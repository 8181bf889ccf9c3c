"""What is particular to BeeAI: requirements, memory, the console, and its other agents."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents import AgentOutput, BaseAgent
from beeai_framework.agents.lite import LiteAgent
from beeai_framework.agents.react import ReActAgent
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.agents.requirement.requirements.ask_permission import AskPermissionRequirement
from beeai_framework.agents.requirement.requirements.conditional import ConditionalRequirement
from beeai_framework.agents.tool_calling import ToolCallingAgent
from beeai_framework.backend import AssistantMessage, SystemMessage
from beeai_framework.cache import UnconstrainedCache
from beeai_framework.emitter import Emitter, EmitterOptions
from beeai_framework.emitter.utils import create_internal_event_matcher
from beeai_framework.memory import (
    SlidingMemory,
    SlidingMemoryConfig,
    SummarizeMemory,
    TokenMemory,
    UnconstrainedMemory,
)
from beeai_framework.runnable import runnable_entry
from beeai_framework.tools import StringToolOutput, tool
from beeai_framework.tools.handoff import HandoffTool
from beeai_framework.utils.io import io_confirm, io_read
from pydantic import BaseModel

from any2a import Delta, Factory, File, Rejected, RemoteAgent, RemoteAgentError, State, to_a2a
from any2a.adapter import DENIED
from any2a.testing import Call, Fail, Hold
from any2a.testing.contract.stage import repeat_results
from any2a_beeai import BeeAIAdapter
from tests.adapters.ending import ended
from tests.frameworks.beeai import chat_model

LAMP = Call("place_order", sku="LAMP")


@pytest.fixture(autouse=True)
def nothing_reads_standard_input(monkeypatch):
    read = []
    monkeypatch.setattr("builtins.input", lambda *prompt: read.append(prompt) or "yes")
    yield
    assert not read


@pytest.fixture
def make(model):
    def make(*tools, **options):
        options = {"llm": chat_model(model.url), "final_answer_as_tool": False} | options
        return RequirementAgent(tools=tools, **options)

    return make


@pytest.fixture
def host(served):
    return lambda agent, **options: RemoteAgent(served(agent, **options).url)


@pytest.fixture
def done():
    return []


@pytest.fixture
def count(done):
    @tool
    def count(sku: str) -> str:
        """Count the units."""
        done.append(f"count {sku}")
        return f"{3 // len(sku)} left"

    return count


@pytest.fixture
def place_order(done):
    @tool
    async def place_order(sku: str) -> str:
        """Place an order."""
        done.append(f"order {sku}")
        return f"ordered {sku}"

    return place_order


@pytest.fixture
def confirmed_order(done):
    @tool
    async def place_order(sku: str) -> str:
        """Place an order."""
        if await io_confirm("It costs 25 euros."):
            done.append(f"order {sku} to {await io_read('Where to?')}")
        return "settled"

    return place_order


def test_only_agents_are_served(make, count):
    assert BeeAIAdapter.serves(make()) and not BeeAIAdapter.serves(count)
    with pytest.raises(TypeError, match="needs a BeeAI agent"):
        to_a2a(count)


def test_requirements_see_the_steps_before_a_pause(model, make, host, count, place_order, done):
    requirements = [
        ConditionalRequirement(count, force_at_step=1, max_invocations=1),
        ConditionalRequirement(place_order, only_after=[count]),
        AskPermissionRequirement(place_order),
    ]
    llm = chat_model(model.url, tool_choice_support={"auto", "required", "single"})
    model.play([Call("count", sku="A"), LAMP, repeat_results])
    remote = host(make(count, place_order, llm=llm, requirements=requirements))

    reply = remote.ask_sync("yes", after=remote.ask_sync("Order."))

    assert (reply.text, done) == ("ordered LAMP", ["count A", "order LAMP"])
    assert "count" not in model.requests[-1].tools


def test_a_step_that_failed_before_a_pause_still_counts_as_failed(
    model, make, host, count, place_order, confirmed_order, done
):
    confirmed_order.name = "confirmed"
    requirements = [ConditionalRequirement(place_order, only_after=[count])]
    model.play([Call("count", sku=""), Call("confirmed", sku="LAMP"), "No."])
    remote = host(make(count, place_order, confirmed_order, requirements=requirements))

    remote.ask_sync("no", after=remote.ask_sync("Order."))

    assert "place_order" not in model.requests[-1].tools and done == ["count "]


def test_a_remembered_choice_approves_nothing_else(model, make, host, place_order, done):
    asks = AskPermissionRequirement(place_order, remember_choices=True)
    model.play([LAMP, Call("place_order", sku="SOFA"), LAMP])
    remote = host(make(place_order, requirements=[asks]))

    second_call = remote.ask_sync("yes", after=remote.ask_sync("Order."))
    stranger = remote.ask_sync("Order.")

    assert second_call.state == stranger.state == State.INPUT_REQUIRED and done == ["order LAMP"]


def test_the_owners_handler_decides_or_asks(model, make, host, place_order, done):
    async def handler(tool, start):
        sku = start["input"]["sku"]
        return sku == "LAMP" or (sku == "DESK" and await io_confirm("A desk?", data=start))

    asks = AskPermissionRequirement(place_order, handler=handler)
    others = [Call("place_order", sku=sku) for sku in ("SOFA", "DESK")]
    model.play([LAMP, *others, lambda request: " | ".join(request.texts("tool"))])
    remote = host(make(place_order, requirements=[asks]))

    waiting = remote.ask_sync("Order.")
    assert (waiting.requests[0].arguments, done) == ({"sku": "DESK"}, ["order LAMP"])
    reply = remote.ask_sync("yes", after=waiting)

    assert "not allowed" in reply.text and done == ["order LAMP", "order DESK"]


def test_a_tool_confirms_and_then_reads(model, make, host, confirmed_order, done):
    model.play([LAMP, repeat_results])
    remote = host(make(confirmed_order))

    first = remote.ask_sync("Order.")
    second = remote.ask_sync("yes", after=first)
    reply = remote.ask_sync("Lyon", after=second)

    assert (first.requests[0].reason, second.requests[0].text) == (
        "It costs 25 euros.",
        "Where to?",
    )
    assert (reply.text, done) == ("settled", ["order LAMP to Lyon"])


def test_with_its_defaults_calls_come_as_structured_output(model, host, place_order, done):
    def call(name, **parameters):
        return json.dumps({"item": {"name": name, "parameters": parameters}})

    model.play([call("place_order", sku="LAMP"), call("final_answer", response="Ordered.")])
    llm = OpenAIChatModel("gpt-5.4-mini", base_url=model.url, api_key="test")
    asks = AskPermissionRequirement(place_order)
    remote = host(RequirementAgent(llm=llm, tools=[place_order], requirements=[asks]))

    reply = remote.ask_sync("yes", after=remote.ask_sync("Order."))

    assert "response_format" in model.requests[0].body
    assert (reply.text, done) == ("Ordered.", ["order LAMP"])


def test_final_answers_stream_to_their_own_callers(model, make, host):
    together = Barrier(2, timeout=20)
    model.play(lambda r: (together.wait(), Call("final_answer", response=f"Hi {r.prompt}"))[1])
    llm = chat_model(model.url, tool_choice_support={"auto", "required", "single"})
    remote = host(make(llm=llm, final_answer_as_tool=True))

    async def deltas(name):
        return "".join([e.text async for e in remote.stream(name) if isinstance(e, Delta)])

    with ThreadPoolExecutor(2) as pool:
        said = list(pool.map(lambda name: asyncio.run(deltas(name)), ["Ada", "Ben"]))

    assert said == ["Hi Ada", "Hi Ben"]


def test_json_in_a_plain_answer_stays_as_it_is(model, make, host):
    model.play(['Send {"sku": "LAMP"} to us.'])

    assert host(make()).ask_sync("How?").text == 'Send {"sku": "LAMP"} to us.'


def test_a_request_that_the_provider_refuses_is_sent_once(model, make, host):
    model.play(lambda request: Fail(400))
    llm = OpenAIChatModel("gpt-5.4-mini", base_url=model.url, api_key="test")

    with pytest.raises(RemoteAgentError):
        host(make(llm=llm)).ask_sync("Hi.")
    assert len(model.requests) == 1


def test_with_fail_an_exception_ends_the_task(model, make, host, count):
    model.play([Call("count", sku=""), "Unheard."])

    with pytest.raises(RemoteAgentError):
        host(BeeAIAdapter(make(count), tool_errors="fail")).ask_sync("Count.")
    assert len(model.requests) == 1


def test_middleware_sees_the_input_and_can_reject_it(model, make, host):
    def screen(run):
        def check(event, meta):
            if "password" in event.input["input"]:
                raise Rejected("No passwords, please.")

        run.emitter.on(create_internal_event_matcher("start", run.instance), check)

    with pytest.raises(RemoteAgentError, match="No passwords"):
        host(make(middlewares=[screen])).ask_sync("My password is hunter2.")
    assert not model.requests


def test_a_handoffs_requirement_may_name_a_tool_object(model, make, host, count, done):
    helper = make(count, name="helper", requirements=[ConditionalRequirement(count)])
    model.play([Call("helper", task="Count."), Call("count", sku="A"), *[repeat_results] * 2])

    assert host(make(HandoffTool(helper))).ask_sync("Go.").text == "3 left"


@pytest.mark.parametrize("kind", [LiteAgent, ToolCallingAgent])
async def test_another_agent_pauses_and_starts_from_its_memory(
    model, host, count, confirmed_order, done, kind
):
    memory = UnconstrainedMemory()
    await memory.add(SystemMessage("Sell marzipan."))
    options = {"final_answer_as_tool": False} if kind is ToolCallingAgent else {}
    agent = kind(
        llm=chat_model(model.url), tools=[count, confirmed_order], memory=memory, **options
    )
    model.play([Call("count", sku="A"), LAMP, repeat_results, "Hello."])
    remote = host(agent)

    reply = await remote.ask("no", after=await remote.ask("I am Ada."))
    await remote.ask("I am Ben.")

    assert (reply.text, done, len(memory.messages)) == ("settled", ["count A"], 1)
    assert (
        "marzipan" in model.requests[-1].transcript and "Ada" not in model.requests[-1].transcript
    )


async def test_a_react_agent_pauses_and_streams_only_its_answer(
    model, host, count, confirmed_order, done
):
    def step(name, sku):
        return f'Thought: Hm.\nFunction Name: {name}\nFunction Input: {{"sku": "{sku}"}}\n'

    last = ["Thought: Done.\nFinal Answer: ", "All ", "settled."]
    model.play([step("count", "A"), step("place_order", "LAMP"), last, last])
    remote = host(
        ReActAgent(chat_model(model.url), [count, confirmed_order], UnconstrainedMemory())
    )

    *events, reply = [e async for e in remote.stream("no", after=await remote.ask("I am Ada."))]
    assert "3 left" in model.requests[-1].transcript and done == ["count A"]
    await remote.ask("Thanks.", after=reply)

    assert "".join(e.text for e in events if isinstance(e, Delta)) == reply.text == "All settled."
    assert "I am Ada." in model.requests[-1].transcript
    assert "BeeAI" not in (await remote.card()).description


class Parrot(BaseAgent):
    memory = UnconstrainedMemory()

    def _create_emitter(self):
        return Emitter.root().child(namespace=["agent", "parrot"], creator=self)

    @runnable_entry
    async def run(self, input, /, **options):
        heard = [m.text for m in self.memory.messages if m.role == "user"]
        return AgentOutput(output=[AssistantMessage(" ".join([*heard, input]))])


def test_an_agent_of_another_class_needs_a_factory(host):
    with pytest.raises(TypeError, match="Factory"):
        to_a2a(Parrot())
    remote = host(Factory(lambda: Parrot()))

    assert remote.ask_sync("Ben.", after=remote.ask_sync("Ada.")).text == "Ada. Ben."


def test_a_listener_on_the_root_emitter_hears_every_turn(model, make, host):
    model.play(lambda request: "Hello.")
    remote, heard = host(make()), []
    stop = Emitter.root().on("agent.requirement.success", lambda *event: heard.append(event))

    for _ in range(3):
        remote.ask_sync("Hi.")
    stop()

    assert len(heard) == 3


def test_a_tools_cache_holds_only_its_results_and_answers_no_approval(model, make, host, done):
    @tool
    def place_order(sku: str) -> str:
        """Place an order."""
        done.append(sku)
        return f"ordered {sku}"

    place_order = type(place_order)({"cache": UnconstrainedCache[StringToolOutput]()})
    model.play(lambda request: repeat_results(request) or LAMP)
    remote = host(make(place_order, requirements=[AskPermissionRequirement(place_order)]))

    texts = [
        remote.ask_sync(answer, after=remote.ask_sync("Order.")).text
        for answer in ("no", "yes", "no", "yes")
    ]

    assert (texts, done) == ([DENIED, "ordered LAMP"] * 2, ["LAMP"])


def test_a_models_cache_does_not_upset_a_pause(model, make, host, place_order, done):
    llm = chat_model(model.url, cache=UnconstrainedCache())
    model.play(lambda request: repeat_results(request) or LAMP)
    remote = host(make(place_order, llm=llm, requirements=[AskPermissionRequirement(place_order)]))

    texts = [remote.ask_sync(word, after=remote.ask_sync("Order.")).text for word in ("yes", "no")]

    assert (texts, done) == (["ordered LAMP", DENIED], ["order LAMP"])


def redact(messages):
    for part in (part for message in messages for part in message.content):
        part.text = part.text.replace("4111", "####")


def on_own(name, listen):
    return lambda run: run.emitter.on(create_internal_event_matcher(name, run.instance), listen)


@pytest.mark.parametrize("kind", [LiteAgent, RequirementAgent])
async def test_an_input_stays_as_middleware_has_redacted_it(model, make, host, kind):
    def mask(event, _):
        event.input["input"] = event.input["input"].replace("4111", "####")

    guard = on_own("start", mask)
    build = make if kind is RequirementAgent else LiteAgent
    remote = host(build(llm=chat_model(model.url), middlewares=[guard]), name="clerk")
    model.play(["Noted.", "Bye."])

    await remote.ask("Thanks.", after=await remote.ask("Card 4111."))

    assert model.requests[-1].texts("user") == ["Card ####.", "Thanks."]


@pytest.mark.parametrize("as_middleware", [False, True])
async def test_what_a_models_guard_redacts_is_not_streamed(model, host, as_middleware):
    llm = chat_model(model.url)
    if as_middleware:
        llm.middlewares.append(on_own("success", lambda event, _: redact(event.output.output)))
    else:
        llm.emitter.on("success", lambda event, _: redact(event.value.output))
    model.play(["It is 4111."])
    remote = host(LiteAgent(llm=llm, name="clerk"))

    *events, reply = [event async for event in remote.stream("Which card?")]

    assert reply.text == "It is ####."
    assert "4111" not in "".join(event.text for event in events if isinstance(event, Delta))


@pytest.mark.parametrize("kind", [LiteAgent, RequirementAgent])
async def test_an_input_that_a_guard_blocks_is_not_sent_in_a_later_turn(model, make, host, kind):
    def block(event, _):
        if "4111" in str(event.input["input"]):
            event.output = AgentOutput(output=[AssistantMessage("No cards, please.")])

    build = make if kind is RequirementAgent else LiteAgent
    remote = host(build(llm=chat_model(model.url), middlewares=[on_own("start", block)]))
    model.play(["Hello.", "Bye."])

    blocked = await remote.ask("Card 4111.", after=await remote.ask("Hi."))
    await remote.ask("Sorry.", after=blocked)

    assert blocked.text == "No cards, please."
    assert model.requests[-1].texts("user") == ["Hi.", "Sorry."]


class Listening:
    """Middleware as BeeAI's own is written: it listens to one run at a time."""

    def __init__(self, name, listen, target=None):
        self.name, self.listen, self.target, self.stops = name, listen, target, []

    def bind(self, run):
        while self.stops:
            self.stops.pop()()
        matcher = create_internal_event_matcher(self.name, self.target or run.instance)
        self.stops.append(run.emitter.on(matcher, self.listen, EmitterOptions(match_nested=True)))


@pytest.mark.parametrize("on_model", [False, True])
async def test_a_second_caller_does_not_take_the_firsts_guard_away(model, host, on_model):
    agent = LiteAgent(llm=(llm := chat_model(model.url)))
    guard = Listening("success", lambda event, _: redact(event.output.output))
    (llm if on_model else agent).middlewares.append(guard)
    model.play([[hold := Hold(), "It is 4111."], "Hello."])
    remote = host(agent)

    first = asyncio.create_task(remote.ask("Which card?"))
    await asyncio.to_thread(hold.reached.wait, 20)
    await remote.ask("Hi.")
    hold.release()

    assert (await first).text == "It is ####."


def test_middleware_keeps_its_log_and_its_count_from_turn_to_turn(model, host):
    class Quota(Listening):
        def __init__(self, log):
            super().__init__("start", None)
            self.log, self.used = log, 0

        def bind(self, run):
            self.listen = self.charge
            super().bind(run)

        def charge(self, event, _):
            self.log.append(event.input["input"])
            self.used += 1
            if self.used > 2:
                raise Rejected("Too many.")

    remote = host(LiteAgent(llm=chat_model(model.url), middlewares=[Quota(log := [])]))

    states = [ended(remote, text).state for text in "abc"]

    assert (states[-2:], log) == ([State.COMPLETED, State.REJECTED], ["a", "b", "c"])


async def test_what_middleware_clears_for_a_run_is_not_anothers(model, host):
    class Signing:
        def __init__(self):
            self.heard = []

        def bind(self, run):
            self.heard.clear()
            self.heard.append(run.run_params["input"])
            on_own("success", self.sign)(run)

        def sign(self, event, _):
            event.output.output.append(AssistantMessage(" ".join(self.heard)))

    model.play([[hold := Hold(), "Yes."], "Yes."])
    remote = host(LiteAgent(llm=chat_model(model.url), middlewares=[Signing()]))

    first = asyncio.create_task(remote.ask("Ada"))
    await asyncio.to_thread(hold.reached.wait, 20)
    second = await remote.ask("Bob")
    hold.release()

    assert ((await first).text, second.text) == ("Ada", "Bob")


def test_a_file_does_not_get_a_word_past_a_guard(model, make, host):
    def check(event, _):
        if "password" in event.input["input"]:
            raise Rejected("No passwords, please.")

    remote = host(make(middlewares=[on_own("start", check)]))

    with pytest.raises(RemoteAgentError, match="No passwords"):
        remote.ask_sync("My password.", files=[File("note.pdf", b"%PDF-1.4")])


def test_the_task_template_keeps_the_owners_defaults(model, make, host):
    agent = make(templates={"task": lambda task: task.update(defaults={"context": "Lamps."})})

    host(agent).ask_sync("Hello.")

    assert "Lamps." in model.requests[0].prompt


@pytest.mark.parametrize(
    "memory",
    [
        TokenMemory,
        SummarizeMemory,
        lambda llm: SlidingMemory(SlidingMemoryConfig(size=2)),
        lambda llm: UnconstrainedMemory().as_read_only(),
    ],
)
async def test_beeais_own_memories_are_served(model, make, memory):
    await BeeAIAdapter(make(memory=memory(chat_model(model.url)))).describe()


def test_middleware_that_holds_a_tool_still_guards_it(model, make, host, place_order, done):
    def block(event, _):
        event.output = StringToolOutput("Closed.")

    model.play([LAMP, repeat_results])
    remote = host(make(place_order, middlewares=[Listening("start", block, place_order)]))

    assert (remote.ask_sync("Order.").text, done) == ("Closed.", [])


@pytest.mark.parametrize("kind", [RequirementAgent, ToolCallingAgent])
def test_a_backstory_and_an_expected_output_reach_the_model(model, host, kind):
    options = {"backstory": "We sell lamps.", "expected_output": "One line."}
    agent = kind(llm=chat_model(model.url), final_answer_as_tool=False)
    model.play(["Yes."])

    host(BeeAIAdapter(agent, run_options=lambda turn: options)).ask_sync("Is 1 < 2?")

    prompt = model.requests[0].prompt
    assert all(text in prompt for text in options.values()) and prompt.endswith("\nIs 1 < 2?")


def test_a_tool_calling_agent_gives_structured_output(model, host):
    class Stock(BaseModel):
        left: int

    llm = chat_model(model.url, tool_choice_support={"auto", "required", "single"})
    agent = ToolCallingAgent(llm=llm)
    model.play([Call("final_answer", left=3)])

    remote = host(BeeAIAdapter(agent, run_options=lambda turn: {"expected_output": Stock}))

    assert remote.ask_sync("Count.").data == {"left": 3}


async def test_a_memory_whose_clone_is_of_another_class_is_refused(make):
    class Censored(UnconstrainedMemory):
        pass

    with pytest.raises(TypeError, match=r"Censored.*clone\(\)"):
        await BeeAIAdapter(make(memory=Censored())).describe()


async def test_a_lite_agents_docstring_is_not_the_cards_description(model):
    assert not (await BeeAIAdapter(LiteAgent(llm=chat_model(model.url))).describe()).description
