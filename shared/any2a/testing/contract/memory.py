"""Each conversation has its own turns, and only those."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from any2a.testing.contract.stage import Stage
from any2a.testing.contract.wire import PATIENCE
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Hold, Script


class MemoryTests:
    def test_a_follow_up_has_each_earlier_turn_once(self, stage: Stage) -> None:
        script: Script = [Call("check_stock", sku="LAMP"), "Plenty.", "Blue.", "You are welcome."]
        agent = stage.start(script, tools=[stage.shop.check_stock])

        first = agent.ask("Any lamps?")
        second = agent.ask("What colour?", after=first)
        third = agent.ask("Thanks.", after=second)

        assert third.text == "You are welcome."
        assert stage.seen.texts("user") == ["Any lamps?", "What colour?", "Thanks."]
        assert [text for text in stage.seen.texts("assistant") if text] == ["Plenty.", "Blue."]
        assert stage.seen.transcript.count("41 of LAMP") == 1
        assert stage.shop.checked == ["LAMP"]

    def test_a_new_conversation_starts_empty(self, stage: Stage) -> None:
        agent = stage.start(["Hello, Ada.", "No idea."])

        agent.ask("I am Ada.")
        agent.ask("Who am I?")

        assert "Ada" not in stage.seen.transcript

    def test_conversations_at_the_same_moment_stay_apart(self, stage: Stage) -> None:
        names = ["Ada", "Ben", "Cleo"]
        together = Barrier(len(names), timeout=PATIENCE)

        def recite(request: ModelRequest) -> str:
            together.wait()
            return " ".join(request.texts("user"))

        agent = stage.start(recite)

        def talk(name: str) -> str:
            return agent.ask("Who am I?", after=agent.ask(f"I am {name}.")).text

        with ThreadPoolExecutor(len(names)) as pool:
            assert list(pool.map(talk, names)) == [f"I am {name}. Who am I?" for name in names]

    def test_a_message_sent_early_waits_for_the_turn_before_it(self, stage: Stage) -> None:
        hold = Hold()
        agent = stage.start([[hold, "Hello, Ada."], "Ada."])
        first = agent.begin("I am Ada.")
        assert hold.reached.wait(PATIENCE)

        second = agent.begin("Who am I?", contextId=first["contextId"])
        hold.release()
        agent.wait_for(second["id"], "completed")

        assert stage.seen.texts("user") == ["I am Ada.", "Who am I?"]
        assert stage.seen.texts("assistant") == ["Hello, Ada."]
