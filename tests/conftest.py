from itertools import chain

from tests.matrix import grid


def pytest_terminal_summary(terminalreporter):
    if cells := grid.outcomes(chain.from_iterable(terminalreporter.stats.values())):
        terminalreporter.section("every framework calls every framework")
        for line in grid.draw(cells):
            terminalreporter.line(line)
