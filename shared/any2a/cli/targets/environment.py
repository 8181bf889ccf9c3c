"""A project's `.env`."""

import os
from collections.abc import Mapping
from pathlib import Path

from dotenv import load_dotenv

from any2a.cli.exits import BadInput
from any2a.cli.terminal import note

Settings = Path | Mapping[str, str]


def nearest_env_file(folder: Path) -> Path | None:
    """In `folder` or above it, or else in the current one."""
    files = (each / ".env" for each in (folder, *folder.parents, Path.cwd()))
    # A virtual environment is often called .env too.
    return next((file for file in files if os.path.exists(file) and not file.is_dir()), None)


def set_environment(sources: Mapping[str, Settings]) -> None:
    """Add the variables that are not set yet, from each source by its label, and say so."""
    added: dict[str, tuple[str, str]] = {}
    for label, settings in sources.items():
        if isinstance(settings, Path) and not settings.exists():
            note(f"Warning: the project names {label}, which does not exist.", fg="yellow")
            continue
        values = _new_values(label, settings)
        for name, value in values.items():
            first, earlier = added.setdefault(name, (label, value))
            if earlier != value:
                raise BadInput(
                    f"{first} and {label} give {name} different values, and one process has one "
                    "environment. Set it yourself, or serve each agent by itself."
                )
        note(f"Read {label}, which set {len(values)} variable{'s' * (len(values) != 1)}.")
    os.environ.update({name: value for name, (_, value) in added.items()})


def _new_values(label: str, settings: Settings) -> dict[str, str]:
    if not isinstance(settings, Path):
        return {name: str(value) for name, value in settings.items() if name not in os.environ}
    before = set(os.environ)
    try:
        # Only loading, not dotenv_values, lets the environment win inside a ${REFERENCE} too.
        with settings.open(encoding="utf-8-sig") as stream:
            load_dotenv(stream=stream, override=False)
    except OSError as error:
        raise BadInput(f"Cannot read {label} ({error.strerror}).") from error
    except UnicodeEncodeError as error:
        raise BadInput(f"This locale cannot hold the text of {label}. Set PYTHONUTF8=1.") from error
    except ValueError as error:
        raise BadInput(f"{label} is not UTF-8 text. Save it as UTF-8.") from error
    return {name: os.environ.pop(name) for name in set(os.environ) - before}
