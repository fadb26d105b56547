"""The base of every table of settings, and readable messages for wrong ones."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from .errors import InputError

NAMED_TABLES = ("sampler",)  # for these, a name alone stands for the table that holds only that name


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """A message that suggests the nearest valid name and lists them all."""
    names = list(valid)
    nearest = get_close_matches(name, names, n=1)
    hint = f" (did you mean '{nearest[0]}'?)" if nearest else ""
    return f"unknown {kind} '{name}'{hint}; choose from {', '.join(names)}"


class Settings(BaseModel):
    """A table of settings is immutable, finite, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            for key in table:
                if key not in cls.model_fields:
                    raise ValueError(unknown_name("key", str(key), cls.model_fields))
            return _spelt_out(table)
        return table

    @classmethod
    def parse(cls, table: Any, source: str, context: dict[str, Any] | None = None) -> Self:
        """Validates `table`, naming `source` and the first wrong key on failure."""
        with explained(source):
            return cls.model_validate(table, context=context)

    def changed(self, /, **tables: Any) -> Self:
        """These settings with `tables` laid over them, checked again."""
        return self.parse(merged(self.model_dump(exclude_unset=True), tables), "")


@contextmanager
def explained(source: str) -> Iterator[None]:
    """Turns pydantic's errors into a sentence about the first of them."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        *tables, last = (str(part) for part in problem["loc"] or [""])
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            cause, last = f"needs '{last}'", ""
        elif problem["type"] == "union_tag_not_found":
            cause = f"needs {problem['ctx']['discriminator']}"
        elif problem["type"] == "union_tag_invalid":
            names = problem["ctx"]["expected_tags"].replace("'", "").split(", ")
            cause = unknown_name(problem["ctx"]["discriminator"].strip("'"), problem["ctx"]["tag"], names)
        elif not isinstance(problem["input"], dict | list):
            cause += f" (got {problem['input']!r})"
        key = ".".join(filter(None, [*tables, last]))
        raise InputError(": ".join(filter(None, [source, key, cause]))) from None


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lays `changes` over `base`, table by table. A change of None changes nothing."""
    result = _spelt_out(base)
    for key, value in _spelt_out(changes).items():
        if isinstance(value, Mapping) and isinstance(result.get(key, {}), Mapping):
            result[key] = merged(result.get(key, {}), value)
        elif value is not None:
            result[key] = value
    return result


def _spelt_out(table: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: {"name": value} if key in NAMED_TABLES and isinstance(value, str) else value
        for key, value in table.items()
    }


def nested(keys: Iterable[str], value: Any) -> Any:
    """The tables that hold `value` under the dotted name `keys`."""
    for key in reversed(list(keys)):
        value = {key: value}
    return value
