import os
from itertools import chain

from tests.matrix import grid


def pytest_configure():
    # A developer's own settings would lock the test servers, or send the examples to a paid model.
    for name in ("A2A_TOKEN", "A2A_CLIENT_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        os.environ.pop(name, None)


def pytest_terminal_summary(terminalreporter):
    if cells := grid.outcomes(chain.from_iterable(terminalreporter.stats.values())):
        terminalreporter.section("every framework calls every framework")
        for line in grid.draw(cells):
            terminalreporter.line(line)
