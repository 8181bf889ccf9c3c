"""The skills and the address on a card."""

from a2a.types import AgentSkill

from tests.server.hosting.rigs import Stock, addresses
from tests.support import Wire


async def test_the_card_has_a_skill_for_the_agent_and_each_visible_tool(served):
    card = await Wire(served(Stock(), hide_tools=["write_off"], version="2.1")).card()
    assert card["version"] == "2.1"
    assert [(skill["id"], skill["name"], skill["description"]) for skill in card["skills"]] == [
        ("stock-desk", "stock desk", "Knows the stock."),
        ("stock-desk-check", "check", "Count an item.\n\nIn stock only."),
        ("stock-desk-order", "order", "The order tool."),
    ]


async def test_skills_can_be_written_by_hand(served):
    def edit(card):
        del card.skills[:]
        card.skills.append(AgentSkill(id="s", name="Stock", description="Counts.", tags=["s"]))

    card = await Wire(served(Stock(), card=edit)).card()
    assert [skill["id"] for skill in card["skills"]] == ["s"]


def test_a_misspelt_hidden_tool_is_reported(served, caplog):
    served(Stock(), hide_tools=["write_of"])
    assert "hide_tools names ['write_of']" in caplog.text


async def test_the_card_names_the_address_that_the_caller_used(served):
    server = served(Stock())
    for url in (server.url, server.url.replace("127.0.0.1", "localhost")):
        assert addresses(await Wire(url).card()) == {url}


async def test_behind_a_proxy_the_card_has_the_public_scheme_host_and_path(replica, tmp_path):
    server = await replica(f"sqlite:///{tmp_path}/a.db", "--root-path", "/stock")
    proxied = Wire(server, headers={"Host": "agents.example.com", "X-Forwarded-Proto": "https"})
    assert addresses(await proxied.card()) == {"https://agents.example.com/stock"}


async def test_url_fixes_the_address(served):
    card = await Wire(served(Stock(), url="https://agents.example.com/stock/")).card()
    assert addresses(card) == {"https://agents.example.com/stock"}
