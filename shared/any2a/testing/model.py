"""A model that says what a test tells it to."""

from collections import deque
from collections.abc import Sequence
from threading import Lock, Thread
from typing import Self

from any2a.testing.completions import POLL_SECONDS, CompletionsServer
from any2a.testing.improvise import improvise
from any2a.testing.request import ModelRequest, check
from any2a.testing.script import Fail, Piece, Responder, Response, Script, pieces_of


class ScriptedModel:
    """An OpenAI-compatible chat-completions server on loopback, for the length of a `with` block.

    A script is a list with one step for each request, or one function that answers them all. A
    step is text, a `Think`, `Call`, `Fail` or `Hold`, a list of those to send one after another,
    or a function from the `ModelRequest` to any of these. With no script, the model echoes.

        with ScriptedModel([["Let me look.", Call("check_stock", sku="LAMP")], "Three."]) as model:
            client = OpenAI(base_url=model.url, api_key="test")

    Like a real provider, it answers 400 to a history with unanswered tool calls.
    """

    def __init__(self, script: Script | None = None, *, port: int = 0) -> None:
        self.requests: list[ModelRequest] = []
        """Every request so far, oldest first."""
        self.errors: list[str] = []
        """Why requests were refused, other than by a `Fail`. Frameworks tend to hide this."""
        self._port = port
        self._server: CompletionsServer | None = None
        self._lock = Lock()
        self.play(improvise if script is None else script)

    def play(self, script: Script) -> None:
        """Follow this script from the next request on."""
        if not callable(script) and not isinstance(script, list | tuple):
            raise TypeError(f"A script is a list of steps or a function. Pass [{script!r}].")
        steps = () if callable(script) else script
        for step in steps:
            if not callable(step):
                pieces_of(step)
        with self._lock:
            self._steps: deque[Response | Responder] = deque(steps)
            self._responder = script if callable(script) else _out_of_steps

    @property
    def url(self) -> str:
        """The base URL for an OpenAI client. It ends in `/v1`."""
        if self._server is None:
            raise RuntimeError("The model is not running. Use `with ScriptedModel() as model:`.")
        return f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        self._server = CompletionsServer(self._port, self._respond)
        Thread(target=self._server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._server is not None:
            self._server.stopping.set()
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def _respond(self, request: ModelRequest) -> Sequence[Piece]:
        try:
            with self._lock:
                self.requests.append(request)
                check(request)
                step = self._steps.popleft() if self._steps else self._responder
            return pieces_of(step(request) if callable(step) else step)
        except Exception as error:
            self.errors.append(problem := f"{type(error).__name__}: {error}")
            # Clients retry a 500, which would only bury the cause.
            return [Fail(400, problem)]


def _out_of_steps(request: ModelRequest) -> Response:
    raise LookupError(f"The script has no step left for {request.messages[-1]}.")
