"""A LangGraph store and tools. Both act as an agent: what they write is observed, and what they read is recorded."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import takewhile
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from watchkeep.core import limits
from watchkeep.core.text import clip
from watchkeep.memory import Memory, as_agent
from watchkeep.recall import items
from watchkeep.tools.api import call_by


class WatchkeepStore(BaseStore):
    """A delete is a retraction and an overwrite a replacement, so history stays."""

    supports_ttl = True

    def __init__(self, memory: Memory, *, name: str | None = None, ttl: TTLConfig | None = None) -> None:
        """`name` is the agent's in the ledger, if not the handle's own."""
        self._items = as_agent(memory, "langgraph", name).items
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch see none of its writes."""
        wanted = list(ops)
        for op in wanted:
            validate_op_namespace(op)
        results = [self._read(op) for op in wanted]
        for op in wanted:
            if isinstance(op, PutOp):
                ttl = None if op.ttl is None else timedelta(minutes=op.ttl)
                self._items.put(op.namespace, op.key, op.value, text=_searchable(op), ttl=ttl)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            found = self._refreshed(op, filter(None, [self._items.get(op.namespace, op.key).item]))
            return Item(**_fields(found[0])) if found else None
        if isinstance(op, SearchOp):
            matches = self._items.search(
                op.namespace_prefix, query=op.query or None, filter=op.filter, limit=op.limit, offset=op.offset
            )
            return [SearchItem(**_fields(item), score=item.score) for item in self._refreshed(op, matches.items)]
        if isinstance(op, ListNamespacesOp):
            every = [tuple(place.namespace) for place in self._items.namespaces(_fixed_prefix(op))]
            fitting = {path[: op.max_depth] for path in every if all(_fits(path, c) for c in op.match_conditions or ())}
            return sorted(fitting)[op.offset : op.offset + op.limit]
        return None

    def _refreshed(self, op: GetOp | SearchOp, found: Iterable[items.Item]) -> list[items.Item]:
        read = list(found)
        if op.refresh_ttl and (expiring := [item.id for item in read if item.expires]):
            self._items.refresh(expiring)
        return read


def memory_tools(memory: Memory, *, name: str | None = None) -> list[BaseTool]:
    """watchkeep's tools, for `ToolNode` or any LangChain agent."""
    tools = as_agent(memory, "langgraph", name).tools

    def call(tool: str, /, **arguments: Any) -> str:
        result = call_by("langgraph", tools, tool, arguments)
        if result.error:
            raise ToolException(result.text)
        return result.text

    def make(schema: dict[str, Any]) -> BaseTool:
        return StructuredTool(
            name=schema["name"],
            description=schema["description"],
            args_schema=schema["parameters"],
            func=lambda **arguments: call(schema["name"], **arguments),
            handle_tool_error=True,
        )

    return [make(schema) for schema in tools.schemas()]


def _fields(item: items.Item) -> dict[str, Any]:
    return item.model_dump(include={"key", "value", "created_at", "updated_at"}) | {"namespace": tuple(item.namespace)}


def _searchable(op: PutOp) -> str | None:
    if op.value is None or op.index in (False, []):
        return None
    texts = [text for path in op.index for text in get_text_at_path(op.value, path)] if op.index else _leaves(op.value)
    return clip("\n".join(texts).strip(), limits.TEXT_BYTES // 4) or None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None:
        yield str(value)


def _fixed_prefix(op: ListNamespacesOp) -> list[str]:
    """What every match starts with, so that the rest of the store is neither read nor recorded as told."""
    prefixes = [condition.path for condition in op.match_conditions or () if condition.match_type == "prefix"]
    return list(takewhile(lambda label: label != "*", prefixes[0])) if prefixes else []


def _fits(namespace: Sequence[str], condition: MatchCondition) -> bool:
    size = len(condition.path)
    part = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return len(namespace) >= size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True)
    )
