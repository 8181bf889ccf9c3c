from dataclasses import dataclass

from pydantic import BaseModel
from pydantic_ai import (
    Tool,
)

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
