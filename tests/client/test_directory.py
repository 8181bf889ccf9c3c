import asyncio
import threading

import pytest
from a2a.types import AgentCard, AgentSkill

from any2a import Directory, RemoteAgent, RemoteTool
from any2a.client.ranking import rank
from tests.client.rigs import card_for, scripted, stalling, until


def card(name, description="", /, **skill):
    return AgentCard(name=name, description=description, skills=[AgentSkill(**skill)])


CARDS = [
    card("Blog", "Writes about the price of things. Price, price, price!"),
    card("Pricing", id="quote-price", description="Quotes a chair or a box."),
    card("Stock", name="checkStock", tags=["Entrepôt", "GitHub", "status"]),
    card("Digest", "Writes summaries of movies and addresses."),
    card("天气助手", "查询城市的天气预报"),
    card("库存", "查询今天仓库的书"),
]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("price of a chair", ["Pricing", "Blog"]),
        ("PRICES", ["Pricing", "Blog"]),
        ("boxes", ["Pricing"]),
        ("summary", ["Digest"]),
        ("movie", ["Digest"]),
        ("address", ["Digest"]),
        ("statuses", ["Stock"]),
        ("entrepot", ["Stock"]),
        ("ｃｈｅｃｋ", ["Stock"]),
        ("github", ["Stock"]),
        ("北京天气怎么样", ["天气助手"]),
        ("查询仓库", ["库存", "天气助手"]),
        ("书", ["库存"]),
        ("what is the time of a flight", []),
        ("", []),
    ],
)
def test_ranking(query, names):
    assert [CARDS[place].name for place in rank(query, CARDS)] == names


@pytest.mark.parametrize("words", ["ID IDs", "ad ads", "alias aliases", "gas gases", "bus buses"])
def test_a_singular_and_its_plural_find_each_other(words):
    one, many = words.split()
    assert rank(one, [card(many)]) == rank(many, [card(one)]) == [0]


async def test_agents_that_are_down_are_reported_and_the_rest_found(site, saying):
    stalled, up = saying(""), saying("Hello.")
    stalled.app = stalling

    async with Directory([site.url, stalled.url, up.url, f"{up.url}/"], timeout=2) as directory:
        [found] = await directory.find("talk")
        assert (await found.ask("Hi.")).text == "Hello."
        assert set(directory.unreachable) == {site.url, stalled.url}
        assert "Cannot connect" in str(directory.unreachable[site.url])


async def test_an_agent_that_comes_back_is_found(site):
    directory = Directory([site.url])
    assert await directory.find("talk") == []

    site.serve(scripted(card_for(site.url)))

    assert [agent.url for agent in await directory.find("talk")] == [site.url]
    assert directory.unreachable == {} and await directory.find("flights") == []


async def test_cards_are_read_side_by_side(saying):
    sites, all_asked = [saying("") for _ in range(3)], threading.Event()

    def held(app):
        async def answer(*request):
            await until(all_asked.is_set)
            await app(*request)

        return answer

    for site in sites:
        site.app = held(site.app)
    search = asyncio.create_task(Directory([site.url for site in sites]).find("talk"))
    await until(lambda: all(site.seen for site in sites))
    all_asked.set()

    assert len(await search) == 3


@pytest.mark.parametrize(
    ("headers", "conditions"),
    [
        ({}, [None]),
        ({"Cache-Control": "private, max-age=600"}, [None]),
        ({"Cache-Control": "max-age=600", "Age": "600"}, [None, None]),
        ({"Cache-Control": "max-age=0", "ETag": '"1"'}, [None, '"1"']),
        ({"Cache-Control": "no-cache, max-age=600", "ETag": '"1"'}, [None, '"1"']),
        ({"Cache-Control": "no-store", "ETag": '"1"'}, [None, None]),
        ({"Expires": "0"}, [None, None]),
        ({"Expires": "Fri, 01 Jan 2100 00:00:00 GMT"}, [None]),
    ],
)
async def test_cards_are_cached_as_their_headers_say(saying, headers, conditions):
    site = saying("", headers=headers)
    directory = Directory([site.url])

    assert await directory.find("talk") == await directory.find("talk") != []

    assert [request.headers.get("if-none-match") for request in site.seen] == conditions


async def test_an_agent_keeps_its_own_credentials(saying):
    plain, guarded = saying(""), saying("")

    await Directory([plain.url, RemoteAgent(guarded.url, token="s3cret")]).find("talk")

    assert "authorization" not in plain.seen[0].headers
    assert guarded.seen[0].headers["authorization"] == "Bearer s3cret"


def test_one_url_is_not_a_list():
    with pytest.raises(TypeError, match="takes a list"):
        Directory("http://localhost")


async def test_one_tool_reaches_every_agent(shop, saying):
    twin = saying("Twin.", name="Shop", description="Tells the weather. " * 200)
    tool = RemoteTool(Directory([shop.url, twin.url]))

    assert tool.parameters["required"] == ["agent", "message"]
    assert 'shop: "Runs the shop.' in tool.description and "shop_2" in tool.description
    assert len(tool.description) <= 1024

    first = await tool.call("a", agent="shop")
    other = await tool.call("Rain?", agent="weather", links=[first.link])
    paused = await tool.call("order lamp", agent="Shop", links=[first.link, other.link])
    await tool.decide(paused.link, True)
    lost = await tool.call("Hi.", agent="flights")

    assert other.text == "Twin." and "contextId" not in twin.messages[0]
    assert shop.orders == ["lamp"] and len({turn.context_id for turn in shop.turns}) == 1
    assert "No agent fits 'flights'" in lost.text and "shop_2" in lost.text


async def test_an_agent_that_starts_later_cannot_take_a_name(site, saying):
    tool = RemoteTool(Directory([site.url, saying("First.").url]))
    site.serve(scripted(card_for(site.url, description="Knows flights.")))

    await tool.call("Hi.", agent="nothing like it")

    assert (await tool.call("Hi.", agent="other")).text == "First."
