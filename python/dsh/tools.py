"""Turns functions into tools: their schemas come from their type hints."""

import asyncio
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json


@dataclass(frozen=True)
class Tool:
    """A function with what its signature cannot say. A bare function is a tool with the defaults."""

    function: Callable[..., Any]
    name: str | None = None
    description: str | None = None
    #: It changes nothing. It may then run beside other calls, and again after a crash.
    read_only: bool = False


class Bound:
    """A tool that is ready to be listed and called."""

    def __init__(self, given: Tool | Callable[..., Any]) -> None:
        tool = given if isinstance(given, Tool) else Tool(given)
        self.name: str = tool.name or str(getattr(tool.function, "__name__", ""))
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,50}", self.name):
            raise ValueError(
                f"{tool.function!r} needs a name of up to 50 letters, digits, '_' and '-'; "
                "give it one with Tool(function, name=...)"
            )
        kinds = {it.kind for it in inspect.signature(tool.function).parameters.values()}
        if kinds & {inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL}:
            raise ValueError(
                f"a model names its arguments, so {self.name} can take none by position"
            )
        # pydantic takes a function as the type of a call to it.
        signature: Any = tool.function
        self._adapter: TypeAdapter[Any] = TypeAdapter(signature)
        self.listing = {
            "name": self.name,
            "description": tool.description or inspect.getdoc(tool.function) or "",
            "inputSchema": self._adapter.json_schema(),
            "annotations": {"readOnlyHint": tool.read_only},
        }

    def call(self, arguments: object) -> tuple[str, bool]:
        """Gives the text for the model, and whether it is that of an error."""
        try:
            value = self._adapter.validate_python(arguments)
            if inspect.iscoroutine(value):
                value = asyncio.run(value)
            text = (
                value if isinstance(value, str) else to_json(value, serialize_unknown=True).decode()
            )
        except Exception as error:  # noqa: BLE001 - the model gets any failure, and may try again.
            return f"{type(error).__name__}: {error}", True
        return text, False
