"""The adapter for LangChain's runnables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import messages_from_dict
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, RunnableSequence
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import BaseTool

from any2a.adapter import (
    Answer,
    ChatAdapter,
    Emit,
    Paused,
    PerTurn,
    Profile,
    Tool,
    Turn,
    as_result,
    in_factory,
    per_turn,
)
from any2a_langchain.executor import (
    ExecutorRun,
    ExecutorWatch,
    answer_tag,
    check_not_stopped,
    unstreamed,
)
from any2a_langchain.history import Conversation
from any2a_langchain.inputs import Inputs
from any2a_langchain.messages import MEDIA_TYPES, answers_as_input, as_text
from any2a_langchain.outputs import Outputs
from any2a_langchain.structure import (
    AnyRunnable,
    is_classic,
    is_memory,
    reachable,
    steps_of,
    unbound,
)
from any2a_langchain.threads import enough_threads
from any2a_langchain.watch import Watch, explain_cut_off

_PARTS = (BaseLanguageModel, BaseOutputParser, BasePromptTemplate, BaseRetriever, BaseTool)
_PLAIN_MEMORIES = ("ConversationBufferMemory", "ConversationBufferWindowMemory")


class LangChainAdapter(ChatAdapter[Conversation]):
    """Serves a chain or an `AgentExecutor`. Graphs, such as `create_agent`'s, are LangGraph's.

    Args:
        to_input: Makes the runnable's input from the turn. The history is added to a dict.
        to_answer: Makes text, data, an `Answer` or a `Question` from what `invoke` would return.
        config: Makes the run's `RunnableConfig` from the turn.
        media_types: The files to accept besides text. By default images and PDFs for a runnable
            that takes messages with no `to_input`, and otherwise none.
    """

    state_format = "langchain/1"

    def __init__(
        self,
        agent: AnyRunnable,
        *,
        to_input: PerTurn[Any] | None = None,
        to_answer: Callable[[Any], Any] | None = None,
        config: PerTurn[RunnableConfig] | None = None,
        media_types: Sequence[str] | None = None,
    ) -> None:
        if not self.serves(agent):
            raise TypeError(
                f"any2a needs a chain or an AgentExecutor, but got {type(agent).__name__}. "
                "Join the parts, as in `prompt | model`."
            )
        if isinstance(media_types, str):
            raise TypeError(f"media_types= takes a list. Pass [{media_types!r}].")
        self._agent = agent
        self._bound_config = _bound_config(agent)
        self._runnable, memory = _without_memory(agent)
        self._is_executor = is_classic(self._runnable, "AgentExecutor")
        self._answer_tag = answer_tag(self._runnable) if self._is_executor else None
        self._unstreamed = unstreamed(self._runnable) if self._is_executor else None
        self._inputs = Inputs(agent, memory, mapped=to_input is not None)
        self._outputs = Outputs(self._runnable)
        if to_input is None and not self._inputs.are_known:
            raise ValueError(
                "This runnable takes a dict, but no prompt names its keys. Say how to make it: "
                "LangChainAdapter(chain, to_input=lambda turn: {'question': turn.prompt})."
            )
        self._to_input = per_turn("to_input", to_input or self._inputs.of)
        self._to_answer = to_answer and per_turn("to_answer", to_answer)
        self._config = per_turn("config", config)
        if media_types is None:
            media_types = MEDIA_TYPES if self._inputs.take_media and to_input is None else ()
        self._media_types = media_types
        parts = list(reachable(self._runnable))
        self._tools = [part for part in parts if isinstance(part, BaseTool)]
        self._session_keys = _session_keys(parts)
        _check_nothing_is_shared(parts)

    @classmethod
    def serves(cls, candidate: object) -> bool:
        packages = {base.__module__.partition(".")[0] for base in type(candidate).__mro__}
        if not isinstance(candidate, Runnable) or "langgraph" in packages:
            return False
        if isinstance(candidate, DynamicRunnable):
            return cls.serves(candidate.default)
        only, *others = steps_of(candidate)
        if only is candidate:
            return not isinstance(only, _PARTS)
        return bool(others) or cls.serves(only)

    async def describe(self) -> Profile:
        inner = unbound(self._agent)
        metadata = getattr(inner, "metadata", None) or {}
        metadata = {**metadata, **self._bound_config.get("metadata", {})}
        has_own_name = isinstance(inner, RunnableSequence) or is_classic(inner, "Chain")
        return Profile(
            name=self._bound_config.get("run_name") or (inner.name if has_own_name else None),
            description=metadata.get("description"),
            tools=[Tool(tool.name, tool.description) for tool in self._tools],
            media_types=self._media_types,
            # A chain starts again as a whole, and would repeat its tools.
            resumable=self._is_executor or not self._tools,
        )

    def load(self, state: bytes | None) -> Conversation:
        return Conversation.decode(state)

    async def step(self, history: Conversation, turn: Turn, emit: Emit) -> Answer | Paused:
        if turn.resumes and history.asked:
            turn = answers_as_input(turn)
        if not (turn.resumes or turn.recovers):
            history.begin(self._inputs.said(turn), await self._to_input(turn))
        if not self._inputs.remembers:
            history.lines.clear()
        earlier, said = history.messages(), messages_from_dict(history.said)
        given = self._inputs.with_history(history.given, earlier, said)

        streams = turn.streamed and not self._to_answer
        tag = self._answer_tag if streams else None
        watch = ExecutorWatch(turn, emit, tag) if self._is_executor else Watch(turn, emit)
        config = await self._config_for(turn, watch)
        with enough_threads(), explain_cut_off():
            if self._is_executor:
                tokens_are_read = turn.streamed or config.get("callbacks") != [watch]
                executor = self._runnable if tokens_are_read else self._unstreamed
                output = await ExecutorRun(executor, history, turn, emit).to_end(given, config)
            elif streams and self._outputs.streams:
                output = await self._outputs.stream(given, config, emit)
            else:
                output = await self._runnable.ainvoke(given, config)
        if isinstance(output, Paused) and history.open_steps():
            return output

        if self._to_answer:
            result = as_result(await self._to_answer(output))
        else:
            check_not_stopped(answer := self._outputs.answer(output, given))
            result = as_result(answer)
        history.asked = isinstance(result, Paused)
        history.end(_as_history(result))
        if isinstance(result, Answer) and watch.was_cut_off(result):
            return replace(result, truncated=True)
        return result

    async def _config_for(self, turn: Turn, watch: Watch) -> RunnableConfig:
        sessions = {
            key: turn.caller_key if key == "user_id" else turn.conversation_key
            for key in self._session_keys
        }
        ours: RunnableConfig = {"configurable": sessions, "callbacks": [watch]}
        bound = self._bound_config if self._runnable is not self._agent else None
        return merge_configs(bound, ours, await self._config(turn))


def _bound_config(agent: AnyRunnable) -> RunnableConfig:
    if isinstance(agent, RunnableBinding):
        return merge_configs(_bound_config(agent.bound), agent.config)
    return {}


def _without_memory(agent: AnyRunnable) -> tuple[AnyRunnable, Any]:
    """A classic chain's `memory` is one conversation, which all callers would share."""
    chain: Any = unbound(agent)
    if not is_classic(chain, "Chain"):
        return agent, None
    if chain.memory is not None and type(chain.memory).__name__ not in _PLAIN_MEMORIES:
        return chain, None
    return chain.model_copy(update={"memory": None}), chain.memory


def _check_nothing_is_shared(parts: Sequence[Any]) -> None:
    if (memory := next(filter(is_memory, parts), None)) is not None and not in_factory():
        raise ValueError(
            f"All callers would share this chain's {type(memory).__name__}. Take it out, or make "
            "the chain for each turn with Factory, on a history keyed by turn.conversation_key."
        )


def _session_keys(parts: Sequence[object]) -> list[str]:
    wrappers = (part for part in parts if isinstance(part, RunnableWithMessageHistory))
    return [spec.id for wrapper in wrappers for spec in wrapper.history_factory_config]


def _as_history(result: Answer | Paused) -> str:
    """What the caller was told, for the model's next turn."""
    if isinstance(result, Paused):
        return "\n".join(getattr(request, "text", "") for request in result.requests)
    if result.text or result.data is None:
        return result.text
    return as_text(result.data)
