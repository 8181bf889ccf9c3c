"""How long a new interpreter takes to be of use."""

import subprocess
import sys
import time
from functools import partial

from benchmarks.process import ENVIRONMENT
from benchmarks.results import Figure, Finding, Ratio, Target
from benchmarks.rounds import alternate
from benchmarks.sizes import Sizes
from benchmarks.stores import Stores

_COMMANDS = [
    ["-m", "any2a", "--help"],
    ["-c", "import any2a"],
    ["-c", "import a2a.server.request_handlers, a2a.server.routes"],
]


async def startup(sizes: Sizes, stores: Stores) -> list[Finding]:
    async def run(arguments: list[str]) -> float:
        began = time.perf_counter()
        command = [sys.executable, *arguments]
        subprocess.run(command, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
        return (time.perf_counter() - began) * 1000

    sides = [partial(run, arguments) for arguments in _COMMANDS]
    await alternate(1, *sides)  # Compiles the bytecode.
    helped, imported, sdk = await alternate(sizes.rounds, *sides)
    theirs = Figure("importing a2a-sdk's server", sdk, "ms")
    return [
        Ratio(title, Figure("any2a", rounds, "ms"), theirs, Target("below", 1), "peers")
        for title, rounds in {
            "Time for any2a --help": helped,
            "Time to import any2a": imported,
        }.items()
    ]
