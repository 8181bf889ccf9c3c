import json
import re

from crewai import Agent, BaseLLM, Task
from crewai.a2a import A2AClientConfig
from crewai.a2a.updates import PollingConfig
from crewai.events import crewai_event_bus
from crewai.events.types.a2a_events import A2ADelegationCompletedEvent

from tests.interop.peers import Heard

ENVIRONMENT = "peers_0_3"


class Delegator(BaseLLM):
    """Passes on each text in turn, and keeps the prompts that it is given."""

    texts: list[str]
    prompts: list[str]
    endpoint: str

    def call(self, messages, *_, **__):
        self.prompts.append("\n".join(message["content"] for message in messages))
        text = self.texts.pop(0) if self.texts else ""
        return json.dumps({"a2a_ids": [self.endpoint], "message": text, "is_a2a": bool(text)})


def _run(url, texts, stream, **options):
    endpoint = f"{url}/.well-known/agent-card.json"
    updates = {} if stream else {"updates": PollingConfig(interval=0.02)}
    model = Delegator(model="m", texts=texts, prompts=[], endpoint=endpoint)
    config = A2AClientConfig(endpoint=endpoint, **updates, **options)
    agent = Agent(role="Buyer", goal="Buy.", backstory="Buys.", llm=model, a2a=config)
    result = agent.execute_task(Task(description="Buy.", expected_output="A reply.", agent=agent))
    return result, model.prompts


def talk(url, texts, stream):
    """What is heard is each text of the remote agent's that is new in the model's next prompt."""
    endings = []
    with crewai_event_bus.scoped_handlers():
        crewai_event_bus.on(A2ADelegationCompletedEvent)(lambda _, event: endings.append(event))
        _, (_, *prompts) = _run(url, texts, stream)
        crewai_event_bus.flush()
    endings.sort(key=lambda event: event.timestamp)
    return [
        Heard(_said_after(text, prompt), ending.status == "failed")
        for text, prompt, ending in zip(texts, prompts, endings, strict=True)
    ]


def _said_after(text, prompt):
    strings = [json.loads(each) for each in re.findall(r'"(?:text|answer)": (".*")', prompt)]
    return "".join(strings[len(strings) - strings[::-1].index(text) :])


def trusted_result(url, text, stream):
    return _run(url, [text], stream, trust_remote_completion_status=True)[0]
