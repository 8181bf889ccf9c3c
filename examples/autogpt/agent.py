"""Serves an agent that lives behind an HTTP API: the Agent Protocol, as AutoGPT Classic speaks it.

Each step proposes a command, and the next step's input decides on it: "y" or nothing runs it, and
any other text refuses it. So a caller's words are never sent as they are.
"""

import os

import httpx

from any2a.adapter import (
    DENIED,
    Adapter,
    Answer,
    Approval,
    Failed,
    File,
    Paused,
    Profile,
    Question,
)

RUN_IT = "y"


class AgentProtocolAdapter(Adapter):
    """The state is the id of the remote task that waits, if there is one."""

    def __init__(self, url):
        self._http = httpx.AsyncClient(base_url=f"{url.rstrip('/')}/ap/v1/agent", timeout=300)

    async def describe(self):
        return Profile(name="autogpt", description="Works on a task, one approved step at a time.")

    async def run(self, turn):
        task = turn.load(bytes.decode)
        turn.save(b"")  # After a failure nobody knows what the task waits for, so it is left.
        if task:
            step = await self._step(task, reply_to_proposal(turn), turn)
        else:
            task = (await self._post("/tasks", turn.prompt))["task_id"]
            step = await self._step(task, turn.prompt, turn)

        command = (step.get("additional_output") or {}).get("use_tool")
        if command and command["name"] == "finish":
            step = await self._step(task, RUN_IT, turn)
        if step["is_last"]:
            yield Answer(step["output"] or "")
        elif not command or command["name"] == "finish":
            # A model's error comes as a completed step, whose text may quote the provider.
            raise Failed("The agent proposed no next step. Its own log has the cause.")
        else:
            turn.save(task.encode())
            yield Paused([as_request(command)])

    async def _step(self, task, text, turn):
        step = await self._post(f"/tasks/{task}/steps", text)
        for artifact in step.get("artifacts") or ():
            response = await self._http.get(f"/tasks/{task}/artifacts/{artifact['artifact_id']}")
            turn.attach(File(artifact["file_name"], response.raise_for_status().content))
        return step

    async def _post(self, path, text):
        response = await self._http.post(path, json={"input": text})
        return response.raise_for_status().json()

    async def aclose(self):
        await self._http.aclose()


def as_request(command):
    """The step's `output` is left out, as it holds the model's thoughts."""
    if command["name"] == "ask_user":
        return Question(command["arguments"]["question"], id="question")
    return Approval(command["name"], command["arguments"], id="command")


def reply_to_proposal(turn):
    if not turn.resumes:
        return f"{turn.closing_note} The user now says: {turn.prompt}"
    if "question" in turn.answers:
        return f"The user answers: {turn.answers['question']}"
    return RUN_IT if turn.answers["command"] else DENIED


agent = AgentProtocolAdapter(os.environ.get("AGENT_PROTOCOL_URL", "http://127.0.0.1:8000"))
