"""Tools know who is calling, and callers stay out of each other's way."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from any2a.adapter import Turn, current_turn
from any2a.auth import Tokens
from any2a.testing.contract.stage import Stage, repeat_results
from any2a.testing.contract.wire import PATIENCE, progress_of
from any2a.testing.script import Call

_CALLERS = {"token-of-alice": "alice", "token-of-bob": "bob"}


def forward_token(turn: Turn | None) -> str | None:
    return turn.token if turn else None


class IdentityTests:
    def test_another_callers_context_id_opens_nothing(self, stage: Stage) -> None:
        stage.model.play(["Noted.", "No idea.", "Tulip."])
        agent = stage.serve(stage.build(), auth=Tokens(_CALLERS))
        alice, bob = map(agent.signed_in, _CALLERS)

        context = alice.send("My word is tulip.")["contextId"]
        bob.send("What was her word?", contextId=context)
        alice.send("What was my word?", contextId=context)

        _, for_bob, for_alice = stage.model.requests
        assert "tulip" not in for_bob.transcript
        assert for_alice.texts("user") == ["My word is tulip.", "What was my word?"]

    @pytest.mark.parametrize("tool", ["sync_whoami", "async_whoami"])
    def test_a_tool_sees_its_own_turn(self, stage: Stage, tool: str) -> None:
        together = Barrier(len(_CALLERS), timeout=PATIENCE)

        def sync_whoami() -> str:
            """Tell who is calling."""
            turn = current_turn()
            assert turn.headers["Authorization"] == f"Bearer {turn.token}"
            assert _CALLERS[turn.token or ""] == turn.caller
            return f"{turn.caller} at {turn.metadata['desk']} in {turn.context_id} {turn.task_id}"

        async def async_whoami() -> str:
            """Tell who is calling."""
            return sync_whoami()

        def call_when_all_are_here(request: object) -> Call:
            together.wait()
            return Call(tool)

        stage.model.play(lambda r: repeat_results(r) if r.results else call_when_all_are_here(r))
        agent = stage.serve(stage.build(tools=[sync_whoami, async_whoami]), auth=Tokens(_CALLERS))

        def check(token: str, desk: int) -> None:
            reply = agent.signed_in(token).ask("Who am I?", metadata={"desk": desk})
            assert (
                f"{_CALLERS[token]} at {desk} in {reply.context_id} {reply.task_id}" in reply.text
            )

        with ThreadPoolExecutor(len(_CALLERS)) as pool:
            list(pool.map(check, _CALLERS, [1, 2]))

    def test_a_tool_reports_its_own_progress(self, stage: Stage) -> None:
        def count() -> str:
            """Count everything."""
            current_turn().progress("Halfway down aisle 3")
            return "counted"

        agent = stage.start([Call("count"), "Done."], tools=[count])

        assert progress_of(agent.stream("Count.")).count("Halfway down aisle 3") == 1

    def test_sync_tools_stall_no_other_caller(self, stage: Stage) -> None:
        # More than the four threads that some frameworks give their tools.
        together = Barrier(6, timeout=PATIENCE)

        def meet() -> str:
            """Wait for everyone else."""
            together.wait()
            return "everyone came"

        agent = stage.start(lambda request: repeat_results(request) or Call("meet"), tools=[meet])

        with ThreadPoolExecutor(together.parties) as pool:
            replies = list(pool.map(agent.ask, ["Meet."] * together.parties))

        assert all("everyone came" in reply.text for reply in replies)
