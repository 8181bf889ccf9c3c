"""Forge's own routes, database and workspace, around an agent that follows a script.

Run it in the `autogpt` environment with a folder and the number of a listening socket. A task's
input is a JSON list of the commands to propose. Each step's input and each command that runs is a
line of `log` in the folder.
"""

import json
import sys
from pathlib import Path

import uvicorn
from forge.sdk import Agent, AgentDB, LocalWorkspace

folder = Path(sys.argv[1])


def log(kind, text):
    with (folder / "log").open("a") as lines:
        print(json.dumps([kind, text]), file=lines)


class ScriptedAgent(Agent):
    """As in AutoGPT Classic, an input of "y" or nothing runs the command that was proposed."""

    async def execute_step(self, task_id, step_request):
        script = json.loads((await self.db.get_task(task_id)).input)
        earlier, _ = await self.db.list_steps(task_id, per_page=100)
        log("input", step_request.input)
        approved = (
            script[len(earlier) - 1] if earlier and step_request.input in ("y", "", None) else None
        )
        is_last = bool(approved) and approved["name"] == "finish"
        step = await self.db.create_step(task_id, step_request, is_last=is_last)
        if is_last:
            output, more = approved["arguments"]["reason"], {}
        else:
            if approved:
                await self.run(approved, step)
            proposal = script[len(earlier)]
            output = "Secret thoughts." if proposal else "An error occurred: secret key."
            more = proposal and {"thoughts": {"text": "Secret thoughts."}, "use_tool": proposal}
        return await self.db.update_step(
            task_id, step.step_id, "completed", output, additional_output=more
        )

    async def run(self, command, step):
        log("ran", command["name"])
        if command["name"] == "write_file":
            name, contents = command["arguments"]["filename"], command["arguments"]["contents"]
            self.workspace.write(step.task_id, name, contents.encode())
            await self.db.create_artifact(step.task_id, name, name, True, step.step_id)


agent = ScriptedAgent(AgentDB(f"sqlite:///{folder}/forge.db"), LocalWorkspace(folder / "files"))
uvicorn.run(agent.get_agent_app(), fd=int(sys.argv[2]), log_level="warning")
