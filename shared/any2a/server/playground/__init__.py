"""The page that a browser gets at an agent's address: an ordinary A2A client, in static files."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from any2a.server.playground.markdown import MarkdownExchange

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def playground_routes(gate: Callable[..., ASGIApp]) -> list[Route]:
    """`GET /` and its files hold no secret, so are public. Parsing is work, and passes `gate`."""
    folder = files(__name__) / "static"
    page = (folder / "index.html").read_text("utf-8")
    headers = {
        "Content-Security-Policy": _policy(page),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",
    }

    def route(path: str, content: str, media_type: str) -> Route:
        async def playground(request: Request) -> Response:
            return Response(content, media_type=media_type, headers=headers)

        return Route(path, playground, methods=["GET"], include_in_schema=False)

    return [
        route("/", page, "text/html"),
        Route(
            "/playground/markdown",
            gate(lambda request: MarkdownExchange()),
            methods=["POST"],
            include_in_schema=False,
        ),
        *(
            route(f"/playground/{file.name}", file.read_text("utf-8"), media_type)
            for file in folder.iterdir()
            if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
        ),
    ]


def _policy(page: str) -> str:
    inline_script = page.partition("<script>")[2].partition("</script>")[0]
    digest = b64encode(sha256(inline_script.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'self' 'sha256-{digest}'; style-src 'self'; "
        "connect-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
        # Trusted Types make the browser refuse any attempt to treat a string as HTML.
        "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
