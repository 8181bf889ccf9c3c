"""Tools' errors and files, cancelling, and how the model ends."""

import asyncio
from base64 import b64encode
from threading import Event

import pytest
from agents import (
    Agent,
    ModelSettings,
    RunHooks,
    ShellTool,
    ToolOutputFileContent,
    ToolOutputImage,
    function_tool,
    testing,
)
from openai.types.responses import ResponseFunctionShellToolCall

from any2a import Rejected, State, Turn
from any2a.adapter import Usage
from any2a.testing import Call, Hold, Stop
from any2a_openai_agents import OpenAIAgentsAdapter
from any2a_openai_agents.history import Conversation
from tests.adapters.ending import ended
from tests.frameworks.openai_agents import responses_model


def raising(error, **options):
    def connect() -> str:
        raise error

    return function_tool(connect, **options)


@pytest.mark.parametrize("in_helper", [False, True])
@pytest.mark.parametrize(
    ("error", "tool_errors", "state"),
    [(OSError("down"), "fail", State.FAILED), (Rejected("No."), "model", State.REJECTED)],
)
def test_an_error_that_ends_the_turn_reaches_no_model(
    make, model, host, in_helper, error, tool_errors, state
):
    agent = make(raising(error))
    agent = make(agent.as_tool("helper", ""), name="desk") if in_helper else agent
    model.play([*[Call("helper", input="Go.")] * in_helper, Call("connect")])

    assert ended(host(OpenAIAgentsAdapter(agent, tool_errors=tool_errors)), "Go.").state == state
    assert len(model.requests) == 1 + in_helper


def test_a_tool_with_no_error_function_can_reject(make, model, host):
    model.play([Call("connect")])

    reply = ended(host(make(raising(Rejected("Closed."), failure_error_function=None))), "Go.")

    assert reply.state == State.REJECTED and "Closed." in reply.text


def test_bad_arguments_go_to_the_model_even_if_errors_fail(make, model, host, check_stock):
    model.play([Call("check_stock", item="LAMP"), "Sorry."])
    clerk = host(OpenAIAgentsAdapter(make(check_stock), tool_errors="fail"))

    assert clerk.ask_sync("Lamps?").text == "Sorry."


def test_a_tools_images_and_files_go_to_the_caller(make, model, host):
    encoded = b64encode(b"bytes").decode()

    @function_tool
    def draw():
        return [
            ToolOutputImage(image_url=f"data:image/png;base64,{encoded}"),
            ToolOutputFileContent(file_data=encoded, filename="plan.pdf"),
        ]

    model.play([Call("draw"), "Here."])

    files = host(make(draw)).ask_sync("Draw.").files

    assert [(file.name, file.media_type, file.content) for file in files] == [
        ("draw.png", "image/png", b"bytes"),
        ("plan.pdf", "application/pdf", b"bytes"),
    ]


def test_a_cancel_keeps_the_calls_of_its_round_that_finished(make, model, host, check_stock):
    finished = Event()

    class Hooks(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            finished.set()

    @function_tool
    async def wait() -> str:
        return await asyncio.Future()

    model.play([[Call("wait"), Call("check_stock", sku="LAMP")], "41."])
    clerk = host(OpenAIAgentsAdapter(make(wait, check_stock), hooks=Hooks()))
    job = clerk.submit_sync("Go.")
    assert finished.wait(30)

    clerk.cancel_sync(job)
    clerk.ask_sync("Well?", after=clerk.get_sync(job))

    interrupted, counted = model.requests[-1].texts("tool")
    assert "interrupted" in interrupted and counted == "41 of LAMP"


async def test_closing_a_streamed_turn_stops_the_sdks_run(make, model, check_stock, ran):
    hold = Hold()
    model.play([["Let me look. ", hold, Call("check_stock", sku="LAMP")]])
    events = OpenAIAgentsAdapter(make(check_stock)).run(Turn(prompt="Lamps?"))
    await anext(events)

    await events.aclose()

    assert await asyncio.to_thread(hold.closed.wait, 30) and not ran


def test_a_response_that_is_cut_off_is_counted(make, model, host):
    model.play([["Once upon", Stop("length")], "Whole."])
    clerk = host(make(on=responses_model), usage=True)

    cut, whole = clerk.ask_sync("A story."), clerk.ask_sync("Another.")

    assert cut.truncated and cut.usage == whole.usage != Usage()


def test_the_tokens_of_a_tool_that_streams_count_though_the_caller_waits(make, model, host):
    helper = make(name="helper").as_tool("helper", "Helps.", on_stream=lambda event: None)
    model.play([Call("helper", input="Count."), "Three.", "Three left."])

    host(make(helper), stream=False).ask_sync("Any lamps?")

    assert model.requests[1].body["stream_options"] == {"include_usage": True}


def test_token_counts_are_not_asked_of_a_provider_that_refuses_that(make, model, host):
    host(make(model_settings=ModelSettings(include_usage=False))).ask_sync("Hi.")

    assert not model.requests[0].body.get("stream_options", {}).get("include_usage")


def test_new_input_leaves_out_an_open_call_that_text_cannot_answer():
    said = {"role": "user", "content": "Tidy up."}
    shell = {"type": "shell_call", "call_id": "1", "action": {"commands": ["rm a"]}}
    history = Conversation(items=[said, {"type": "reasoning", "id": "r"}, shell])

    history.add_input(Turn(prompt="Stop."))

    assert history.items == [said, {"role": "user", "content": "Stop."}]


def test_a_shell_command_waits_for_approval(host, ran):
    """The SDK's own test model, as the scripted one has no shell calls."""

    def execute(request):
        ran.extend(request.data.action.commands)
        return "Removed."

    action = {"commands": ["rm draft"]}
    call = ResponseFunctionShellToolCall(
        type="shell_call", id="sh_1", call_id="1", action=action, status="completed"
    )
    model = testing.ScriptedModel([[call], [testing.assistant_message("Tidy.")]])
    shell = ShellTool(executor=execute, needs_approval=True)
    clerk = host(Agent(name="clerk", model=model, tools=[shell]), stream=False)

    waiting = clerk.ask_sync("Tidy up.")

    assert waiting.requests[0].arguments["commands"] == ["rm draft"] and not ran
    assert clerk.ask_sync("yes", after=waiting).text == "Tidy." and ran == ["rm draft"]


async def test_structured_output_is_not_streamed_and_must_fit(make, model, host):
    model.play([['{"response":', " [1]}"], "Not JSON."])
    clerk = host(make(output_type=list[int]))

    *earlier, reply = [event async for event in clerk.stream("Count.")]

    assert "response" not in repr(earlier)
    assert reply.data == [1] and ended(clerk, "Again.", reply).state == State.FAILED


def test_a_turn_is_freed_when_it_ends(make, is_turn_freed):
    assert is_turn_freed(OpenAIAgentsAdapter(make()))
