"""Run as a script, like `traced_chain`. Prints the status and attributes of each turn's span."""

import json
from contextlib import suppress

from any2a import Approval, RemoteAgent, RemoteAgentError, Usage, serve
from tests.server.spans import record_spans

exporter = record_spans()


def clerk(turn):
    if turn.text == "break":
        raise KeyError("shelf")
    turn.add_usage(Usage(11, 7, 1))
    turn.add_usage(Usage(20, 3, 1))
    return Approval("place_order") if turn.text == "order" else "Done."


with serve(clerk) as server:
    for text in ("count", "order", "break"):
        with suppress(RemoteAgentError):
            RemoteAgent(server.url).ask_sync(text)

ours = [span for span in exporter.get_finished_spans() if span.name == "invoke_agent clerk"]
print(json.dumps([{"status": span.status.status_code.name, **span.attributes} for span in ours]))
