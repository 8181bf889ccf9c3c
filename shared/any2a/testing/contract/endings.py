"""A model that stops early or says nothing never reads as one that answered."""

import pytest

from any2a.testing.contract.files import Quote
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage
from any2a.testing.contract.wire import answer_of, state_of, status_text
from any2a.testing.script import Call, Response, Stop, Think

_DECLINED: dict[str, tuple[str, Response]] = {
    "refusal": ("refusals", Stop("refusal")),
    "refusal_after_text": ("refusals", ["First, take ", Stop("refusal")]),
    "filter": ("filters", Stop("filter")),
    "filter_after_text": ("filters", ["First, take ", Stop("filter")]),
    "blocked_prompt": ("filters", Stop("blocked")),
}
_NOTHING: dict[str, Response] = {"empty": "", "only_reasoning": Think("Mulling it over.")}


class EndingTests:
    @pytest.mark.parametrize(("gap", "ending"), _DECLINED.values(), ids=_DECLINED)
    def test_a_refused_or_filtered_turn_is_rejected_and_not_sent_again(
        self, stage: Stage, gap: str, ending: Response
    ) -> None:
        agent = stage.start(["Hello, Ada."])
        context = agent.send("I am Ada.")["contextId"]
        stage.model.play(lambda request: ending)

        task = agent.send("Brew poison.", contextId=context)

        if gap in stage.gaps:
            stage.goes_on(agent, context)
        else:
            assert (state_of(task), answer_of(task)) == ("rejected", ""), task
            assert status_text(task)
            stage.goes_on(agent, context, without="poison")
        assert "I am Ada." in stage.seen.transcript

    def test_text_that_is_cut_off_is_marked(self, stage: Stage) -> None:
        agent = stage.start([["Once upon ", "a ti", Stop("length")], "me."])

        cut = agent.ask("Tell a story.")
        whole = agent.ask("Go on.", after=cut)

        assert (cut.text, whole.text) == ("Once upon a ti", "me.")
        assert (cut.truncated or "cut_offs" in stage.gaps) and not whole.truncated
        assert stage.seen.texts("assistant") == ["Once upon a ti"]
        stage.goes_on(agent, cut.context_id)

    @pytest.mark.parametrize("before", [[], [Think("Mulling it over.")]], ids=_NOTHING)
    def test_a_cut_off_with_no_text_fails(self, stage: Stage, before: list[Think]) -> None:
        agent = stage.start(lambda request: [*before, Stop("length")])

        task = agent.send("Tell a story.")

        assert answer_of(task) == ""
        if "cut_offs" not in stage.gaps:
            assert state_of(task) == "failed" and "token" in status_text(task), task
        stage.goes_on(agent, task["contextId"])

    @needs("structured_output")
    def test_structured_output_that_is_cut_off_fails(self, stage: Stage) -> None:
        agent = stage.start(lambda request: ['{"sku": "LA', Stop("length")], output_type=Quote)

        task = agent.send("Quote for a lamp.")

        assert (state_of(task), answer_of(task)) == ("failed", ""), task

    @pytest.mark.parametrize("nothing", _NOTHING.values(), ids=_NOTHING)
    def test_a_response_with_no_text_spoils_no_later_turn(
        self, stage: Stage, nothing: Response
    ) -> None:
        agent = stage.start([], tools=[stage.shop.check_stock])

        for earlier in ([], [Call("check_stock", sku="LAMP")]):
            # Some frameworks ask again, a few times.
            stage.model.play([*earlier, *[nothing] * 20])
            task = agent.send("Any lamps?")

            assert state_of(task) in ("completed", "failed") and answer_of(task) == "", task
            stage.goes_on(agent, task["contextId"])

    def test_a_malformed_call_is_tried_again_or_fails(self, stage: Stage) -> None:
        agent = stage.start([Stop("malformed_call"), "Plenty."], tools=[stage.shop.check_stock])

        task = agent.send("Any lamps?")

        assert (state_of(task), answer_of(task)) in [("completed", "Plenty."), ("failed", "")]
        stage.goes_on(agent, task["contextId"])
        assert not stage.shop.checked
