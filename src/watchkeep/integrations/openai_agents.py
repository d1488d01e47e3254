"""One wrapper around a run of the OpenAI Agents SDK."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents import Agent, RunConfig, RunHooks, Runner, RunResult, RunState, TResponseInputItem
from agents.run import CallModelData, ModelInputData

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import listed
from watchkeep.core.text import clip
from watchkeep.memory import Memory

# The SDK turns a tool's exception or timeout into a result that starts so.
_TOOL_FAILED = re.compile(r"An error occurred while running the tool|Tool '[^']*' timed out after ")
_CHARACTERS = 2_000


async def run_with_memory(
    memory: Memory,
    agent: Agent[Any],
    input: str | list[TResponseInputItem] | RunState[Any],
    *,
    task: str | None = None,
    about: str | Sequence[str] = (),
    domains: Sequence[str] | None = None,
    budget: int = 1500,
    **run_options: Any,
) -> RunResult:
    """`Runner.run` as a mission: the model gets a bundle, tool calls become attempts, and the result is written back.

    `task` defaults to the user's last message. `memory` must be an operator's handle, as it dispatches.
    """
    task = clip(task or _last_request(input), _CHARACTERS)
    anchors = [*listed(about), *await _known_tools(memory, agent)]
    async with memory.aio.mission(agent.name, task, about=anchors, domains=domains, budget=budget) as mission:
        bot = await memory.aio.acting_as(agent.name, role="agent")
        hooks = _recording(bot, mission.bundle.mission, run_options.pop("hooks", None))
        config = _injecting(mission.text, run_options.pop("run_config", None) or RunConfig())
        result = await Runner.run(agent, input, hooks=hooks, run_config=config, **run_options)
        summary = clip(str(result.final_output or "").strip(), _CHARACTERS) or "Finished with no output."
        await mission.write_back(summary, outcome="unknown" if result.interruptions else "succeeded")
    return result


def _last_request(input: object) -> str:
    """A message's content is text, or a list of parts such as text and images."""
    messages = input if isinstance(input, list) else [{"role": "user", "content": input}]
    content = next((item["content"] for item in reversed(messages) if item.get("role") == "user"), None)
    if isinstance(content, list):
        content = " ".join(part["text"] for part in content if part.get("type") == "input_text")
    if not (isinstance(content, str) and content.strip()):
        raise InvalidInput("the input has no text from the user, so say what the run is for with task=")
    return content


async def _known_tools(memory: Memory, agent: Agent[Any]) -> list[str]:
    """Those that memory has something on, so that their failures and quirks reach the bundle."""
    known = {entity.id for entity in await memory.aio.graph.entities("tool")}
    return [name for tool in agent.tools if (name := f"tool:{tool.name}") in known]


def _injecting(text: str, config: RunConfig) -> RunConfig:
    async def inject(call: CallModelData[Any]) -> ModelInputData:
        own = config.call_model_input_filter(call) if config.call_model_input_filter else call.model_data
        data = await own if inspect.isawaitable(own) else own
        return ModelInputData(data.input, "\n\n".join(filter(None, [data.instructions, text])))

    return replace(config, call_model_input_filter=inject)


def _recording(bot: Any, mission: str, own: RunHooks[Any] | None) -> RunHooks[Any]:
    """The caller's hooks, and one more at the end of each tool call."""
    own = own or RunHooks()

    async def on_tool_end(context: Any, agent: Agent[Any], tool: Any, result: object) -> None:
        failed = _TOOL_FAILED.match(str(result))
        action = clip(f"{tool.name} {getattr(context, 'tool_arguments', '')}", _CHARACTERS)
        await bot.episodes.attempt(mission, action, "failed" if failed else "worked")
        if failed:
            await bot.extract(f"The call failed: {action}", tool=tool.name)
        await own.on_tool_end(context, agent, tool, result)

    hooks: RunHooks[Any] = RunHooks()
    vars(hooks).update(
        {name: getattr(own, name) for name in dir(own) if name.startswith("on_")}, on_tool_end=on_tool_end
    )
    return hooks
