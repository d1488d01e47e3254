import asyncio

import pytest
from agents import Agent, RunConfig, RunHooks, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from watchkeep import InvalidInput
from watchkeep.integrations.openai_agents import run_with_memory


@function_tool
def rerun(job: str) -> str:
    """Run a job again."""
    if job == "locked":
        raise RuntimeError("the table is locked")
    return "done"


def run(mem, *steps, **options):
    model = ScriptedModel(steps)
    agent = Agent(name="bot", instructions="Be brief.", model=model, tools=[rerun])
    config = RunConfig(tracing_disabled=True)
    result = asyncio.run(run_with_memory(mem, agent, "Mend the load", about="job:load", run_config=config, **options))
    return result, model


def test_a_run_gets_its_bundle_records_its_tool_calls_and_writes_back(mem):
    class Counting(RunHooks):
        ended = 0

        async def on_tool_end(self, context, agent, tool, result):
            self.ended += 1

    mem.remember("The load locks its table at two", about="job:load")
    calls = [[function_call("rerun", {"job": job}, call_id=job)] for job in ("locked", "load")]
    hooks = Counting()
    result, model = run(mem, *calls, [assistant_message("Reran it")], hooks=hooks)
    chain = mem.ledger.mission(mem.ledger.missions()[0].id)
    assert model.calls[0].system_instructions == f"Be brief.\n\n{chain.bundles[0].text}"
    assert (result.final_output, chain.write_back.summary, chain.mission.outcome) == (
        "Reran it",
        "Reran it",
        "succeeded",
    )
    assert [attempt.result for attempt in mem.episodes.get(chain.mission.id).episode.attempts] == ["failed", "worked"]
    assert hooks.ended == 2
    _, following = run(mem, [assistant_message("Nothing to do")])
    assert "The call failed: rerun" in following.calls[0].system_instructions


def test_an_exception_closes_the_mission_as_failed(mem):
    mem.graph.put("job:load")
    with pytest.raises(TimeoutError):
        run(mem, TimeoutError("the model is down"))
    assert [mission.outcome for mission in mem.ledger.missions()] == ["failed"]


def test_a_tool_that_times_out_has_failed_and_the_task_is_the_users_words(local):
    @function_tool(timeout=0.01)
    async def wait() -> None:
        """Never answer."""
        await asyncio.Event().wait()

    model = ScriptedModel([[function_call("wait", {}, call_id="1")], [assistant_message("Gave up")]])
    agent, config = Agent(name="bot", model=model, tools=[wait]), RunConfig(tracing_disabled=True)
    asked = {"role": "user", "content": [{"type": "input_text", "text": "Mend the load"}]}
    asyncio.run(run_with_memory(local, agent, [asked, {"role": "assistant", "content": "On it"}], run_config=config))
    episode = local.episodes.get(local.ledger.missions()[0].id).episode
    assert ("Mend the load" in episode.summary, [attempt.result for attempt in episode.attempts]) == (True, ["failed"])
    with pytest.raises(InvalidInput, match="task="):
        asyncio.run(run_with_memory(local, agent, [], run_config=config))
