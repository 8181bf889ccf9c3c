"""The page that a browser gets at an agent's address: an ordinary A2A client, in static files."""

from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}

_HEADERS = {
    # Trusted Types make the browser refuse any attempt to treat a string as HTML.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def playground_routes() -> list[Route]:
    """`GET /` and the files that it loads. They hold no secret, so they need no auth."""
    names = sorted(file.name for file in files(__name__).joinpath("static").iterdir())
    return [
        _static_route("/" if name == "index.html" else f"/playground/{name}", name)
        for name in names
        if name.rpartition(".")[2] in _MEDIA_TYPES
    ]


def _static_route(path: str, name: str) -> Route:
    content = files(__name__).joinpath("static").joinpath(name).read_bytes()
    media_type = _MEDIA_TYPES[name.rpartition(".")[2]]

    async def send_file(request: Request) -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS)

    return Route(path, send_file, methods=["GET"], include_in_schema=False)
