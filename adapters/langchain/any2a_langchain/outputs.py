"""Running a chain, and reading its output."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseLLMOutputParser, BaseOutputParser, StrOutputParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import RunnableAssign, RunnableConfig
from langchain_core.runnables.history import RunnableWithMessageHistory

from any2a.adapter import Answer, Delta, Emit
from any2a_langchain.messages import message_files
from any2a_langchain.structure import AnyRunnable, is_classic, made_keys, reachable, steps_of

_ANSWER_KEYS = ("answer", "output", "result", "response", "text")


class Outputs:
    """Knows which part of a runnable's output is the answer, and whether it comes in pieces."""

    def __init__(self, runnable: AnyRunnable) -> None:
        self._runnable = runnable
        last = steps_of(runnable)[-1]
        self._holds_input = is_classic(last, "Chain") or isinstance(
            last, RunnableAssign | RunnableWithMessageHistory
        )
        parts = list(reachable(runnable, into_tools=False))
        # A `text` that a prompt reads is an input or a draft.
        prompts = (part for part in parts if isinstance(part, BasePromptTemplate))
        reads_text = any("text" in prompt.input_variables for prompt in prompts)
        written = {getattr(last, "output_key", None), *made_keys([getattr(last, "mapper", None)])}
        self._written = written.intersection(_ANSWER_KEYS)
        self._keys = [k for k in _ANSWER_KEYS if k in written or not (k == "text" and reads_text)]
        if isinstance(last, RunnableWithMessageHistory) and (named := last.output_messages_key):
            self._written, self._keys = {named}, [named]
        # The pieces of the other keys come first, and must not be taken for the answer.
        made = made_keys(parts)
        self._streamed_key = next((key for key in self._keys if key in made), None)
        # Under `astream` a parser lets broken output pass, and an executor yields its steps.
        self.streams = not any(
            is_classic(part, "Chain")
            or (
                isinstance(part, BaseOutputParser | BaseLLMOutputParser)
                and not isinstance(part, StrOutputParser)
            )
            for part in parts
        )

    async def stream(self, given: Any, config: RunnableConfig, emit: Emit) -> Any:
        """The whole output. A chain yields only what its last step has let through."""
        output = None
        async for piece in self._runnable.astream(given, config):
            is_keyed = self._holds_input and isinstance(piece, Mapping)
            text = piece.get(self._streamed_key) if is_keyed else piece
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
            echoed = given.keys() - self._written if isinstance(given, Mapping) else set()
            own = {key: value for key, value in output.items() if key not in echoed}
            output = next((own[key] for key in self._keys if key in own), own)
        match output:
            # An executor gives a message's content as it is, which may be a list of blocks.
            case [{"type": str()}, *_] | [] if self._holds_input:
                output = AIMessage(output)
            case [*_, BaseMessage() as last]:
                output = last
        if isinstance(output, BaseMessage):
            # Nothing runs the calls that a chain ends with: they are what it found.
            calls = [
                {"name": c["name"], "args": c["args"]} for c in getattr(output, "tool_calls", ())
            ]
            return Answer(str(output.text), data=calls or None, files=message_files(output))
        return output
