"""Model requests: what they cost, whose was refused, and what no provider may be sent."""

from dataclasses import dataclass, field

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.load_memory_tool import LoadMemoryResponse
from google.genai import types

from any2a.adapter import Turn, Usage
from any2a_adk.endings import NO_CONTENT
from any2a_adk.history import Reader
from any2a_adk.pauses import stamp
from any2a_adk.tree import AgentTree


@dataclass
class _ModelRequest:
    counted: Usage = field(default_factory=Usage)
    answered: bool = False


class ModelWatcher(BasePlugin):
    """A plugin for one turn. It goes first, as a plugin that answers hides a hook from the rest."""

    def __init__(self, turn: Turn, tree: AgentTree) -> None:
        super().__init__(name="any2a_models")
        self._turn, self._tree = turn, tree
        self._requests: dict[tuple[str, str, str | None], _ModelRequest] = {}
        self.errors: dict[BaseException, Reader] = {}
        """What the models of this session raised. An `AgentTool` has a session of its own."""

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        self._requests[_key(callback_context)] = _ModelRequest()
        llm_request.contents = _sendable(llm_request.contents)

    async def after_model_callback(
        self, *, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> None:
        request = self._requests.setdefault(_key(callback_context), _ModelRequest())
        request.answered = request.answered or _has_substance(llm_response.content)
        if llm_response.partial:
            return
        self._count(request, llm_response.usage_metadata)
        # ADK marks an empty response in this way only if it is not streamed.
        if llm_response.finish_reason == types.FinishReason.STOP and not request.answered:
            llm_response.error_code = llm_response.error_code or NO_CONTENT

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest, error: BaseException
    ) -> None:
        if callback_context.session.id == self._turn.conversation_key:
            self.errors[error] = Reader(callback_context.agent_name, callback_context.branch)

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        stamp(event, self._tree)
        for result in event.get_function_responses():
            # ADK's own tool gives an object that ADK's OpenAI classes cannot send.
            match result.response:
                case {"result": LoadMemoryResponse() as found}:
                    result.response = {"result": found.model_dump(mode="json", exclude_none=True)}

    def _count(
        self, request: _ModelRequest, usage: types.GenerateContentResponseUsageMetadata | None
    ) -> None:
        """A stream may hold several whole responses, each with the running total."""
        before = request.counted
        read, written = before.input_tokens, before.output_tokens
        if usage:
            read = (usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0)
            # Only the total has reasoning in it exactly once for every model class.
            written = max((usage.total_token_count or 0) - read, usage.candidates_token_count or 0)
        request.counted = Usage(read, written, 1)
        self._turn.add_usage(
            Usage(read - before.input_tokens, written - before.output_tokens, 1 - before.requests)
        )


def _key(context: CallbackContext) -> tuple[str, str, str | None]:
    return context.invocation_id, context.agent_name, context.branch


def _sendable(contents: list[types.Content]) -> list[types.Content]:
    """Without responses that are blank or all reasoning, and with results in their calls' order."""
    kept: list[types.Content] = []
    for content, following in zip(contents, [*contents[1:], None], strict=False):
        if content.role == "model":
            continues = following is not None and following.role == "model"
            if not (_has_substance(content) or (continues and _has_thoughts(content))):
                continue
        elif kept and len(content.parts or ()) > 1:
            _sort_results(content, kept[-1])
        kept.append(content)
    return kept


def _sort_results(results: types.Content, calls: types.Content) -> None:
    """ADK lists them as they arrived, and Gemini pairs results that have no id by position."""
    order = [call.id or call.name for part in calls.parts or () if (call := part.function_call)]
    places: dict[int, int] = {}
    for part in results.parts or ():
        if (result := part.function_response) and (key := result.id or result.name) in order:
            places[id(part)] = place = order.index(key)
            order[place] = None
    results.parts = sorted(results.parts or (), key=lambda part: places.get(id(part), len(order)))


def _has_substance(content: types.Content | None) -> bool:
    return any(
        (part.text and not part.thought and not part.text.isspace())
        or part.function_call
        or part.function_response
        or part.inline_data
        or part.file_data
        or part.executable_code
        or part.code_execution_result
        for part in (content and content.parts) or ()
    )


def _has_thoughts(content: types.Content) -> bool:
    return any(part.thought or part.thought_signature for part in content.parts or ())
