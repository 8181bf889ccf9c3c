"""Input guardrails, as they run when served."""

from dataclasses import replace
from typing import Any

from agents import InputGuardrail


class _Input(list[Any]):
    """The conversation's items, in which `in` also finds a part of the newest message.

    A guardrail written for `Runner.run(agent, "text")` asks `"word" in input`. A plain list would
    always say no, and let everything pass.
    """

    def __contains__(self, sought: object) -> bool:
        if not isinstance(sought, str):
            return super().__contains__(sought)
        said = next((item["content"] for item in reversed(self) if item.get("role") == "user"), "")
        texts = [said] if isinstance(said, str) else [part.get("text", "") for part in said]
        return any(sought in text for text in texts)


def strict(guardrail: InputGuardrail[Any]) -> InputGuardrail[Any]:
    """One that ends before the model is asked, whose text and tools would get ahead of it."""

    def check(context: Any, agent: Any, items: Any) -> Any:
        # An agent that is a tool inherits the run's guardrails, and its input may be a string.
        given = items if isinstance(items, str) else _Input(items)
        return guardrail.guardrail_function(context, agent, given)

    name = guardrail.get_name()
    return replace(guardrail, guardrail_function=check, name=name, run_in_parallel=False)
