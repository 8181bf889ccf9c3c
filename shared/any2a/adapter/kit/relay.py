"""A remote agent's approvals, for a tool that restarts on resume and for one that cannot pause."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, create_model

from any2a.adapter.relay import RemoteStep

if TYPE_CHECKING:
    from any2a import RemoteTool

_MOST_DENIALS = 10


async def relay_call(
    tool: "RemoteTool",
    arguments: Mapping[str, Any],
    *,
    waiting: str | None = None,
    decision: bool | Mapping[str, bool] = False,
    links: Sequence[str] = (),
    call_id: str | None = None,
) -> RemoteStep:
    """One run of a remote tool that its framework starts again after each pause.

    The first run sends the model's `arguments`. If the step has approvals, keep its link and
    pause. The next run passes that link as `waiting`, and sends only the person's `decision`.
    With the same `call_id`, a recovered turn picks the remote task up and sends nothing again.
    """
    if waiting:
        return await tool.decide(waiting, decision, call_id=call_id)
    known = tool.parameters["properties"]
    options = {name: value for name, value in arguments.items() if name in known}
    return await tool.call(options.pop("message", ""), links=links, call_id=call_id, **options)


async def call_unattended(
    tool: "RemoteTool", arguments: Mapping[str, Any], links: list[str] | None = None
) -> str:
    """Call a remote tool where nobody can be asked. Each approval is denied, as the result says.

    An agent that still asks after ten denials has its task canceled. `links` are those of the
    conversation's earlier calls, and this call's is added to them.
    """
    step = await _deny_approvals(tool, await relay_call(tool, arguments, links=links or ()))
    if links is not None:
        links.append(step.link)
    return step.text


async def _deny_approvals(tool: "RemoteTool", step: RemoteStep) -> RemoteStep:
    denied: list[str] = []
    for _ in range(_MOST_DENIALS):
        if not step.approvals:
            break
        denied += [approval.tool for approval in step.approvals]
        step = await tool.decide(step.link, False)
    if not denied:
        return step
    outcome = "It kept asking." if step.approvals else "It then said:"
    if step.approvals:
        step = await tool.cancel(step.link)
    text = (
        f"The agent needed a person's approval for {', '.join(dict.fromkeys(denied))}. Nobody can "
        f"be asked from here, so that was denied and did not run. {outcome} {step.text}"
    )
    return replace(step, text=text, approvals=())


def arguments_model(tool: "RemoteTool") -> type[BaseModel]:
    """The tool's `parameters`, for a framework that takes them only as a Pydantic model."""
    fields: dict[str, Any] = {}
    for name, schema in tool.parameters["properties"].items():
        kind, empty = (list[str], []) if schema["type"] == "array" else (str, "")
        default = ... if name in tool.parameters["required"] else empty
        # A model that must fill every field sends null for one that it does not need.
        absent = BeforeValidator(partial(_or_else, default))
        described = Field(default, description=schema.get("description"))
        fields[name] = (Annotated[kind, absent], described)
    return create_model("Arguments", **fields)


def _or_else(default: object, value: object) -> object:
    return default if value is None else value
