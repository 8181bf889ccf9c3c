"""Failures that ADK reports in an event and does not raise: a model's and a remote agent's."""

from google.adk.agents import LlmAgent
from google.adk.events import Event
from google.genai import types

from any2a.adapter import Failed, Refused, Rejected, check_ending
from any2a_adk.content import text_of
from any2a_adk.tree import AgentTree

NO_CONTENT = "MODEL_RETURNED_NO_CONTENT"
A2A_RESPONSE = "a2a:response"
"""In the metadata of the events of a `RemoteA2aAgent`."""

_ORDINARY = (None, types.FinishReason.STOP, types.FinishReason.FINISH_REASON_UNSPECIFIED)
_BLOCKED_PROMPT = frozenset(reason.value for reason in types.BlockedReason)
# All that OpenAIResponsesLlm leaves of a refusal.
_REFUSAL_PREFIX = "OpenAI refusal: "


def failure_in(event: Event, tree: AgentTree) -> Exception | None:
    """Why this event may be neither used nor kept."""
    try:
        _check_remote_agent(event, tree)
        _check_model(event, tree)
    except (Rejected, Failed, RuntimeError) as failure:
        return failure
    return None


def error_in(event: Event) -> Exception:
    """The failure that an event's `error_code` stands for, if nothing more is said."""
    if event.error_code == NO_CONTENT:
        return Failed("The model gave an empty answer. Try again.")
    return RuntimeError(f"{event.author} gave {event.error_code}: {event.error_message}")


def _check_model(event: Event, tree: AgentTree) -> None:
    reason: object = event.finish_reason
    if reason is None and event.error_code in _BLOCKED_PROMPT:
        check_ending(event.error_code, usable=False)
        raise Refused("safety")
    if event.interaction_id and event.content:
        texts = (part.text or "" for part in event.content.parts or ())
        if any(text.startswith(_REFUSAL_PREFIX) for text in texts):
            raise Refused("refusal")
    if reason in _ORDINARY:
        return
    # OpenAIResponsesLlm gives the reason only in the message.
    if reason == types.FinishReason.OTHER and "content_filter" in (event.error_message or ""):
        reason = "content_filter"
    author = tree.find(event.author)
    structured = isinstance(author, LlmAgent) and author.output_schema not in (None, str)
    usable = bool(text_of(event.content).strip()) and not event.get_function_calls()
    if not check_ending(reason, usable=usable and not structured):
        raise RuntimeError(f"The model of {event.author} ended in {reason}: {event.error_message}")


def _check_remote_agent(event: Event, tree: AgentTree) -> None:
    """`RemoteA2aAgent` passes a task's last words on as an answer, however the task ended."""
    match (event.custom_metadata or {}).get(A2A_RESPONSE):
        case {"status": {"state": str(state)}}:
            ending = state.rpartition("_")[2].lower()
        case _:
            ending = ""
    if ending == "rejected":
        raise Rejected(text_of(event.content) or f"The agent {event.author} refused the request.")
    # Earlier versions of ADK give such an error a message, and no code.
    classes = type(tree.find(event.author)).__mro__ if event.error_message else ()
    is_remote = any(cls.__name__ == "RemoteA2aAgent" for cls in classes)
    has_error = is_remote or (event.error_code or "").startswith("A2A_")
    if has_error or ending in ("failed", "canceled"):
        raise Failed(f"The agent {event.author} failed.") from error_in(event)
