"""Find a research agent and a summary agent by skill, and pipe one into the other."""

import asyncio
import logging

from agents import researcher, summarizer

from any2a import Directory, RemoteAgent, serve


async def best(directory: Directory, skill: str) -> RemoteAgent:
    """The best agent for a skill, with the runners-up as its fallbacks."""
    found = await directory.find(skill)
    if not found:
        raise SystemExit(f"No agent offers {skill}. Unreachable: {list(directory.unreachable)}")
    print(f"  {skill}: {', '.join(agent.url for agent in found)}")
    return RemoteAgent(found[0].url, fallbacks=found[1:], timeout=30)


async def brief(directory: Directory, topic: str) -> str:
    async with await best(directory, "research") as agent:
        notes = await agent.ask(topic)
    if not notes.text:
        return f"Nothing is known about {topic}."
    async with await best(directory, "summary") as agent:
        return (await agent.ask(notes.text)).text


async def main() -> None:
    with (
        serve(researcher, name="Library") as library,
        serve(researcher, name="Archive") as archive,
        serve(summarizer, name="Editor") as editor,
    ):
        async with Directory([library.url, archive.url, editor.url]) as directory:
            print("With every agent up:")
            print(await brief(directory, "tides"))

            library.stop()
            print("\nWith the first research agent down:")
            print(await brief(directory, "tides"))


if __name__ == "__main__":
    logging.basicConfig(format="  %(message)s")
    asyncio.run(main())
