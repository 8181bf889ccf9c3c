"""Try one address of a card without running its agent, by asking for a task that does not exist."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any
from uuid import uuid4

import httpx
from a2a.client import ClientConfig, ClientFactory
from a2a.types import AgentCard, AgentInterface, GetTaskRequest
from a2a.utils.constants import PROTOCOL_VERSION_CURRENT, VERSION_HEADER
from a2a.utils.errors import TaskNotFoundError, VersionNotSupportedError

from any2a.client.transport.addresses import Address
from any2a.client.transport.bodies import CheckedBody
from any2a.wire.hosts import is_this_machine


class Outcome(Enum):
    SPEAKS = auto()
    WANTS_CREDENTIALS = auto()
    WRONG_VERSION = auto()
    NOT_A2A = auto()
    SILENT = auto()


@dataclass(frozen=True)
class Probe:
    outcome: Outcome
    detail: str = ""


async def probe(
    interface: AgentInterface, headers: Mapping[str, str], timeout: float, home: Address | None
) -> Probe:
    """`headers` go to an HTTP address only, `home`'s query to its origin. No redirect is taken."""
    responses: list[httpx.Response] = []

    async def add_query(request: httpx.Request) -> None:
        request.url = home.with_query(request.url) if home else request.url

    async def keep(response: httpx.Response) -> None:
        response.stream = CheckedBody(response, limit=2**20, too_large="it sent over 1 MiB")
        await response.aread()
        responses.append(response)

    version = ".".join(interface.protocol_version.split(".")[:2]) or PROTOCOL_VERSION_CURRENT
    async with AsyncExitStack() as stack:
        hooks: dict[str, list[Any]] = {"request": [add_query], "response": [keep]}
        http = http_client(interface.url, headers=headers, event_hooks=hooks)
        config = ClientConfig(
            httpx_client=await stack.enter_async_context(http),
            grpc_channel_factory=_grpc_channel,
            supported_protocol_bindings=[interface.protocol_binding],
        )
        try:
            http.headers[VERSION_HEADER] = version
            client = ClientFactory(config).create(AgentCard(supported_interfaces=[interface]))
            stack.push_async_callback(client.close)
            async with asyncio.timeout(timeout):
                await client.get_task(GetTaskRequest(id=str(uuid4())))
        except TimeoutError:
            return Probe(Outcome.SILENT, f"no answer in {timeout:g} s")
        except TaskNotFoundError:
            return Probe(Outcome.SPEAKS)
        except VersionNotSupportedError as error:
            return Probe(Outcome.WRONG_VERSION, str(error))
        # The SDK raises all kinds of errors for a reply that is not A2A.
        except Exception as error:
            return _judge_response(responses[-1], error) if responses else _judge_silence(error)
    return Probe(Outcome.NOT_A2A, "it claims to have a task that does not exist")


def http_client(url: str, **options: Any) -> httpx.AsyncClient:
    """A proxy cannot reach this machine, and must not see the credentials meant for it."""
    scheme, host, _ = origin(url)
    direct = {f"{scheme}://": None} if scheme and is_this_machine(host) else {}
    return httpx.AsyncClient(timeout=None, mounts=direct, **options)


def origin(url: str) -> tuple[str, str, int | None]:
    """Scheme, host and port. A gRPC address has no scheme, and a malformed one has nothing."""
    try:
        parts = httpx.URL(url if "://" in url else f"//{url}")
        return parts.scheme, parts.host, parts.port
    except (httpx.InvalidURL, ValueError):
        return "", "", None


def _judge_response(response: httpx.Response, error: Exception) -> Probe:
    status = f"HTTP {response.status_code}"
    if response.status_code in (401, 403):
        return Probe(Outcome.WANTS_CREDENTIALS, status)
    # REST in 0.3 has no fixed form for errors. A wrong path gives a 404 too, but not about a task.
    said = response.text.replace(response.url.path, "").lower()
    if response.status_code == 404 and "task" in said and said.lstrip().startswith("{"):
        return Probe(Outcome.SPEAKS)
    if response.has_redirect_location:
        return Probe(Outcome.NOT_A2A, f"it redirects to {response.headers['location']}")
    return Probe(Outcome.NOT_A2A, f"{status}: {first_line(error)}")


def _judge_silence(error: Exception) -> Probe:
    """There was no HTTP response: the connection failed, or the binding is gRPC."""
    cause: Any = error.__cause__ or error
    code = cause.code().name if callable(getattr(cause, "code", None)) else None
    if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        return Probe(Outcome.WANTS_CREDENTIALS, code)
    if code in (None, "UNAVAILABLE"):
        return Probe(Outcome.SILENT, code or first_line(cause))
    return Probe(Outcome.NOT_A2A, first_line(error))


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200] or type(error).__name__


def _grpc_channel(url: str) -> Any:
    import grpc

    address = url.rpartition("://")[2].rstrip("/")
    if url.startswith(("https://", "grpcs://")) or address.endswith(":443"):
        return grpc.aio.secure_channel(address, grpc.ssl_channel_credentials())
    return grpc.aio.insecure_channel(address)
