"""What the tests of `Proxy` make in another environment."""

from importlib.metadata import version


class Inventory:
    def version(self, package):
        return version(package)

    def close(self):
        pass
