"""One chain through every framework, and what each does as a caller outside the grid."""

import pytest

from any2a import State
from any2a.testing import Call, Hold
from any2a.testing.contract.approvals import LAMPS, approvals_in
from any2a.testing.contract.stage import repeat_results
from any2a.testing.contract.usage import cost_of
from any2a.testing.contract.wire import PATIENCE, authors_of_progress
from tests.frameworks import FRAMEWORKS
from tests.matrix.plan import ALWAYS_IN_FULL, has
from tests.matrix.scripts import count_stock, order, pass_on

CALLERS = [name for name in FRAMEWORKS if has(name, "remote_tool")]
PAUSING = [name for name in CALLERS if has(name, "approvals")]


class TestOneChainThroughEveryFramework:
    @pytest.mark.parametrize(("decision", "orders"), [("yes", [("LAMP", 2)]), ("no", [])])
    def test_a_decision_reaches_the_far_end(self, town, decision, orders):
        chain = town.chain(*PAUSING)
        chain.play(desk=pass_on, clerk=[LAMPS, "As decided."])

        waiting = chain.desk.ask("Order lamps")
        assert list(approvals_in(waiting)) == ["LAMP"] and not chain.shop.orders
        done = chain.desk.ask(decision, after=waiting)

        assert "As decided." in done.text and chain.shop.orders == orders
        assert len(chain.desk_model.requests) == 2 * (len(PAUSING) - 1)

    def test_cancel_reaches_the_far_end(self, town):
        chain, hold = town.chain(*CALLERS), Hold()
        chain.play(desk=pass_on, clerk=[hold])
        task = chain.desk.begin("Take your time")
        assert hold.reached.wait(PATIENCE)

        chain.desk.cancel(task["id"])

        assert hold.closed.wait(PATIENCE)

    def test_a_sign_in_climbs_from_the_far_end(self, town):
        chain = town.chain(*CALLERS)
        chain.play(desk=pass_on, clerk=[Call("balance"), Call("balance"), repeat_results])

        waiting = chain.desk.ask("My balance")
        chain.shop.sign_in()

        assert waiting.state == State.AUTH_REQUIRED and "Sign in at the kiosk." in waiting.text
        assert "120 euros" in chain.desk.ask("Done", after=waiting).text

    def test_a_token_goes_down_and_progress_comes_up(self, town):
        chain, hold = town.chain(*CALLERS), Hold()
        chain.play(desk=pass_on, clerk=[count_stock, [hold, "Counted."]])
        below = [*(f"{name}_desk" for name in CALLERS[1:-1]), "clerk"]

        notes = {}
        for event in chain.desk.signed_in("token-of-ada").stream("LAMP"):
            notes |= authors_of_progress([event])
            if any("check_stock" in note for note in notes):
                hold.release()

        assert [agents for note, agents in notes.items() if "check_stock" in note] == [below]
        assert chain.shop.tokens == {"LAMP": "token-of-ada"}

    def test_usage_is_summed_over_the_chain(self, town):
        counting = [name for name in CALLERS if has(name, "usage")]
        chain = town.chain(*counting)
        chain.play(desk=pass_on, clerk=count_stock)

        assert chain.desk.ask("LAMP").usage == cost_of(2 * len(counting))


def partner_of(caller):
    others = [name for name in ALWAYS_IN_FULL if name != caller]
    return others[CALLERS.index(caller) % len(others)]


class TestEachCaller:
    @pytest.fixture
    def clerk_url(self, town, caller):
        return town.clerk(partner_of(caller)).url

    @pytest.fixture
    def shop(self, town, caller):
        return town.shop(partner_of(caller))

    @pytest.mark.parametrize("caller", CALLERS)
    def test_its_own_runner_gets_answers_and_memory(self, town, caller, clerk_url):
        town.desk_model.play(pass_on)
        town.clerk_model.play(lambda request: " + ".join(request.texts("user")))

        [_, again], [stranger] = town.site(caller).run_desk_natively(
            town.desk_model.url, clerk_url, [["I am Ada", "Who am I"], ["Who is this"]]
        )

        assert "Who am I" in again
        assert ("I am Ada + " in again) == FRAMEWORKS[caller].remembers_natively
        assert "Who is this" in stranger and "Ada" not in stranger

    @pytest.mark.parametrize("caller", CALLERS)
    @pytest.mark.parametrize("decide", [True, False])
    def test_its_own_runner_pauses_for_an_approval(self, town, caller, clerk_url, shop, decide):
        town.desk_model.play(pass_on)
        town.clerk_model.play(order)
        approved = decide and FRAMEWORKS[caller].pauses_natively

        [[answer]] = town.site(caller).run_desk_natively(
            town.desk_model.url, clerk_url, [["LAMP"]], decide
        )

        assert shop.orders == ([("LAMP", 2)] if approved else [])
        assert answer and ("Ordered 2 of LAMP" in answer) == approved

    @pytest.mark.parametrize("caller", PAUSING)
    def test_an_approval_climbs_through_a_directory(self, town, served, caller, clerk_url, shop):
        def weather(text: str) -> str:
            """Tells the forecast."""
            return "Rain."

        urls = [served(weather).url, clerk_url]
        desk = town.caller(town.site(caller).serve_desk(town.desk_model.url, urls))
        town.clerk_model.play(order)
        town.desk_model.play(
            [
                Call("ask_agent", agent="order from the supplier", message="LAMP"),
                Call("ask_agent", agent="weather", message="Tomorrow?"),
                lambda request: " | ".join(request.texts("tool")),
            ]
        )

        waiting = desk.ask("Order lamps, then check the weather")
        assert list(approvals_in(waiting)) == ["LAMP"] and not shop.orders
        done = desk.ask("yes", after=waiting)

        assert "Ordered 2 of LAMP" in done.text and "Rain." in done.text
        assert shop.orders == [("LAMP", 2)]
