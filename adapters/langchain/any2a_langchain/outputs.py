"""Running a chain, and reading its output."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseLLMOutputParser, BaseOutputParser, StrOutputParser
from langchain_core.runnables import RunnableAssign, RunnableConfig
from langchain_core.runnables.history import RunnableWithMessageHistory

from any2a.adapter import Answer, Delta, Emit
from any2a_langchain.messages import message_files
from any2a_langchain.structure import AnyRunnable, is_classic, reachable, steps_of

_ANSWER_KEYS = ("answer", "output", "result", "response", "text")


class Outputs:
    """Knows which part of a runnable's output is the answer, and whether it comes in pieces."""

    def __init__(self, runnable: AnyRunnable) -> None:
        self._runnable = runnable
        last = steps_of(runnable)[-1]
        self._holds_input = is_classic(last, "Chain") or isinstance(
            last, RunnableAssign | RunnableWithMessageHistory
        )
        # Under `astream` a parser lets broken output pass, and an executor yields its steps.
        self.streams = not any(
            is_classic(part, "Chain")
            or (
                isinstance(part, BaseOutputParser | BaseLLMOutputParser)
                and not isinstance(part, StrOutputParser)
            )
            for part in reachable(runnable, into_tools=False)
        )

    async def stream(self, given: Any, config: RunnableConfig, emit: Emit) -> Any:
        """The whole output. A chain yields only what its last step has let through."""
        output = None
        async for piece in self._runnable.astream(given, config):
            text = self._picked(piece) if self._holds_input else piece
            text = text.text if isinstance(text, BaseMessage) else text
            if isinstance(text, str) and text:
                emit(Delta(str(text)))
            try:
                output = piece if output is None else output + piece
            except TypeError:
                output = piece
        return output

    def answer(self, output: Any, given: Any) -> Any:
        """Without the history, the retrieved documents and the other things that a chain echoes."""
        if self._holds_input and isinstance(output, Mapping):
            own = {
                k: v for k, v in output.items() if not (isinstance(given, Mapping) and k in given)
            }
            output = self._picked(own) if own.keys() & _ANSWER_KEYS else own
        match output:
            # An executor gives a message's content as it is, which may be a list of blocks.
            case [{"type": str()}, *_] | [] if self._holds_input:
                output = AIMessage(output)
            case [*_, BaseMessage() as last]:
                output = last
        if isinstance(output, BaseMessage):
            return Answer(str(output.text), files=message_files(output))
        return output

    def _picked(self, output: Any) -> Any:
        if not isinstance(output, Mapping):
            return output
        return next((output[key] for key in _ANSWER_KEYS if key in output), None)
