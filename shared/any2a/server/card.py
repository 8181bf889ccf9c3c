"""The agent's card."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import urlsplit

from a2a.types import AgentCapabilities, AgentCard, AgentExtension, AgentInterface, AgentSkill
from a2a.utils.constants import PROTOCOL_VERSION_0_3, PROTOCOL_VERSION_1_0

from any2a.adapter import Profile, Tool
from any2a.adapter.files import TEXT_TYPES
from any2a.auth.scheme import Scheme
from any2a.server.options import Options
from any2a.wire import QUOTED_CARDS, REPEATS_ARE_SAFE, UNNAMED
from any2a.wire.hosts import authority

CardEdit: TypeAlias = Callable[[AgentCard], AgentCard | None]

# Where a docstring stops describing and starts to list, in Google's, NumPy's and Sphinx's styles.
_LISTS = re.compile(
    r"^\s*(?:(?:Args|Arguments|Parameters|Returns|Yields|Raises)(?::|\n\s*---)|:(?:param|return))",
    re.MULTILINE,
)

_REPEATS = AgentExtension(
    uri=REPEATS_ARE_SAFE,
    description="A message that is sent again with the same messageId and contextId runs once.",
)


@dataclass(frozen=True, kw_only=True)
class Cards:
    """Builds the card for whichever address a caller used."""

    options: Options
    remembers_messages: bool
    """Whether every replica, and the next process, knows a message that has come before."""
    url: str | None
    version: str
    schemes: Sequence[Scheme]
    webhooks: bool
    grpc_port: int | None
    edit: CardEdit | None
    extend: CardEdit | None
    sign: Callable[[AgentCard], AgentCard] | None

    def build(self, profile: Profile, address: str, *, extended: bool = False) -> AgentCard:
        name = profile.name or UNNAMED
        plain = f"The {name} agent." if profile.name else "An A2A agent."
        description = _summary(profile.description or "") or plain
        tools = [tool for tool in profile.tools if tool.name not in self.options.hidden_tools]
        files = [*profile.media_types, *self.options.tool_files]
        card = AgentCard(
            name=name,
            description=description,
            version=self.version,
            supported_interfaces=self._interfaces(self.url or address),
            capabilities=AgentCapabilities(
                streaming=True,
                push_notifications=self.webhooks,
                extended_agent_card=self.extend is not None,
                extensions=[_REPEATS] if self.remembers_messages else [],
            ),
            default_input_modes=dict.fromkeys(["text/plain", *TEXT_TYPES, *files]),
            default_output_modes=["text/plain", "application/json"],
            skills=_skills(name, description, tools),
        )
        for scheme in self.schemes:
            key, declared, scopes = scheme._declare()
            if key in card.security_schemes:
                key = f"{key}{len(card.security_schemes) + 1}"
            card.security_schemes[key].CopyFrom(declared)
            card.security_requirements.add().schemes[key].list.extend(scopes)
        for edit in (self.edit, self.extend if extended else None):
            if edit and isinstance(edited := edit(card), AgentCard):
                # A copy, so that signing never touches a card that the owner keeps.
                card = AgentCard.FromString(edited.SerializeToString())
        return self.sign(card) if self.sign else card

    def _interfaces(self, address: str) -> list[AgentInterface]:
        # With the slash, JSON-RPC under a mount needs no redirect.
        urls = {"JSONRPC": f"{address}/", "HTTP+JSON": address}
        if self.grpc_port:
            urls["GRPC"] = authority(urlsplit(address).hostname or "localhost", self.grpc_port)
        return [
            AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
            for version in (PROTOCOL_VERSION_1_0, PROTOCOL_VERSION_0_3)
            for binding, url in urls.items()
        ]


def _skills(name: str, description: str, tools: Sequence[Tool]) -> list[AgentSkill]:
    prefix = "-".join(name.split())
    skills = {prefix: AgentSkill(id=prefix, name=name, description=description, tags=["agent"])}
    for tool in tools:
        id = f"{prefix}-{tool.name}"
        about = _summary(tool.description or "") or f"The {tool.name} tool."
        skills.setdefault(id, AgentSkill(id=id, name=tool.name, description=about, tags=["tool"]))
    return list(skills.values())


def _summary(docstring: str) -> str:
    own_words = inspect.cleandoc(docstring).partition(QUOTED_CARDS)[0]
    return _LISTS.split(own_words, maxsplit=1)[0].strip()
