"""Four agents, each on another framework and in its own process, serve one customer."""

import argparse
import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from script import respond

from any2a import Approval, Progress, RemoteAgent, RemoteAgentError, Reply
from any2a.testing import ScriptedModel

FRAMEWORKS = {
    "front_desk": "Google ADK",
    "stock": "Pydantic AI",
    "pricing": "LangGraph",
    "orders": "Semantic Kernel",
}
ANY2A = [sys.executable, "-u", "-m", "any2a"]


async def main(keep: bool) -> None:
    # Like Ctrl+C, SIGTERM must stop the agents too. Windows has no such handlers.
    with suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)

    async with AsyncExitStack() as stack:
        env = {name: value for name, value in os.environ.items() if name != "A2A_TOKEN"}
        if env.get("OPENAI_API_KEY"):
            print("Using a real model, as OPENAI_API_KEY is set.")
        else:
            print("Using a scripted model. Set OPENAI_API_KEY to use a real one.")
            model = stack.enter_context(ScriptedModel(respond))
            env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "-", "OPENAI_MODEL": "script"}

        print("Starting four agents...")
        servers = {name: await launch(name, env, stack) for name in ["stock", "pricing", "orders"]}
        urls = {name: await address(name, server) for name, server in servers.items()}
        env |= {f"{name.upper()}_URL": url for name, url in urls.items()}
        servers["front_desk"] = await launch("front_desk", env, stack)
        urls["front_desk"] = await address("front_desk", servers["front_desk"])
        for name, server in servers.items():
            stack.callback(asyncio.create_task(show_tool_calls(name, server)).cancel)

        agents = {name: await stack.enter_async_context(RemoteAgent(urls[name])) for name in urls}
        for name, framework in FRAMEWORKS.items():
            card = await agents[name].card()
            print(f"\n{card.name} ({framework}) at {urls[name]}\n  {card.description}")
            print("  Skills:", ", ".join(skill.name for skill in card.skills))

        await go_shopping(agents["front_desk"])
        if keep:
            print(f"\nTalk to the front desk at {urls['front_desk']}/ and stop with Ctrl+C.")
            await asyncio.Event().wait()


async def go_shopping(desk: RemoteAgent) -> None:
    reply = await say(desk, "Do you have 6 CHAISE-ERGO in stock, and what would they cost?")
    reply = await say(desk, "Good. Please order 6 of them.", after=reply)
    # The order agent's approval has climbed through the front desk, to the customer.
    if any(isinstance(request, Approval) for request in reply.requests):
        await say(desk, "yes", after=reply)


async def say(desk: RemoteAgent, text: str, after: Reply | None = None) -> Reply:
    print(f"\nCustomer: {text}")
    async for event in desk.stream(text, after=after):
        if isinstance(event, Progress) and event.tool:
            print(f"  front_desk -> {event.tool} ({FRAMEWORKS.get(event.tool)})")
    assert isinstance(event, Reply)
    print(f"Front desk: {event.text}")
    return event


async def launch(name: str, env: dict[str, str], stack: AsyncExitStack) -> Process:
    file = Path(__file__).with_name(f"{name}.py")
    command = [*ANY2A, "serve", str(file), "--port", "0", "--log-level", "warning"]
    server = await asyncio.create_subprocess_exec(*command, env=env, stdin=DEVNULL, stdout=PIPE)
    stack.push_async_callback(stop, server)
    return server


async def stop(server: Process) -> None:
    with suppress(ProcessLookupError):
        server.terminate()
    await server.wait()


async def address(name: str, server: Process) -> str:
    """Read what `any2a serve` prints once it is ready, up to the blank line that ends it."""
    try:
        banner = await server.stdout.readuntil(f"{os.linesep}{os.linesep}".encode())
    except asyncio.IncompleteReadError:
        raise RuntimeError(f"The {name} agent did not start. Its error is above.") from None
    return next(word for word in banner.decode().split() if word.startswith("http://"))


async def show_tool_calls(name: str, server: Process) -> None:
    async for line in server.stdout:
        print(f"    {name} runs {line.decode().strip()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="keep serving, to try the playground")
    sys.stdout.reconfigure(line_buffering=True)
    try:
        asyncio.run(main(parser.parse_args().keep))
    except (KeyboardInterrupt, asyncio.CancelledError):
        sys.exit(130)
    except (RemoteAgentError, RuntimeError) as error:
        sys.exit(str(error))
