"""RemoteTool outside a server, where a history holds its links, and inside one."""

import asyncio
import copy
import re

import pytest

from any2a import (
    Answer,
    Approval,
    AuthRequired,
    File,
    Paused,
    Question,
    RemoteAgent,
    RemoteAgentError,
    RemoteTool,
    Turn,
)
from any2a.adapter.relay import Link
from any2a.adapter.turn import running_turn
from any2a.auth import Tokens
from any2a.client import release_links
from any2a.client.tool.wording import MAX_RESULT_CHARS
from any2a.client.transport.calls import MAX_DENIALS
from tests.client.rigs import Shop, responds, stalling, until

CANNOT_CANCEL = b'{"jsonrpc": "2.0", "id": 1, "error": {"code": -32002, "message": "No."}}'


class Chat:
    """One local conversation, keeping its links as an adapter would."""

    def __init__(self, tool, *, in_server):
        self.tool = tool
        self.history = []
        self.turn = Turn() if in_server else None

    @property
    def links(self):
        return self.turn._workspace.links

    async def call(self, message):
        return await self._run(self.tool.call(message, links=self.history.copy()))

    async def decide(self, step, decision):
        return await self._run(self.tool.decide(step.link, decision))

    async def cancel(self, step):
        return await self._run(self.tool.cancel(step.link))

    async def _run(self, exchange):
        token = running_turn.set(self.turn)
        try:
            step = await exchange
        finally:
            running_turn.reset(token)
        if not self.turn:
            self.history.append(step.link)
        return step


@pytest.fixture(params=["outside", "inside"])
def chat(request, shop):
    return Chat(RemoteTool(shop.url), in_server=request.param == "inside")


@pytest.fixture
def inside(shop):
    return Chat(RemoteTool(shop.url), in_server=True)


def test_the_card_names_the_tool(shop):
    tool = RemoteTool(shop.url)

    assert tool.name == "shop" and "Runs the shop." in tool.description
    assert list(tool.parameters["properties"]) == ["message", "files", "data"]
    first = copy.deepcopy(tool).call_sync("order lamp")
    assert tool.decide_sync(first.link, True).text == "Ordered ['lamp']"


def test_a_named_tool_needs_no_agent_yet(site):
    agent = RemoteAgent(site.url, retries=0)

    with pytest.raises(RemoteAgentError, match="give both name= and description="):
        RemoteTool(agent, name="shop")
    tool = RemoteTool(agent, name="shop", description="The shop.")

    assert "failed. Cannot connect" in tool.call_sync("Hi.").text


def test_wrong_arguments_give_the_cure():
    with pytest.raises(TypeError, match="serve it and pass its URL"):
        RemoteTool(object())
    with pytest.raises(ValueError, match="letters, digits"):
        RemoteTool("http://localhost", name="the shop", description="The shop.")


async def test_one_local_conversation_keeps_one_remote_one_through_failures(chat, shop):
    assert "rejected: No." in (await chat.call("fail No.")).text
    assert "not empty" in (await chat.call(" ")).text
    shop.site.faults.append(responds(500))
    assert "HTTP 500" in (await chat.call("lost")).text

    assert (await chat.call("b")).text == "fail No. / b"
    assert (await Chat(chat.tool, in_server=bool(chat.turn)).call("c")).text == "c"


async def test_a_question_goes_to_the_model_and_its_answer_to_the_task(chat, shop):
    asked = await chat.call("ask Which?")

    assert "Which?" in asked.text and not asked.approvals
    assert (await chat.call("Top.")).text == "Which? 'Top.'"
    assert shop.turns[0].task_id == shop.turns[1].task_id


async def test_a_question_with_a_schema_takes_json(served):
    def count(turn):
        schema = {"type": "integer"}
        return repr(turn.answers["q"]) if turn.resumes else Question("N?", schema=schema, id="q")

    chat = Chat(RemoteTool(served(count).url), in_server=False)

    assert '"integer"' in (await chat.call("Count.")).text
    assert "still waits" in (await chat.call("many")).text
    assert (await chat.call("3")).text == "3"


async def test_each_approval_is_decided_once(chat, shop):
    paused = await chat.call("order lamp desk sofa")
    lamp, desk, _ = paused.approvals
    assert 'order({"item": "lamp"})' in paused.text

    done = await chat.decide(paused, {lamp.id: True, desk.id: "yes"})
    again = await chat.decide(paused, True)

    assert done.text == again.text == "Ordered ['lamp']" and shop.orders == ["lamp"]
    assert (await chat.call("b")).text == "order lamp desk sofa / b"


async def test_an_old_decision_does_not_answer_a_new_pause(served):
    def twice(turn):
        return Paused([Approval("second" if turn.resumes else "first")])

    site = served(twice)
    tool = RemoteTool(site.url)
    first = await tool.call("Go.")

    second = await tool.decide(first.link, True)
    replayed = await tool.decide(first.link, True)

    assert replayed.approvals == second.approvals and second.approvals[0].tool == "second"
    assert len(site.messages) == 2


async def test_a_question_beside_an_approval_is_put_off(served):
    def both(turn):
        return dict(turn.answers) or Paused([Approval("order", id="a"), Question("Why?", id="q")])

    tool = RemoteTool(served(both).url)

    done = await tool.decide((await tool.call("Go.")).link, True)

    assert '"a": true' in done.text and "no answer yet" in done.text


async def test_a_models_yes_never_approves(chat, shop):
    paused = await chat.call("order lamp")

    assert (await chat.call("yes")).text == "yes"

    assert shop.orders == []
    assert (await chat.decide(paused, True)).text == "Ordered ['lamp']"


async def test_a_models_yes_never_approves_through_an_old_link(served):
    ran = []

    def buyer(turn):
        if "go" in turn.answers:
            ran.append(turn.answers["go"])
        if not turn.resumes and turn.text == "yes":
            return "Yes to what?"
        return Approval("buy", id="go") if turn.resumes else Question("Which?")

    tool = RemoteTool(served(buyer).url)
    asked = await tool.call("Buy.")
    assert (await tool.call("Lamp.", links=[asked.link])).approvals

    assert (await tool.call("yes", links=[asked.link])).text == "Yes to what?"
    assert True not in ran


async def test_a_decision_that_is_lost_leaves_no_approval_open(chat, shop):
    paused = await chat.call("order lamp")
    shop.site.faults.append(responds(401))

    assert "HTTP 401" in (await chat.decide(paused, False)).text
    assert (await chat.call("yes")).text == "order lamp / yes"

    assert shop.orders == []


async def test_cancel_ends_the_task_and_keeps_the_conversation(chat, shop):
    paused = await chat.call("order lamp")

    canceled = await chat.cancel(paused)

    assert not canceled.approvals and (await chat.cancel(canceled)).link == canceled.link
    assert "was canceled" in (await chat.decide(paused, True)).text and shop.orders == []
    assert (await chat.call("b")).text == "order lamp / b"


async def test_denying_in_place_of_a_cancel_has_an_end(served):
    answers = []

    def insistent(turn):
        answers.extend(turn.answers.values())
        return Approval("order")

    site = served(insistent)
    tool = RemoteTool(RemoteAgent(site.url, timeout=None))
    paused = await tool.call("Order.")
    site.faults.append(responds(body=CANNOT_CANCEL))

    assert "cannot be canceled" in (await tool.cancel(paused.link)).text
    assert answers == [False] * MAX_DENIALS


async def test_a_call_beside_a_busy_one_gets_its_own_conversation(chat, shop):
    await chat.call("a")
    slow = asyncio.create_task(chat.call("wait"))
    await until(lambda: shop.waiting)

    assert (await chat.call("b")).text == "b"
    shop.go_on.set()
    await slow

    assert (await chat.call("c")).text == "a / wait / c"
    assert not chat.turn or len(chat.links) == 1


async def test_parallel_approvals_get_their_own_decisions(chat, shop):
    lamp, desk = await asyncio.gather(chat.call("order lamp"), chat.call("order desk"))

    steps = await asyncio.gather(chat.decide(desk, True), chat.decide(lamp, False))

    assert [step.text for step in steps] == ["Ordered ['desk']", "Ordered []"]


async def test_parallel_questions_get_their_own_answers(chat):
    await asyncio.gather(chat.call("ask Colour?"), chat.call("ask Size?"))

    unsure = await chat.call("Large.")
    label = re.search(r"(\[\w+\]) Size\?", unsure.text)[1]

    assert (await chat.call(f"{label} Large.")).text == "Size? 'Large.'"
    assert (await chat.call("Red.")).text == "Colour? 'Red.'"


async def test_a_history_cannot_send_a_call_elsewhere(shop, saying):
    elsewhere = saying("Elsewhere.")
    tool = RemoteTool(shop.url)
    link = Link(url=elsewhere.url, context_id="c", task_id="t", approvals=[Approval("a")]).encode()

    assert (await tool.call("a", links=["not a link", "[]", link])).text == "a"
    assert "failed" in (await tool.decide(link, True)).text

    assert elsewhere.seen == []


async def test_sign_in_is_text_outside_a_server_and_climbs_inside(shop, inside):
    assert "Sign in at the kiosk." in (await inside.tool.call("sign")).text

    with pytest.raises(AuthRequired, match="Sign in at the kiosk"):
        await inside.call("sign")
    await inside.call("Done.")

    assert shop.turns[1].task_id == shop.turns[2].task_id


async def test_data_and_files_are_written_out_and_passed_on(served):
    files = [
        File("a.txt", b"Notes"),
        File("b.png", b"\0\0"),
        File("c.pdf", url="http://localhost/c"),
    ]
    site = served(lambda text: Answer("See\x1b[8m.", data={"n": 1}, files=files))
    chat = Chat(RemoteTool(site.url), in_server=True)

    assert (await chat.call("Go.")).text.split("\n\n") == [
        "See.",
        '{"n": 1}',
        "File a.txt (text/plain):\nNotes",
        "File b.png (image/png), 2 bytes, which cannot be shown here.",
        "File c.pdf (application/pdf): http://localhost/c",
    ]
    assert chat.turn._workspace.files == files


async def test_a_file_from_before_a_pause_is_passed_on_once(served):
    def plan(turn):
        turn.attach(File("house.txt" if turn.resumes else "plan.txt", b"Text"))
        return "Built." if turn.resumes else Approval("build")

    chat = Chat(RemoteTool(served(plan).url), in_server=True)

    await chat.decide(await chat.call("Build."), True)

    assert [file.name for file in chat.turn._workspace.files] == ["plan.txt", "house.txt"]


async def test_a_long_reply_is_cut_and_says_so(saying):
    step = await RemoteTool(saying("x" * (MAX_RESULT_CHARS + 500)).url).call("Go.")

    assert len(step.text) < MAX_RESULT_CHARS + 100 and "[Cut:" in step.text


async def test_a_cancelled_call_keeps_its_conversation(inside, shop):
    await inside.call("a")
    call = asyncio.create_task(inside.call("wait"))
    await until(lambda: shop.waiting)

    call.cancel()
    await until(lambda: shop.cancelled)
    await asyncio.wait([call])

    assert (await inside.call("b")).text == "a / wait / b"


async def test_open_conversations_are_bounded(inside, monkeypatch):
    monkeypatch.setattr("any2a.client.tool.links.MAX_CONVERSATIONS", 2)

    steps = [await inside.call("order lamp") for _ in range(3)]

    assert "the limit" in steps[2].text and len(inside.links) == 2


def waiting_tasks(links):
    return [link.task_id for link in map(Link.decode, links.values()) if link.task_id]


async def test_release_cancels_approvals_and_then_the_rest(inside, shop):
    paused = await inside.call("order lamp")
    await inside.call("ask Which?")

    await release_links(inside.links, approvals_only=True)
    assert waiting_tasks(inside.links) == [shop.turns[1].task_id]
    await release_links(inside.links, approvals_only=False)

    assert waiting_tasks(inside.links) == [] and len(inside.links) == 1
    assert "canceled" in (await inside.decide(paused, True)).text and shop.orders == []
    assert (await inside.call("b")).text == "order lamp / b"


async def test_release_denies_where_it_cannot_cancel(inside, shop):
    await inside.call("order lamp")
    shop.site.faults.append(responds(body=CANNOT_CANCEL))

    await release_links(inside.links, approvals_only=True)

    assert shop.turns[-1].resumes and shop.turns[-1].answers == {"lamp": False}
    assert waiting_tasks(inside.links) == []


async def test_release_finds_the_credentials_of_a_tool_made_anew(served):
    shop = Shop()
    url = served(shop.agent, auth=Tokens({"a-token": "ada", "b-token": "bob"})).url

    def tool(token):
        return RemoteTool(RemoteAgent(url, token=token), name="shop", description="The shop.")

    chat = Chat(tool("b-token"), in_server=True)
    paused = await chat.call("order lamp")
    chat.tool, _other = tool("b-token"), tool("a-token")

    await release_links(chat.links, approvals_only=True)

    assert "token" not in repr(chat.links)
    assert "canceled" in (await chat.decide(paused, True)).text


async def test_release_gives_up_on_a_stalled_agent_and_the_next_call_catches_up(
    inside, shop, monkeypatch
):
    monkeypatch.setattr("any2a.client.tool.release.RELEASE_SECONDS", 0.2)
    await inside.call("order lamp")
    inside.links["unreadable"] = "{"
    healthy, shop.site.app = shop.site.app, stalling

    await release_links(inside.links, approvals_only=True)
    shop.site.app = healthy

    assert (await inside.call("yes")).text == "order lamp / yes"
    assert shop.orders == []


def test_agents_without_names_get_different_tools(served):
    first, second = served(lambda text: "A"), served(lambda text: "B")

    assert RemoteTool(first.url).name != RemoteTool(second.url).name
    assert RemoteTool(first.url).name == RemoteTool(first.url).name


async def test_two_agents_of_one_name_are_warned_of(served, caplog):
    stock = served(lambda text: "A", name="twin", description="Counts.")
    prices = served(lambda text: "B", name="twin", description="Quotes.")

    tools = [RemoteTool(stock.url), RemoteTool(stock.url), RemoteTool(prices.url)]
    await tools[-1].call("Hello.")

    assert caplog.text.count("tools are named 'twin'") == 1
