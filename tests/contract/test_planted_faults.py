"""Faults that an adapter once had while it passed the contract. Each now fails a test."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from any2a.adapter import NO_RESULT, Paused, Question
from any2a.testing import AdapterContract
from any2a.testing.contract.stage import Stage
from tests.contract.toy import Chat, ToyAdapter, invoke


class SharesItsSubAgent(ToyAdapter):
    def __init__(self, spec):
        super().__init__(spec)
        self._sub_agent = Chat()

    def load_sub_agent(self, state):
        return self._sub_agent


class AsksAboutItsSubAgentsApproval(ToyAdapter):
    async def take_turn(self, turn, emit):
        end = await super().take_turn(turn, emit)
        if isinstance(end, Paused):
            return Paused([Question(f"Run {each.tool}?", id=each.id) for each in end.requests])
        return end


class TakesAnyAnswerForYes(ToyAdapter):
    async def call_confirming(self, function, gate, call):
        async def ask():
            return Question("Go ahead?")

        answer = await gate.call(call, ask)
        return await invoke(function, call.arguments) if answer is not NO_RESULT else answer


class SendsOnlyTheMessage(ToyAdapter):
    async def call_remote(self, tool, gate, call):
        only_message = replace(call, arguments={"message": call.arguments["message"]})
        return await gate.call_remote(only_message, tool)


class ShowsArgumentsBeforeConversion(ToyAdapter):
    async def call_gated(self, function, gate, call):
        return await gate.call(call, partial(invoke, function, call.arguments), approval=True)


class KeepsItsTurns(ToyAdapter):
    def __init__(self, spec):
        super().__init__(spec)
        self._turns = []

    async def take_turn(self, turn, emit):
        self._turns.append(turn)
        return await super().take_turn(turn, emit)


# Each with the test that must notice, and what that test then says.
FAULTS = {
    SharesItsSubAgent: ("test_a_sub_agent_shows_no_conversation_to_another", "'Ada' not in"),
    AsksAboutItsSubAgentsApproval: (
        "test_a_sub_agents_approval_arrives_as_an_approval",
        "An approval arrived as a question",
    ),
    TakesAnyAnswerForYes: ("test_a_tools_own_pause_goes_ahead_only_on_yes", r"\('LAMP', 2\)"),
    SendsOnlyTheMessage: ("test_the_model_picks_an_agent_from_a_directory", "Delivered today"),
    ShowsArgumentsBeforeConversion: ("test_an_approval_shows_the_arguments_that_run", "'off'"),
    KeepsItsTurns: ("test_no_turn_is_kept_after_its_end", "Only the first turn and the latest"),
}


def run(test, adapter):
    with ExitStack() as cleanup:
        stage = Stage(adapter, cleanup, gaps={}, tool_errors="fail")
        getattr(AdapterContract, test)(None, stage)
    assert not stage.model.errors


@pytest.mark.parametrize("faulty", FAULTS)
def test_the_fault_alone_fails_its_test(faulty):
    test, complaint = FAULTS[faulty]

    run(test, ToyAdapter)
    with pytest.raises(AssertionError, match=complaint):
        run(test, faulty)
