"""`remote_agent`, in a server and under ADK's own runner."""

import asyncio
from threading import Event

import pytest
from google.adk.agents import LoopAgent, ParallelAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.workflow import START, Workflow
from google.genai import types

from any2a import (
    Answer,
    Approval,
    AuthRequired,
    Delta,
    File,
    Paused,
    Question,
    Rejected,
    Reply,
    State,
    Turn,
)
from any2a.testing import Call
from any2a_adk import remote_agent
from tests.adapters.adk.helpers import (
    DESK,
    LAMP,
    NESTINGS,
    PATIENCE,
    PNG,
    nested,
    outcome,
    stream,
)
from tests.frameworks import adk

TRANSFER = Call("transfer_to_agent", agent_name="books")
SHEET = File("books.xlsx", b"PK\x03\x04\xff")
NOTES = File("notes.txt", b"Net of tax.")


@pytest.fixture
def desk(llm, start):
    """Serves `books`, and makes an agent that hands over to it."""

    def desk(books, script=lambda request: TRANSFER, **options):
        remote = remote_agent(start(books), name="books")
        return llm("desk", script, sub_agents=[remote], **options)

    return desk


@pytest.fixture
def buyer(llm, start, order):
    """A remote agent that pauses twice before it answers."""
    return remote_agent(start(llm("buyer", [LAMP, DESK, "Restocked."], tools=[order])))


def recording(received):
    def books(turn: Turn):
        received.append((turn.text, list(turn.files), list(turn.data)))
        return "Booked."

    return books


async def test_the_remote_agent_streams_and_gives_the_whole_answer(llm, start, desk):
    async def books(turn: Turn):
        turn.progress("Adding up")
        yield Delta("Five ")
        yield Delta("euros.")
        yield Answer(
            "Five euros.", data={"total": 5}, files=[SHEET], truncated=True, metadata={"page": "3"}
        )

    deltas, progress, reply = await stream(start(desk(books)), "The total?")

    assert (deltas, reply.text, reply.data) == ("Five euros.", "Five euros.", {"total": 5})
    assert (list(reply.files), reply.truncated, reply.metadata["page"]) == ([SHEET], True, "3")
    assert any("Adding up" in note for note in progress)
    assert len(llm.models["desk"].requests) == 1


@pytest.mark.parametrize("pauses_first", [False, True])
async def test_it_gets_the_message_as_the_caller_sent_it(llm, start, order, pauses_first):
    received, files = [], [SHEET, NOTES, File("scan.png", PNG)]
    books = remote_agent(start(recording(received), tool_files=["*/*"]))
    agent = llm("desk", [*[LAMP] * pauses_first, TRANSFER], tools=[order], sub_agents=[books])
    remote = start(agent, tool_files=["*/*"])

    reply = await remote.ask("Book these.", files=files, data={"year": 2031})
    if pauses_first:
        reply = await remote.ask("yes", after=reply)

    assert (reply.text, list(reply.files)) == ("Booked.", [])
    assert received == [("Book these.", files, [{"year": 2031}])]


async def test_what_a_plugin_edits_out_of_the_message_is_not_sent(start, desk):
    class Redact(BasePlugin):
        async def on_user_message_callback(self, *, invocation_context, user_message):
            return types.UserContent(user_message.parts[0].text.replace("4111", "****"))

    received = []
    app = App(name="shop", root_agent=desk(recording(received)), plugins=[Redact("redact")])

    await start(app).ask("Card 4111.", data={"card": "4111"})

    assert "Card ****." in str(received) and "4111" not in str(received)


async def test_the_parent_hears_the_next_message_and_the_remote_agent_remembers(llm, start, desk):
    remote = start(desk(llm("books", ["One.", "Two."]), [TRANSFER, "Mine.", TRANSFER]))

    replies = [None]
    for text in ["First.", "Second.", "Third."]:
        replies.append(await remote.ask(text, after=replies[-1]))

    assert [reply.text for reply in replies[1:]] == ["One.", "Mine.", "Two."]
    assert llm.seen("books").texts("user") == ["First.", "Third."]
    assert "One." in llm.seen("desk").transcript


@pytest.mark.parametrize("kind", ["root", "transfer", *NESTINGS])
async def test_its_approvals_climb_through_any_agent(llm, start, buyer, orders, kind):
    if kind == "transfer":
        agent = llm("desk", [Call("transfer_to_agent", agent_name="buyer")], sub_agents=[buyer])
    else:
        agent = buyer if kind == "root" else nested(kind, buyer, llm)
    remote = start(agent)

    reply = await remote.ask("Restock.")
    for sku, answer in [("LAMP", "no"), ("DESK", "yes")]:
        [approval] = reply.requests
        assert (approval.arguments, orders) == ({"sku": sku}, [])
        reply = await remote.ask(answer, after=reply)

    assert (reply.text, orders) == ("After." if kind in NESTINGS else "Restocked.", ["DESK"])


def asks_both(turn: Turn):
    if turn.resumes:
        return f"{turn.answers['pay']} {turn.answers['where']}"
    return Paused([Approval("pay", id="pay"), Question("Where?", id="where")])


async def test_a_question_and_an_approval_are_each_answered(llm, start, desk):
    remote = start(desk(asks_both, [TRANSFER, "Mine."]))

    waiting = await remote.ask("Pay.")
    approval, question = waiting.requests
    reply = await remote.ask(answers={approval.id: True, question.id: "Lyon"}, after=waiting)

    assert (question.text, reply.text) == ("Where?", "True Lyon")
    assert (await remote.ask("Thanks.", after=reply)).text == "Mine."
    assert "127.0.0.1" not in llm.seen("desk").transcript


async def test_new_input_in_place_of_an_answer_runs_nothing(llm, start, desk, order, orders):
    books = llm("books", [LAMP, "Nothing."], tools=[order])
    remote = start(desk(books))

    reply = await remote.ask("What is owed?", after=await remote.ask("A lamp."))

    assert (reply.text, llm.seen("books").prompt, orders) == ("Nothing.", "What is owed?", [])


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (OSError("No ledger."), State.FAILED),
        (Rejected("No ledger."), State.REJECTED),
        (AuthRequired("No ledger."), State.AUTH_REQUIRED),
    ],
)
async def test_its_failure_ends_the_task_and_no_more(start, desk, error, state):
    def books(text: str):
        raise error

    remote = start(desk(books, [TRANSFER, "Sorry."]))

    reply = await outcome(remote, "Book it.")

    assert reply.state == state
    assert (await remote.ask("Well?", after=reply)).text == "Sorry."


async def test_a_cancel_reaches_it(start, desk):
    started, canceled = Event(), Event()

    async def books(text: str):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            canceled.set()

    remote = start(desk(books, [TRANSFER, "Stopped."]))
    job = await remote.submit("Book it.")
    assert await asyncio.to_thread(started.wait, PATIENCE)

    await remote.cancel(job)

    assert await asyncio.to_thread(canceled.wait, PATIENCE)
    assert (await remote.ask("Well?", after=Reply(context_id=job.context_id))).text == "Stopped."


async def test_as_a_node_it_takes_an_input_and_gives_an_output(start):
    def price(turn: Turn):
        return Answer("Priced.", data={"total": turn.data[0]["units"] * 25})

    def count(node_input: str) -> dict:
        return {"units": len(node_input)}

    def word(node_input: dict) -> str:
        return f"{node_input['total']:.0f} euros"

    workflow = Workflow(name="quote", edges=[(START, count, remote_agent(start(price)), word)])

    assert (await start(workflow).ask("abc")).text == "75 euros"


async def test_each_round_of_a_loop_is_a_new_message(llm, start):
    remote = remote_agent(start(llm("books", ["One.", "Two."])))

    reply = await start(LoopAgent(name="twice", sub_agents=[remote], max_iterations=2)).ask("Go.")

    assert reply.text == "Two."


async def test_one_that_has_answered_is_not_asked_again_after_anothers_pause(start, buyer):
    received = []
    books = remote_agent(start(recording(received)))
    remote = start(ParallelAgent(name="both", sub_agents=[books, buyer]))

    reply = await remote.ask("Go.")
    while reply.requests:
        reply = await remote.ask("yes", after=reply)

    assert (reply.text, len(received)) == ("Booked.\n\nRestocked.", 1)


@pytest.mark.parametrize("decide", [True, False])
async def test_adks_own_runner_sees_each_approval(llm, buyer, orders, decide):
    desk = llm("desk", [Call("transfer_to_agent", agent_name="buyer")], sub_agents=[buyer])

    assert await adk.run_natively(desk, ["Restock."], decide) == ["Restocked."]
    assert orders == (["LAMP", "DESK"] if decide else [])


async def test_adks_own_runner_answers_a_question_and_keeps_files_as_artifacts(desk):
    def books(turn: Turn):
        result = asks_both(turn)
        return Answer(result, files=[SHEET]) if turn.resumes else result

    resumable = ResumabilityConfig(is_resumable=True)
    app = App(name="shop", root_agent=desk(books), resumability_config=resumable)
    runner = InMemoryRunner(app=app)
    runner.auto_create_session = True
    ids = {"user_id": "ann", "session_id": "1"}

    async def say(part):
        events = runner.run_async(**ids, new_message=types.UserContent([part]))
        return [event async for event in events if event.content][-1]

    [call] = (await say("Pay.")).get_function_calls()
    response = {"id": call.id, "name": call.name, "response": {"result": "Lyon"}}
    answer = await say(types.Part(function_response=response))

    assert (call.name, answer.content.parts[0].text) == ("adk_request_input", "False Lyon")
    saved = await runner.artifact_service.load_artifact(app_name="shop", **ids, filename=SHEET.name)
    assert saved.inline_data.data == SHEET.content
