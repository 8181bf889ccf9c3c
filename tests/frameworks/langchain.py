"""LangChain executors, built from an `AgentSpec`."""

from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.agents import AgentFinish
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool

from any2a import Question
from any2a_langchain import remote_tool, requires_approval
from tests.frameworks.langgraph import chat_model, mcp_tools

GAPS = {
    "confirming_tools": "A tool cannot pause in its own body.",
    "sub_agent_approvals": "An executor that a tool's function runs cannot be stopped and resumed.",
}
PAUSES_NATIVELY = False
REMEMBERS_NATIVELY = False


def ask_user(question: str) -> Question:
    """Ask the user a question."""
    return Question(question)


def chat_prompt(instructions="Be brief.", *more):
    return ChatPromptTemplate(
        [
            SystemMessage(instructions),
            ("placeholder", "{chat_history}"),
            ("human", "{input}"),
            *more,
        ]
    )


def as_tool(executor):
    async def delegate(request: str) -> str:
        """Hand a request on."""
        return AIMessage((await executor.ainvoke({"input": request}))["output"]).text

    return tool(executor.name)(delegate)


def guarding(guard):
    def check(planned):
        if not isinstance(planned, AgentFinish):
            return planned
        return AgentFinish({"output": guard(AIMessage(planned.return_values["output"]).text)}, "")

    return check


def build(spec, model=chat_model):
    llm, metadata = model(spec.model_url), {"description": spec.description}
    if spec.output_type:
        chain = chat_prompt(spec.instructions) | llm.with_structured_output(spec.output_type)
        return chain.with_config(run_name=spec.name, metadata=metadata)
    functions = [*spec.tools, *map(requires_approval, spec.gated_tools), *[ask_user] * spec.asks]
    tools = [
        *map(tool, functions),
        *map(remote_tool, spec.remotes),
        *(as_tool(build(each, model)) for each in spec.sub_agents),
        *(mcp_tools(spec.mcp_command) if spec.mcp_command else ()),
    ]
    prompt = chat_prompt(spec.instructions, ("placeholder", "{agent_scratchpad}"))
    agent = create_tool_calling_agent(llm, tools, prompt)
    if spec.guard:
        agent |= guarding(spec.guard)
    return AgentExecutor(agent=agent, tools=tools, name=spec.name, metadata=metadata)


async def run_natively(agent, texts, decide=None):
    history = []
    for text in texts:
        output = await agent.ainvoke({"input": text, "chat_history": history})
        history += [HumanMessage(text), AIMessage(output["output"])]
    return [message.text for message in history[1::2]]


SMALLEST_AGENT = """
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
chain = ChatPromptTemplate(["{input}"]) | ChatOpenAI(model="scripted")
agent = chain.with_config(run_name="stock")
"""
