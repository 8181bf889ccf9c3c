"""Four agents, each on another framework and in its own process, serve one customer."""

import argparse
import asyncio
import io
import os
import secrets
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from openpyxl import Workbook
from script import respond

from any2a import Approval, File, Progress, RemoteAgent, RemoteAgentError, Reply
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
        token = env["CUSTOMER_TOKEN"] = secrets.token_urlsafe()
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

        for name, framework in FRAMEWORKS.items():
            card = await RemoteAgent(urls[name]).card()
            print(f"\n{card.name} ({framework}) at {urls[name]}\n  {card.description}")
            print("  Skills:", ", ".join(skill.name for skill in card.skills))

        print("\nThe customer signs in as customer-17.")
        await go_shopping(RemoteAgent(urls["front_desk"], token=token))
        if keep:
            print(f"\nTalk to the front desk at {urls['front_desk']}/ and stop with Ctrl+C.")
            print(f"Sign in with the token {token}")
            await asyncio.Event().wait()


async def go_shopping(desk: RemoteAgent) -> None:
    reply = await say(desk, "Do you have 6 CHAISE-ERGO in stock, and what would they cost?")
    reply = await say(desk, "Good. Please order this.", after=reply, files=[order_sheet()])
    # The order agent's approval has climbed through the front desk, to the customer.
    if any(isinstance(request, Approval) for request in reply.requests):
        await say(desk, "yes", after=reply)


def order_sheet() -> File:
    book, saved = Workbook(), io.BytesIO()
    book.active.append(["Product", "Quantity"])
    book.active.append(["CHAISE-ERGO", 6])
    book.save(saved)
    return File("order.xlsx", saved.getvalue())


async def say(
    desk: RemoteAgent, text: str, after: Reply | None = None, files: Sequence[File] = ()
) -> Reply:
    print(f"\nCustomer: {text}", *(f"[{file.name}]" for file in files))
    async for event in desk.stream(text, after=after, files=files):
        if isinstance(event, Progress):
            chain = ["front_desk", *event.agents]
            print(f"{'  ' * len(chain)}{chain[-1]}: {event.text}")
    assert isinstance(event, Reply)
    print(f"Front desk: {event.text}")
    for file in event.files:
        print(f"  [{file.name}] {file.content.decode().strip()}")
    if usage := event.usage:
        print(
            f"  Tokens for this task, over all agents: {usage.input_tokens} in, "
            f"{usage.output_tokens} out, in {usage.requests} model requests."
        )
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
