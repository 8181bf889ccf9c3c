"""Serves one app, with the uvicorn settings that all of them get: `PORT MODULE:FUNCTION JSON`."""

import json
import pkgutil
import sys

import uvicorn

port, app, options = sys.argv[1:]
uvicorn.run(
    pkgutil.resolve_name(f"benchmarks.servers.{app}")(**json.loads(options)),
    host="127.0.0.1",
    port=int(port),
    log_level="warning",
    # A connection must outlast the other servers' turns.
    timeout_keep_alive=600,
)
