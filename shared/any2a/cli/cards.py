"""`any2a card`."""

import asyncio
import sys
from contextlib import redirect_stdout

from a2a.types import AgentCard

from any2a.cli.arguments import DEFAULT_HOST, DEFAULT_PORT, Connection
from any2a.cli.terminal import exit_on_remote_error, show, show_json, without_queries
from any2a.client.agent import card_json
from any2a.client.cleaning import one_line


def show_remote_card(url: str, connection: Connection, *, as_json: bool) -> None:
    with exit_on_remote_error(), connection.to(url) as agent:
        if as_json:
            show_json(asyncio.run(card_json(agent)))
        else:
            _summarise(asyncio.run(agent.card()))


def show_local_card(target: str, *, as_json: bool) -> None:
    from a2a.server.request_handlers.response_helpers import agent_card_to_dict

    from any2a.cli.targets import explained, load_app, locate
    from any2a.server.app import AgentApp
    from any2a.server.hosting import agents_in

    async def build(agent: AgentApp, path: str) -> AgentCard:
        try:
            return await agent.card(f"http://{DEFAULT_HOST}:{DEFAULT_PORT}{path}")
        finally:
            # Describing the agent may have started MCP servers.
            await agent.service.stop()

    # What the agent's own code prints must not get into the JSON.
    with redirect_stdout(sys.stderr), explained():
        agents = agents_in(load_app([locate(target)]))
        cards = [asyncio.run(build(agent, path)) for agent, path in agents.items()]
    if as_json:
        fields = [agent_card_to_dict(card) for card in cards]
        show_json(fields if len(fields) > 1 else fields[0])
        return
    for number, card in enumerate(cards):
        if number:
            show("")
        _summarise(card)


def _summarise(card: AgentCard) -> None:
    show(one_line(f"{card.name} {card.version}", 200), bold=True)
    show(one_line(card.description, 2000))
    show("\nSkills", bold=True)
    _table([(skill.name, skill.description) for skill in card.skills])
    show("\nAddresses", bold=True)
    _table(
        [
            (f"{i.protocol_binding} {i.protocol_version}", without_queries(i.url))
            for i in card.supported_interfaces
        ]
    )
    features = [field.name for field, value in card.capabilities.ListFields() if value]
    show("\nDetails", bold=True)
    _table(
        [
            ("Auth", ", ".join(sorted(card.security_schemes)) or "none"),
            ("Takes", ", ".join(card.default_input_modes)),
            ("Gives", ", ".join(card.default_output_modes)),
            ("Offers", ", ".join(features).replace("_", " ") or "nothing optional"),
        ]
    )


def _table(rows: list[tuple[str, str]]) -> None:
    cells = [(one_line(name, 64), one_line(text, 500)) for name, text in rows]
    width = max((len(name) for name, _ in cells), default=0)
    for name, text in cells:
        show(f"  {name:{width}}  {text}")
