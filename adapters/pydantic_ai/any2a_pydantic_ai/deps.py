"""The agent's dependencies, and the fields of them that last for a conversation."""

from collections.abc import Collection, Mapping
from copy import copy
from inspect import formatannotation
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from any2a.adapter import encode_state
from any2a_pydantic_ai.guards import choices


def needs_deps(deps_type: Any) -> bool:
    return not any(choice in (object, Any, None, NoneType) for choice in choices(deps_type))


class KeptDeps:
    """Carries the fields that `keep_deps` names from one turn's deps to the next's, as JSON."""

    def __init__(self, deps_type: Any, fields: Collection[str] | Mapping[str, Any]) -> None:
        if isinstance(fields, str) or not isinstance(fields, Collection):
            raise TypeError('keep_deps= takes the names of fields, as in keep_deps=["results"].')
        if not isinstance(fields, Mapping):
            fields = {name: _declared_type(deps_type, name) for name in fields}
        self._codecs = {name: _codec(name, field_type) for name, field_type in fields.items()}

    def restore(self, deps: Any, kept: Mapping[str, Any]) -> Any:
        """A copy of `deps` with the kept values. No two conversations share one, even at first."""
        if not self._codecs:
            return deps
        deps = copy(deps)
        for name, codec in self._codecs.items():
            stored = kept[name] if name in kept else self._dump(deps, name)
            value = codec.validate_json(encode_state(stored))
            if isinstance(deps, dict):
                deps[name] = value
            else:
                object.__setattr__(deps, name, value)  # It may be frozen.
        return deps

    def dump(self, deps: Any) -> dict[str, Any]:
        return {name: self._dump(deps, name) for name in self._codecs}

    def _dump(self, deps: Any, name: str) -> Any:
        value = deps[name] if isinstance(deps, dict) else getattr(deps, name)
        # A value of another type would be stored, and then fail each later turn as it is read.
        return self._codecs[name].dump_python(
            value, mode="json", round_trip=True, by_alias=True, warnings="error"
        )


def _declared_type(deps_type: Any, name: str) -> Any:
    for choice in choices(deps_type):
        cls = get_origin(choice) or choice
        hints = get_type_hints(cls, include_extras=True) if isinstance(cls, type) else {}
        hint = hints.get(name)
        if isinstance(hint, TypeVar):  # As in `StateDeps[Basket]`.
            hint = dict(zip(cls.__parameters__, get_args(choice), strict=False)).get(hint)
        if hint is not None:
            return hint
    raise ValueError(
        f"{formatannotation(deps_type)} declares no type for a field {name!r}. Check the name, or "
        f"give its type: keep_deps={{{name!r}: ...}}."
    )


def _codec(name: str, field_type: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(field_type)
    except PydanticUserError as error:
        raise TypeError(
            f"The field {name!r} cannot be kept, as Pydantic cannot write "
            f"{formatannotation(field_type)} as JSON. Give a type that it can: "
            f"keep_deps={{{name!r}: Annotated[..., PlainValidator(...), PlainSerializer(...)]}}."
        ) from error
