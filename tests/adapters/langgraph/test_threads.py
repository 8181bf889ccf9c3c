import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from langchain_core.messages import AIMessage

from any2a import (
    to_a2a,
)
from any2a.testing import Hold
from tests.adapters.langgraph.helpers import VERSION, line_of, message, say
from tests.support import eventually


async def test_sync_nodes_stall_nobody_on_a_loop_that_is_not_ours():
    together = threading.Barrier(40, timeout=60)

    def meet(state):
        together.wait()
        return {"messages": [AIMessage("Met.")]}

    await asyncio.to_thread(int)  # The loop makes its own small pool at first use.
    app = to_a2a(line_of(meet))
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http,
    ):
        bodies = [{"message": message(n)} for n in range(40)]
        sent = (http.post("/message:send", json=body, headers=VERSION) for body in bodies)
        assert all("Met." in response.text for response in await asyncio.gather(*sent))
        assert (await asyncio.to_thread(threading.current_thread)).name.startswith("asyncio")


@pytest.mark.parametrize("prefix", ["", "host"])
async def test_a_thread_pool_that_the_host_chose_stays(prefix):
    pool = ThreadPoolExecutor(1, thread_name_prefix=prefix)
    asyncio.get_running_loop().set_default_executor(pool)
    app = to_a2a(line_of(lambda state: say(threading.current_thread().name)(state)))
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http,
    ):
        response = await http.post("/message:send", json={"message": message(1)}, headers=VERSION)
    assert pool.submit(threading.current_thread).result().name in response.text


async def test_cancel_stops_a_model_in_a_sync_node(served, model, llm):
    hold, ended, outcome = Hold(), threading.Event(), []

    def write(state):
        try:
            outcome.append(llm.invoke(state["messages"]))
        finally:
            ended.set()

    model.play([["Once ", hold, "upon ", Hold(), "a time."]])
    async with httpx.AsyncClient(base_url=served(line_of(write)).url, headers=VERSION) as http:
        request = {"message": message(1), "configuration": {"returnImmediately": True}}
        task_id = (await http.post("/message:send", json=request)).json()["task"]["id"]
        assert await asyncio.to_thread(hold.reached.wait, 60)
        (await http.post(f"/tasks/{task_id}:cancel", json={})).raise_for_status()

        async def is_idle():
            return (await http.get("/ping")).json()["status"] == "Healthy"

        await eventually(is_idle)  # A cancel is answered before its turn has stopped.
    hold.release()
    assert await asyncio.to_thread(ended.wait, 60)
    assert outcome == []
