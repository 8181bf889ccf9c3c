"""One suite for every adapter, with a file for each topic."""

import pkgutil

import pytest

# pytest explains a failed assert only in test modules, and in those that are named to it.
pytest.register_assert_rewrite(
    *(f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
)
