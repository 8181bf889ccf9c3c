"""A model that says what a test tells it to."""

from collections import deque
from collections.abc import Sequence
from threading import Lock
from typing import Self

from any2a.testing.apis.base import Api
from any2a.testing.improvise import improvise
from any2a.testing.request import ModelRequest
from any2a.testing.script import Fail, Piece, Responder, Response, Script, Stop, pieces_of
from any2a.testing.server import ModelServer


class ScriptedModel:
    """A model provider on loopback, for the length of a `with` block.

    It speaks chat completions, OpenAI Responses, Anthropic Messages and Gemini, all at `url`.

    A script is a list with one step for each request, or one function that answers them all. A
    step is text, a `Think`, `Call`, `Fail`, `Stop` or `Hold`, a list of those to send one after
    another, or a function from the `ModelRequest` to any of these. With no script, it echoes.

        with ScriptedModel([["Let me look.", Call("check_stock", sku="LAMP")], "Three."]) as model:
            client = OpenAI(base_url=model.url, api_key="test")

    It answers 400 to what the provider would refuse, such as a tool call with no result.
    """

    def __init__(self, script: Script | None = None, *, port: int = 0) -> None:
        self.requests: list[ModelRequest] = []
        """Every request so far, oldest first."""
        self.errors: list[str] = []
        """Why requests were refused, other than by a `Fail`. Frameworks tend to hide this."""
        self._port = port
        self._server: ModelServer | None = None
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
            if self._server is not None:
                self._server.account.refused.clear()

    @property
    def url(self) -> str:
        """The base URL for any provider's client. It ends in `/v1`."""
        if self._server is None:
            raise RuntimeError("The model is not running. Use `with ScriptedModel() as model:`.")
        return f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        self._server = ModelServer(self._port, self._respond)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._server is not None:
            self._server.stop()
            self._server = None

    def _respond(self, api: Api) -> Sequence[Piece]:
        try:
            with self._lock:
                self.requests.append(request := api.request)
                if not request.messages:
                    raise ValueError("The request has no messages.")
                api.check()
                if api.refuses_again():
                    self.errors.append("The request still holds a turn that the model refused.")
                    return [Stop("refusal")]
                step = self._steps.popleft() if self._steps else self._responder
            return pieces_of(step(request) if callable(step) else step)
        except Exception as error:
            self.errors.append(problem := f"{type(error).__name__}: {error}")
            # Clients retry a 500, which would only bury the cause.
            return [Fail(400, problem)]


def _out_of_steps(request: ModelRequest) -> Response:
    raise LookupError(f"The script has no step left for {request.messages[-1]}.")
