"""Questions, and the controls that a schema gets."""

import json
from datetime import date
from enum import StrEnum
from typing import Literal

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel, Field

from tests.playground.clerk import heard
from tests.playground.page import answer, button, say

pytestmark = pytest.mark.needs("chromium")


class Address(BaseModel):
    street: str
    floor: int | None = None


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


class Delivery(BaseModel):
    size: Size
    day: date
    weight: float = Field(description="In kilograms")
    fragile: bool
    address: Address
    note: str | None
    extras: list[Literal["wrap", "card"]] = []
    names: list[str] = []
    boxes: int = 2
    billing: Address | None = None


def ask(page, schema):
    button(page, "JSON").click()
    page.get_by_label("JSON data").fill(json.dumps(schema))
    say(page, "ask by schema")
    expect(button(page, "Answer")).to_be_enabled()


def test_a_question_can_be_answered_as_a_message(page):
    say(page, "ask")
    expect(answer(page)).to_contain_text("Which shelf?")
    say(page, "top")
    expect(answer(page)).to_have_text('Got {"shelf": "top"}')


def test_an_answer_is_sent_as_it_stands_and_an_error_names_its_question(page):
    say(page, "two questions")
    count = page.get_by_role("spinbutton", name="How many?")
    shelf = page.get_by_role("textbox", name="Which shelf?")
    count.fill("3")
    count.press("Enter")
    expect(shelf).to_be_focused()
    count.fill("8")
    shelf.fill("top")
    shelf.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("“How many?” does not fit its schema: 8 is")

    count.fill("")
    shelf.press("Enter")
    expect(count).to_be_focused()
    count.fill("7")
    shelf.press("Enter")
    expect(answer(page)).to_have_text('Got {"count": 7, "shelf": "top"}')


def test_a_pydantic_model_gets_a_control_for_each_field(page):
    ask(page, Delivery.model_json_schema())
    page.get_by_label("Size").select_option("large")
    page.get_by_label("Day").fill("2030-01-31")
    page.get_by_label("Weight").fill(".5")
    page.get_by_label("Fragile").select_option("No")
    page.get_by_label("Street").first.fill("12")
    page.get_by_label("card", exact=True).check()
    page.get_by_label("Names").fill("a\n\nb\n")
    expect(answer(page)).to_contain_text("In kilograms")
    button(page, "Answer").click()

    expect(answer(page)).to_contain_text("Got")
    assert heard[-1]["it"] == {
        "size": "large",
        "day": "2030-01-31",
        "weight": 0.5,
        "fragile": False,
        "address": {"street": "12"},
        "note": None,
        "extras": ["card"],
        "names": ["a", "b"],
        "boxes": 2,
    }


@pytest.mark.parametrize(
    ("schema", "typed", "got"),
    [
        ({"type": "integer"}, "12345678901234567891", 12345678901234567891),
        ({"type": "array", "items": {"type": "integer"}}, "[1, 2]", [1, 2]),
        ({"properties": {"next": {"$ref": "#"}}}, "{}", {"next": {"next": {"next": {}}}}),
        ({"anyOf": 5, "enum": "x", "$ref": 3, "required": 1}, "anything", "anything"),
    ],
    ids=["huge number", "no fitting control", "endless", "broken"],
)
def test_an_unusual_schema_can_still_be_answered(page, schema, typed, got):
    ask(page, schema)
    answer(page).locator("input, textarea").fill(typed)
    button(page, "Answer").click()
    expect(answer(page)).to_contain_text("Got")
    assert heard[-1] == {"it": got}
