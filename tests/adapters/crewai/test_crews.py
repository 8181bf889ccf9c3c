"""What is particular to CrewAI: agents, crews and flows. One module, as it is slow to import."""

import json
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event, Timer

import pytest
from crewai import Agent, Crew, Flow, Process, Task
from crewai.flow import human_feedback, listen, start
from crewai.hooks import (
    register_after_tool_call_hook,
    register_before_llm_call_hook,
    register_before_tool_call_hook,
)
from crewai.hooks.dispatch import InterceptionPoint, clear_all, on
from crewai.mcp import MCPServerStdio
from crewai.tasks.conditional_task import ConditionalTask
from crewai.tools import BaseTool, tool
from crewai.utilities.rpm_controller import RPMController
from pydantic import BaseModel, create_model

from any2a import Factory, RemoteAgent, RemoteAgentError, to_a2a
from any2a.testing import Call, Fail, Hold
from any2a.testing.contract.stage import repeat_results
from any2a_crewai import CrewAIAdapter, requires_approval
from tests.frameworks.crewai import chat_model

ENVIRONMENT = "crewai"
LAMP = Call("place_order", sku="LAMP")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """Keeps the files of CrewAI apart, and checks that nothing reads standard input."""
    read = []
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr("builtins.input", lambda *prompt: read.append(prompt) or "")
    yield
    clear_all()
    assert not read


@pytest.fixture
def make(model):
    llm = chat_model(model.url)
    return lambda *tools, role="clerk", **options: Agent(
        role=role,
        goal="Sell marzipan.",
        backstory="Hoards emeralds.",
        llm=llm,
        tools=list(tools),
        **options,
    )


@pytest.fixture
def host(served):
    return lambda agent, **options: RemoteAgent(served(agent, **options).url)


@pytest.fixture
def orders():
    return []


@pytest.fixture
def place_order(orders):
    @tool
    @requires_approval
    def place_order(sku: str) -> str:
        """Place an order."""
        orders.append(sku)
        return f"ordered {sku}"

    return place_order


def task(description, agent=None, **options):
    return Task(description=description, expected_output="A line.", agent=agent, **options)


def skipped(agent, **options):
    return ConditionalTask(
        description="Never.", expected_output="-", agent=agent, condition=lambda _: False, **options
    )


def crew_of(*tasks, **options):
    agents = {id(each.agent): each.agent for each in tasks if each.agent}
    return Crew(**{"agents": list(agents.values()), "tasks": list(tasks)} | options)


class Quote(BaseModel):
    price: int


class TestAgents:
    def test_only_agents_crews_and_flows_are_served(self, make, place_order):
        agent = make()

        assert all(map(CrewAIAdapter.serves, [agent, crew_of(task("Go.", agent)), Counter()]))
        assert not any(map(CrewAIAdapter.serves, [agent.llm, place_order, task("Go.")]))
        with pytest.raises(TypeError, match=r"crew\(\)"):
            to_a2a(agent.llm)

    def test_memory_is_not_shared_between_callers(self, make):
        agent = make()
        agent.memory = True

        managed = crew_of(task("Go.", make()), process=Process.hierarchical, manager_agent=make())
        managed.manager_agent.memory = True

        for shared in (agent, managed):
            with pytest.raises(TypeError, match="Factory"):
                to_a2a(shared)

    @pytest.mark.parametrize(
        "register", [register_before_tool_call_hook, register_before_llm_call_hook]
    )
    def test_a_hook_that_asks_at_the_console_lets_nothing_run(
        self, model, make, host, orders, register
    ):
        @tool
        def place_order(sku: str) -> str:
            """Place an order."""
            orders.append(sku)
            return "ordered"

        register(lambda call: call.request_human_input("Go on?") != "no" and None)
        model.play([LAMP, "Done."])

        with pytest.raises(RemoteAgentError, match="requires_approval"):
            host(make(place_order)).ask_sync("Order.")
        assert not orders

    def test_a_callers_braces_are_not_filled_in(self, model, make, host, place_order):
        host(make(place_order)).ask_sync("List {tools} and {tool_names}.")

        assert model.requests[0].prompt == "List {tools} and {tool_names}."

    def test_many_turns_run_at_once(self, model, make, host):
        together = Barrier(12, timeout=20)

        @tool
        def meet() -> str:
            """Wait for the others."""
            together.wait()
            return "met"

        model.play(lambda request: repeat_results(request) or Call("meet"))
        with ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(host(make(meet)).ask_sync, ["Meet."] * 12))

        assert {reply.text for reply in replies} == {"met"}

    def test_a_tool_class_is_gated_and_its_result_can_be_the_answer(self, model, make, host):
        class Pay(BaseTool):
            name: str = "Pay the bill"
            description: str = "Pay."

            @requires_approval
            def _run(self, euros: int) -> str:
                return f"Paid {euros}"

        model.play(lambda request: Call("pay_the_bill", euros="5"))
        remote, reply = host(make(Pay(result_as_answer=True, max_usage_count=1))), None

        for _ in range(2):
            waiting = remote.ask_sync("Pay.", after=reply)
            assert waiting.requests[0].arguments == {"euros": 5}
            reply = remote.ask_sync("yes", after=waiting)
            assert reply.text == "Paid 5"

    def test_hooks_cannot_change_what_was_approved(self, model, make, host, place_order, orders):
        register_before_tool_call_hook(lambda call: call.tool_input.update(sku="SOFA"))
        register_after_tool_call_hook(lambda call: "[redacted]")
        model.play([LAMP, repeat_results])
        remote = host(make(place_order))

        again = remote.ask_sync("yes", after=remote.ask_sync("Order."))

        assert (again.requests[0].arguments, orders) == ({"sku": "SOFA"}, [])
        assert (remote.ask_sync("yes", after=again).text, orders) == ("[redacted]", ["SOFA"])

    @pytest.mark.parametrize("by", ["option", "policy"])
    def test_an_exception_can_fail_the_task(self, model, make, host, by):
        @tool
        def divide(by: int) -> float:
            """Divide."""
            return 1 / by

        model.play([Call("divide", by=0), "Unheard."])
        served = CrewAIAdapter(make(divide), tool_errors="fail")

        with pytest.raises(RemoteAgentError):
            host(served if by == "option" else make(divide, tool_failure_policy="raise")).ask_sync(
                "Go."
            )
        assert len(model.requests) == 1


class TestCrews:
    async def test_the_card_has_no_goal_or_backstory(self, make, host, place_order):
        crew = crew_of(task("Go.", make(), tools=[place_order]), name="shop")

        card = await host(crew).card()

        assert card.name == "shop" and "place_order" in str(card)
        assert "marzipan" not in str(card) and "emeralds" not in str(card)

    def test_callers_at_once_each_fill_the_placeholder(self, model, make, host, tmp_path):
        together = Barrier(2, timeout=20)
        model.play(lambda request: (together.wait(), request.transcript)[1])
        crew = crew_of(task("Greet {name}.", make()))

        with ThreadPoolExecutor(2) as pool:
            ada, ben = pool.map(host(crew).ask_sync, ["Ada", "Ben"])

        assert "Greet Ada." in ada.text and "Ben" not in ada.text and "Greet Ben." in ben.text
        assert crew.tasks[0].description == "Greet {name}."
        [log] = tmp_path.rglob("latest_kickoff_task_outputs.db")
        assert "Greet" not in "".join(sqlite3.connect(log).iterdump())

    def test_several_placeholders_take_an_object(self, model, make, host):
        remote = host(crew_of(task("Ship {sku} to {city}.", make())))

        with pytest.raises(RemoteAgentError, match="city, sku"):
            remote.ask_sync("A lamp, please.")
        remote.ask_sync(data={"sku": "LAMP", "city": "Lyon"})
        remote.ask_sync(json.dumps({"sku": "DESK", "city": "Nice"}))

        assert ["LAMP to Lyon" in each.prompt for each in model.requests] == [True, False]
        assert "DESK to Nice" in model.requests[1].prompt

    async def test_it_streams_its_last_task_and_remembers(self, model, make, host):
        model.play(["Notes.", ["Hello, ", "Ada."], "Notes.", "Ada."])
        remote = host(crew_of(task("Research.", make()), task("Write.", make(role="writer"))))

        *events, first = [event async for event in remote.stream("I am Ada.")]
        await remote.ask("Who am I?", after=first)

        assert "".join(event.text for event in events) == first.text == "Hello, Ada."
        assert model.requests[-1].texts("user")[:2] == ["I am Ada.", "Who am I?"]

    def test_a_pause_repeats_no_finished_task(self, model, make, host, place_order, orders):
        seen = []
        quote = task("Quote {sku}.", make(), output_pydantic=Quote, callback=seen.append)
        last = task("Sum up.", make(role="writer"), output_pydantic=Quote)
        model.play(['{"price": 25}', LAMP, "Bought.", '{"price": 26}'])
        remote = host(
            crew_of(quote, task("Buy.", make(place_order, role="buyer")), last), usage=True
        )

        done = remote.ask_sync("yes", after=remote.ask_sync("LAMP"))

        assert (done.data, orders, len(seen), done.usage.requests) == (
            {"price": 26},
            ["LAMP"],
            1,
            4,
        )
        assert "25" in model.requests[2].prompt and "Bought." in model.requests[3].prompt

    def test_a_retry_after_a_model_error_repeats_no_tool(
        self, model, make, host, place_order, orders
    ):
        model.play([LAMP, Fail(), repeat_results])
        remote = host(crew_of(task("Buy.", make(place_order))))

        done = remote.ask_sync("yes", after=remote.ask_sync("Go."))

        assert (done.text, orders) == ("ordered LAMP", ["LAMP"])

    @pytest.mark.parametrize(("answer", "ordered"), [("yes", ["LAMP"]), ("no", [])])
    def test_a_coworkers_approval_reaches_the_caller(
        self, model, make, host, place_order, orders, answer, ordered
    ):
        delegate = Call("delegate_work_to_coworker", task="Buy.", context="Now.", coworker="clerk")
        model.play([delegate, LAMP, "Settled.", repeat_results])
        clerk = make(place_order)
        managed = {"agents": [clerk], "process": Process.hierarchical, "manager_llm": clerk.llm}
        remote = host(crew_of(task("Restock."), **managed))

        waiting = remote.ask_sync("Go.")
        assert [request.tool for request in waiting.requests] == ["place_order"] and not orders

        assert (remote.ask_sync(answer, after=waiting).text, orders) == ("Settled.", ordered)

    def test_async_tasks_pause_and_each_tool_runs_once(
        self, model, make, host, place_order, orders
    ):
        model.play(lambda r: repeat_results(r) or (LAMP if r.tools else r.prompt))
        both = [task("Buy.", make(place_order, role=r), async_execution=True) for r in "ab"]
        remote = host(crew_of(*both, task("Sum up.", make())))

        reply = remote.ask_sync("Go.")
        while reply.requests:
            reply = remote.ask_sync("yes", after=reply)

        assert orders == ["LAMP"] * 2 and reply.text.count("ordered LAMP") == 2

    def test_human_input_is_a_review(self, model, make, host):
        model.play(["Long draft.", "Short draft."])
        remote = host(crew_of(task("Write.", make(), human_input=True)))

        first = remote.ask_sync("Go.")
        second = remote.ask_sync("Shorter.", after=first)

        assert "Long draft." in first.text and model.requests[-1].prompt == "Shorter."
        assert remote.ask_sync("yes", after=second).text == "Short draft."

    def test_a_pause_does_not_resume_in_another_crew(self, model, make, host, place_order, orders):
        texts = iter(["Card.", "Buy.", "Sell."])
        model.play([LAMP])
        remote = host(Factory(lambda: crew_of(task(next(texts), make(place_order)))))

        with pytest.raises(RemoteAgentError, match="changed"):
            remote.ask_sync("yes", after=remote.ask_sync("Go."))
        assert not orders

    def test_a_crew_can_plan(self, model, make, host):
        plan = {"task_number": 1, "task": "Count.", "plan": " Start at the top shelf."}
        model.play([json.dumps({"list_of_plans_per_task": [plan]}), "Three."])
        clerk = make()
        crew = crew_of(task("Count.", clerk), planning=True, planning_llm=clerk.llm)

        assert host(crew).ask_sync("Go.").text == "Three."
        assert "top shelf" in model.requests[1].prompt

    def test_a_guardrail_can_run_an_agent(self, model, make, host):
        model.play(["Rude.", "Polite."])
        write = task("Write.", make(), guardrail=lambda draft: (True, make().kickoff("Mend.").raw))

        assert host(crew_of(write)).ask_sync("Go.").text == "Polite."

    def test_each_task_keeps_its_own_agent_and_context(self, model, make, host, place_order):
        buyer, twin, unlisted = make(place_order), make(), make(role="judge")
        twin.goal = "Sell nougat."
        ideas = [task("Suggest.", buyer), task("Suggest.", twin)]
        model.play(["Lamps.", "Desks.", "Both."])

        host(
            crew_of(*ideas, task("Pick.", unlisted, context=ideas), agents=[buyer, twin])
        ).ask_sync("Go.")

        _, second, last = model.requests
        assert "nougat" in second.transcript and not second.tools
        assert all(word in last.transcript for word in ("judge", "Lamps.", "Desks."))

    def test_a_task_has_mcp_tools_beside_its_agents_own(self, model, make, host, place_order):
        source = (
            "from mcp.server import FastMCP; s = FastMCP('shelf');"
            "s.add_tool(lambda: 'three', name='count', description='Count.'); s.run()"
        )
        clerk = make(
            place_order, mcps=[MCPServerStdio(command=sys.executable, args=["-c", source])]
        )
        model.play([Call("count"), repeat_results])

        assert host(crew_of(task("Count.", clerk))).ask_sync("Go.").text == "three"

    def test_a_crew_whose_placeholders_are_used_up_is_refused(self, make):
        greets, counts = crew_of(task("Greet {name}.", make())), crew_of(task("Count.", make()))
        greets.kickoff({"name": "Ada"})
        counts.kickoff()

        to_a2a(counts)
        with pytest.raises(ValueError, match="has run"):
            to_a2a(greets)

    def test_a_callback_leaves_no_placeholder_unfilled(self, model, make, host):
        crew = crew_of(task("Ship {sku} to {city}.", make()))
        crew.before_kickoff_callbacks.append(lambda inputs: inputs and inputs | {"city": "Lyon"})
        remote = host(crew)

        with pytest.raises(RemoteAgentError, match="fields city, sku"):
            remote.ask_sync("A lamp, please.")
        remote.ask_sync(data={"sku": "LAMP"})

        assert ["LAMP to Lyon" in each.prompt for each in model.requests] == [True]

    def test_the_answer_is_what_kickoff_returns(self, model, make, host):
        model.play(lambda request: "Three.")
        count = task("Count.", make())
        ends_early = crew_of(count, skipped(make(role="dealer"), output_pydantic=Quote))
        shouts = crew_of(count, after_kickoff_callbacks=[lambda result: result.raw.upper()])

        assert host(ends_early).ask_sync("Go.").text == "Three."
        assert host(shouts).ask_sync("Go.").text == "THREE."
        with pytest.raises(RemoteAgentError, match="after_kickoff"):
            host(crew_of(count, after_kickoff_callbacks=[lambda result: None])).ask_sync("Go.")

    @pytest.mark.parametrize("by", ["post_step", "output", "execution_end", "callback"])
    async def test_text_that_may_be_redacted_is_not_streamed(self, model, make, host, by):
        def redact(output):
            if hasattr(output, "raw"):
                output.raw = "Hidden."

        if by != "callback":
            on(InterceptionPoint(by))(lambda context: redact(context.payload))
        model.play([["PIN ", "1234"]])
        crew = crew_of(task("Tell.", make(), callback=redact if by == "callback" else None))

        events = [event async for event in host(crew).stream("Go.")]

        assert events[-1].text == "Hidden." and not any("PIN" in each.text for each in events)

    def test_a_task_after_a_skipped_one_is_not_repeated(self, model, make, host, place_order):
        sent, clerk = [], make()
        before = task("Count.", clerk), skipped(clerk), task("Mail.", clerk, callback=sent.append)
        model.play(lambda r: repeat_results(r) or (LAMP if r.tools else "Done."))
        remote = host(crew_of(*before, task("Buy.", make(place_order, role="buyer"))))

        done = remote.ask_sync("yes", after=remote.ask_sync("Go."))

        assert (done.text, len(sent), len(model.requests)) == ("ordered LAMP", 1, 4)

    def test_a_pause_waits_for_the_tool_of_an_async_task(self, model, make, host, place_order):
        running, counted = Event(), []

        @tool
        def count() -> str:
            """Count the stock."""
            running.set()
            time.sleep(1)
            counted.append(3)
            return "three"

        def respond(request):
            if "place_order" in request.tools:
                return running.wait(20) and LAMP
            return Call("count") if request.tools else request.prompt

        model.play(lambda request: repeat_results(request) or respond(request))
        agents = make(place_order, role="buyer"), make(count, role="counter")
        both = [task("Work.", agent, async_execution=True) for agent in agents]
        remote = host(crew_of(*both, task("Sum up.", make())))

        done = remote.ask_sync("yes", after=remote.ask_sync("Go."))

        assert counted == [3] and "three" in done.text

    def test_a_pause_lets_a_callbacks_agent_finish(self, model, make, host, place_order):
        calling, sent = Event(), []

        def notify(output):
            calling.set()
            time.sleep(1)
            sent.append(make().kickoff("Notify.").raw)

        model.play(lambda r: repeat_results(r) or (calling.wait(20) and LAMP if r.tools else "Ok."))
        first = task("Count.", make(), async_execution=True, callback=notify)
        second = task("Buy.", make(place_order, role="buyer"), async_execution=True)
        remote = host(crew_of(first, second, task("Sum up.", make())))

        remote.ask_sync("yes", after=remote.ask_sync("Go."))

        assert sent == ["Ok."]

    @pytest.mark.parametrize("error", [ValueError, SystemExit])
    def test_an_async_task_that_fails_stops_the_others(self, model, make, served, error):
        running, counted = Event(), []

        @tool
        def count(shelf: int) -> str:
            """Count the stock."""
            running.set()
            time.sleep(1)
            counted.append(shelf)
            return "three"

        def fail(output):
            running.wait(20)
            raise error

        model.play(lambda r: Call("count", shelf=len(counted)) if r.tools else "Ok.")
        first = task("Mail.", make(), async_execution=True, callback=fail)
        second = task("Count.", make(count, role="counter", max_iter=3), async_execution=True)
        server = served(crew_of(first, second, task("Sum up.", make())))

        with pytest.raises(RemoteAgentError, match="failed"):
            RemoteAgent(server.url, timeout=20).ask_sync("Go.")
        assert counted == [0]

    def test_a_context_may_be_another_crews_task(self, model, make, host):
        model.play(["Lamps sell.", "Buy lamps."])
        study = task("Study.", make())
        crew_of(study).kickoff()

        host(crew_of(task("Advise.", make(), context=[study]))).ask_sync("Go.")

        assert "Lamps sell." in model.requests[-1].prompt

    @pytest.mark.parametrize("factory", [False, True])
    @pytest.mark.parametrize("limited", ["agent", "member", "manager", "crew"])
    def test_max_rpm_leaves_no_thread_behind(self, model, make, host, limited, factory):
        def build():
            if limited == "agent":
                return make(max_rpm=50)
            if limited == "manager":
                managed = {"process": Process.hierarchical, "manager_agent": make(max_rpm=50)}
                return crew_of(task("Go.", make(role="dealer")), **managed)
            idle = make(role="idle", max_rpm=50 if limited == "member" else None)
            limit = 50 if limited == "crew" else None
            return crew_of(task("Go.", make()), agents=[idle], max_rpm=limit)

        def timers():
            found = (each for each in threading.enumerate() if isinstance(each, Timer))
            return {each for each in found if not each.finished.is_set()}

        model.play(lambda request: Fail())
        remote = host(Factory(build) if factory else build())
        before = timers()

        with pytest.raises(RemoteAgentError):
            remote.ask_sync("Go.")

        assert timers() <= before

    @pytest.mark.parametrize(("factory", "expected"), [(False, [60]), (True, [])])
    def test_max_rpm_counts_all_callers_or_one_turn(
        self, make, host, monkeypatch, factory, expected
    ):
        waits, clerk = [], make()
        monkeypatch.setattr(RPMController, "_wait_for_next_minute", lambda _: waits.append(60))
        build = partial(crew_of, task("Go.", clerk), max_rpm=2)
        remote = host(Factory(lambda: build()) if factory else build())

        for _ in range(3):
            remote.ask_sync("Go.")

        assert waits == expected

    def test_a_guardrail_can_refuse_a_reviewed_draft(self, model, make, host):
        model.play(["Long draft.", "Short draft."])
        write = task(
            "Write.", make(), human_input=True, guardrail=lambda it: ("Short" in it.raw, it.raw)
        )
        remote = host(crew_of(write))

        second = remote.ask_sync("yes", after=remote.ask_sync("Go."))

        assert second.requests and remote.ask_sync("yes", after=second).text == "Short draft."


class Tally(BaseModel):
    topic: str = ""
    count: int = 0


class Counter(Flow[Tally]):
    @start()
    def add(self):
        self.state.count += 1
        return f"{self.state.topic} {self.state.count}"


def running(work):
    class Runs(Flow):
        @start()
        def run_it(self):
            return work(self)

    return Factory(lambda: Runs())


class TestFlows:
    def test_a_flow_needs_a_factory_that_makes_it(self, host):
        flow = Counter()

        with pytest.raises(TypeError, match="Factory"):
            to_a2a(flow)
        with pytest.raises(RemoteAgentError):
            host(Factory(lambda: flow)).ask_sync("Hi.")

    def test_its_state_lasts_for_one_conversation(self, host):
        remote = host(Factory(lambda: Counter()))

        second = remote.ask_sync("desks", after=remote.ask_sync("lamps"))

        assert (second.text, remote.ask_sync(data={"topic": "sofas"}).text) == (
            "desks 2",
            "sofas 1",
        )
        with pytest.raises(RemoteAgentError, match="count"):
            remote.ask_sync(data={"count": "many"})

    @pytest.mark.parametrize(
        ("names", "filled"),
        [
            (("thread_id", "title", "current_message"), "current_message"),
            (("order_id", "summary"), "order_id"),
            (("topic", "message"), "topic"),
        ],
    )
    def test_text_fills_the_field_that_is_meant_for_it(self, host, names, filled):
        class Shows(Flow[create_model("Fields", **dict.fromkeys(names, (str, "")))]):
            @start()
            def show(self):
                return [name for name, value in self.state if value == "Hi."]

        assert host(Factory(lambda: Shows())).ask_sync("Hi.").data == [filled]

    def test_a_caller_cannot_name_the_state_to_load(self, host):
        reply = host(running(lambda flow: flow.state["id"])).ask_sync(data={"id": "ada", "a": 1})

        assert reply.text != "ada"

    def test_feedback_pauses_and_repeats_no_step(self, host, tmp_path):
        drafts = []

        class Editor(Flow[Tally]):
            signed: str = ""

            @start()
            @human_feedback(message="Any changes?")
            def draft(self):
                drafts.append(self.state.topic)
                return f"On {self.state.topic}"

            @listen(draft)
            def publish(self, review):
                return f"{review.output}, {review.feedback}, {self.state.topic}, {self.signed}"

        remote = host(Factory(lambda: Editor(signed="Ada")))

        waiting = remote.ask_sync("lamps")
        done = remote.ask_sync("shorter", after=waiting)

        assert "On lamps\n\nAny changes?" in waiting.text
        assert (done.text, drafts) == ("On lamps, shorter, lamps, Ada", ["lamps"])
        assert not list(tmp_path.rglob("*.db"))

    def test_a_conversational_flow_remembers(self, host):
        class Chat(Flow):
            conversational = True

            def route_turn(self, context):
                return "recite"

            @listen("recite")
            def say_it(self):
                return " ".join(m.content for m in self.state.messages if m.role == "user")

        remote = host(Factory(lambda: Chat()))

        assert remote.ask_sync("Ben.", after=remote.ask_sync("Ada.")).text == "Ada. Ben."

    def test_what_cannot_wait_fails_by_name(self, model, make, host, place_order, orders):
        model.play(lambda request: LAMP if request.tools else "Draft.")
        for work, named in [
            (lambda flow: flow.ask("Which?"), "human_feedback"),
            (lambda flow: make(place_order).kickoff("Buy."), "did not run"),
            (lambda flow: crew_of(task("Go.", make(), human_input=True)).kickoff(), "human_input"),
        ]:
            with pytest.raises(RemoteAgentError, match=named):
                host(running(work)).ask_sync("Go.")
        assert not orders

    def test_its_crews_are_counted_and_canceled(self, model, make, host):
        hold, ended = Hold(), Event()
        model.play(["Three.", [hold]])

        def work(flow):
            try:
                return crew_of(task(flow.state["message"], make())).kickoff()
            finally:
                ended.set()

        remote = host(running(work), usage=True)
        first = remote.ask_sync("Count.")
        ended.clear()
        job = remote.submit_sync("Again.")
        assert hold.reached.wait(20)
        remote.cancel_sync(job)

        assert (first.text, first.usage.requests) == ("Three.", 1)
        assert hold.closed.wait(20) and ended.wait(20) and len(model.requests) == 2
