"""What a subclass declares decides its tests, and it cannot excuse itself without a reason."""

import pytest

from any2a.testing import AdapterContract
from any2a.testing.contract.editions import FIRST_EDITION
from tests import providers


def suite(**attributes):
    return type("Suite", (AdapterContract,), {"edition": 2} | attributes)


def names_in(suite):
    return {name for name in dir(suite) if name.startswith("test_") and getattr(suite, name)}


def test_a_gap_takes_out_its_own_tests_and_no_others():
    narrow = suite(gaps={"mcp": "It has no MCP client."})
    whole_again = type("Wider", (narrow,), {"gaps": {}})

    assert names_in(AdapterContract) - names_in(narrow) == {
        "test_mcp_tools_are_shown_and_work_and_end_with_the_server"
    }
    assert names_in(whole_again) == names_in(AdapterContract)


def test_a_subclass_that_names_no_edition_gets_the_first_and_keeps_its_own_tests():
    newer = "test_a_cut_off_with_no_text_fails"

    def own(self):
        pass

    released = type("Suite", (AdapterContract,), {newer: own})

    assert names_in(released) == FIRST_EDITION | {newer}
    assert getattr(released, newer) is own


def test_an_edition_must_exist():
    with pytest.raises(ValueError, match="from 1 to 2"):
        suite(edition=3)


def test_the_tests_for_further_providers_exist():
    assert names_in(AdapterContract) >= providers.TESTS
    assert {topic.__name__ for topic in AdapterContract.__bases__} >= providers.TOPICS


def test_a_gap_needs_a_known_name_and_a_reason():
    with pytest.raises(ValueError, match="Choose from: approvals"):
        suite(gaps={"memory": "Too hard."})
    with pytest.raises(ValueError, match="must say why"):
        suite(gaps={"mcp": " "})


def test_a_test_cannot_be_replaced():
    with pytest.raises(TypeError, match="Declare what the framework cannot do"):
        suite(test_the_answer_arrives_once=lambda self: None)
