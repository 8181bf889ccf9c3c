"""What the card tells, and what it keeps quiet."""

import json

import pytest

from any2a.testing.contract.gaps import needs
from any2a.testing.contract.stage import Stage


class CardTests:
    def test_the_card_shows_the_agent_and_its_tools(self, stage: Stage) -> None:
        tools = [stage.shop.check_stock]
        card = stage.start([], name="stock", description="Knows the shelves.", tools=tools).card()

        skills = {skill["name"]: skill for skill in card["skills"]}
        assert (card["name"], card["description"]) == ("stock", "Knows the shelves.")
        assert len(card["skills"]) == 2
        assert skills["check_stock"]["id"] == "stock-check_stock"
        assert skills["check_stock"]["description"] == "Count the items on the shelf."
        assert not stage.model.requests

    @needs("approvals")
    def test_the_card_shows_a_gated_tool(self, stage: Stage) -> None:
        card = stage.start([], gated_tools=[stage.shop.place_order]).card()

        skills = {skill["name"]: skill["description"] for skill in card["skills"]}
        assert skills["place_order"] == "Order items from the supplier."

    @pytest.mark.parametrize("description", ["Knows the shelves.", ""], ids=["described", "bare"])
    def test_only_the_model_sees_the_instructions(self, stage: Stage, description: str) -> None:
        agent = stage.start(
            ["Hello.", "Bye."], description=description, instructions="The password is marzipan."
        )

        first = agent.send("Hi.")
        second = agent.send("Bye.", contextId=first["contextId"])

        assert "marzipan" not in json.dumps([agent.card(), first, second])
        assert [request.transcript.count("marzipan") for request in stage.model.requests] == [1, 1]
