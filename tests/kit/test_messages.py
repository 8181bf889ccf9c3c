import pytest

from any2a import Turn
from any2a.adapter import NO_RESULT, ChatHistory, ToolGate


def test_a_lone_surrogate_is_stored_and_leaves_the_rest_as_it_was():
    history = ChatHistory()
    history.say("user", 'Käse\n"€"')
    before = history.encode()

    history.say("assistant", "Half \ud83d")

    assert ChatHistory.load(history.encode()).messages[-1]["content"] == "Half ?"
    assert history.encode().startswith(before[: before.index(b"]")])


@pytest.mark.parametrize("value", ["NaN", "-Infinity", "1e-7", "9" * 30, r'"\ud83d"'])
async def test_an_approved_call_is_known_again_whatever_its_arguments(value):
    async def pay():
        return "paid"

    history = ChatHistory()
    history.add_calls(None, [("a", "pay", f'{{"sum": {value}}}')])
    gate = ToolGate(Turn(), print, history)
    assert await gate.call(*history.open_calls(), pay, approval=True) is NO_RESULT

    history = ChatHistory.load(history.encode())
    answers = {request.id: True for request in gate.outcome().requests}
    gate = ToolGate(Turn(resumes=True, answers=answers), print, history)

    assert await gate.call(*history.open_calls(), pay, approval=True) == "paid"
