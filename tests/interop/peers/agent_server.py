"""The graphs that LangGraph's Agent Server is given. It runs as a program of its own."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.interop.peers import check_stock, place_order

ENVIRONMENT = "peers_1_0"

shop = create_agent(
    ChatOpenAI(model="m", base_url=os.environ["MODEL_URL"], api_key="x"),
    [check_stock, place_order],
    middleware=[HumanInTheLoopMiddleware({"place_order": True})],
)


def paint(state):
    return {"messages": [("ai", f"Painted {interrupt('Which colour?')}.")]}


painter = StateGraph(MessagesState).add_node(paint).add_edge(START, "paint").compile()
