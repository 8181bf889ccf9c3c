from dataclasses import dataclass

from pydantic import BaseModel
from pydantic_ai import Tool

from any2a import Delta

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"


def repeat_results(request):
    return " | ".join(request.results)


@dataclass
class Customer:
    name: str


class Stock(BaseModel):
    count: int


def plain(make, tool):
    return make(tools=[Tool(tool, requires_approval=True)])


async def streamed(remote, text, **options):
    """The text that came in pieces, and the reply."""
    *events, reply = [event async for event in remote.stream(text, **options)]
    return "".join(event.text for event in events if isinstance(event, Delta)), reply
