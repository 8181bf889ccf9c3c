"""The clients of other frameworks get the answer exactly once, and see a failure as one."""

import asyncio

import pytest

from any2a import AuthRequired, Rejected, serve
from any2a.adapter import Answer, Approval, Progress, Turn
from any2a.server.turns.live import BATCH_SECONDS
from tests.interop.shop import ANSWER

# The first run installs the environments.
pytestmark = [pytest.mark.timeout(900), pytest.mark.filterwarnings("ignore:Item .* `ReadOnly`")]

CLIENTS = ["agent_framework", "beeai", "crewai", "litellm", "openai_agents", "strands"]
SEND_NO_IDS = {"litellm", "strands"}


async def desk(turn: Turn):
    """Answers for a furniture shop."""
    if turn.resumes:
        yield Answer("Ordered." if all(turn.answers.values()) else "Not ordered.")
        return
    earlier = turn.load(bytes.decode)
    turn.save((text := turn.text.removeprefix("user: ")).encode())
    if text == "aside":
        yield "Let me look."
    yield Progress.using("check_stock")
    match text:
        case "order":
            yield Approval("place_order", {"sku": "LAMP"})
        case "recall":
            yield f"You said {earlier}."
        case "reject":
            raise Rejected("We sell furniture only.")
        case "sign in":
            raise AuthRequired("Sign in first.")
    if text != "recall":
        for piece in ("Three ", "lamps ", "are left."):
            yield piece
            await asyncio.sleep(BATCH_SECONDS * 1.2)
            if text == "crash":
                raise RuntimeError
        yield Answer(ANSWER, metadata={"receipt": 7} if text == "receipt" else {})


@pytest.fixture(scope="module")
def url():
    with serve(desk) as server:
        yield server.url


def each(clients):
    modes = [(client, stream) for client in clients for stream in (False, True)]
    modes = [mode for mode in modes if mode != ("openai_agents", True)]
    return pytest.mark.parametrize(("client", "stream"), modes)


@pytest.fixture
def talk(host_of, url, client, stream):
    return lambda *texts, **options: host_of(client).call(
        f"{client}:talk", url, list(texts), stream, **options
    )


@each(CLIENTS)
@pytest.mark.parametrize("text", ["lamps", "receipt"])
def test_the_answer_comes_exactly_once(talk, text):
    [heard] = talk(text)

    assert (heard.text, heard.failed) == (ANSWER, False)


@pytest.mark.parametrize("stream", [True])
@pytest.mark.parametrize("client", ["agent_framework", "litellm"])
def test_the_pieces_add_up_to_the_answer(talk):
    [heard] = talk("lamps")

    assert len(heard.pieces) > 1
    assert "".join(heard.pieces) == ANSWER


@each(CLIENTS)
def test_words_before_a_tool_do_not_double_the_answer(talk, client, stream):
    [heard] = talk("aside")

    streamed = f"Let me look.\n\n{ANSWER}"
    assert "".join(heard.pieces) in ("", streamed)
    assert heard.text == (streamed if (client, stream) == ("litellm", True) else ANSWER)


@each([client for client in CLIENTS if client not in SEND_NO_IDS])
def test_a_follow_up(talk):
    assert [heard.text for heard in talk("lamps", "recall")] == [ANSWER, "You said lamps."]


@each([client for client in CLIENTS if client not in SEND_NO_IDS])
@pytest.mark.parametrize(("words", "result"), [("yes", "Ordered."), ("no", "Not ordered.")])
def test_an_approval(talk, words, result):
    asked, done = talk("order", words)

    assert asked.text.startswith('Approve place_order({"sku": "LAMP"})?')
    assert done.text == result


@each(sorted(SEND_NO_IDS))
def test_a_client_that_sends_no_ids_is_told_of_an_approval_but_cannot_go_on(talk):
    asked, new, forgotten = talk("order", "yes", "recall")

    assert asked.text.startswith('Approve place_order({"sku": "LAMP"})?')
    assert (new.text, forgotten.text) == (ANSWER, "You said None.")


@each(CLIENTS)
def test_a_failure_is_a_failure(talk, client, stream):
    [crashed], [rejected] = talk("crash"), talk("reject")

    assert crashed.failed
    assert rejected.failed
    assert "We sell furniture only." in rejected.text
    # BeeAI hands over what was streamed, whatever the state.
    assert ("Three" if (client, stream) == ("beeai", True) else "The agent failed") in crashed.text


@each(["agent_framework", "litellm"])
def test_a_sign_in_is_an_error_to_a_client_that_reads_no_state(talk):
    [heard] = talk("sign in")

    assert heard.failed
    assert "Sign in first." in heard.text


@each(["agent_framework"])
def test_agent_framework_without_its_user_agent_never_hears_its_own_prompt(talk):
    answered, rejected = talk("lamps", "reject", named=False)

    assert (answered.text, rejected.text) == (ANSWER, "We sell furniture only.")


@pytest.mark.parametrize("stream", [False, True])
def test_crewai_may_trust_the_result(host_of, url, stream):
    assert host_of("crewai").call("crewai:trusted_result", url, "lamps", stream) == ANSWER
