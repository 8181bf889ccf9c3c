import subprocess
import sys
from collections import defaultdict
from operator import itemgetter
from types import SimpleNamespace

import pytest
from langchain_classic.chains import (
    ConversationalRetrievalChain,
    ConversationChain,
    LLMChain,
    create_history_aware_retriever,
    create_retrieval_chain,
)
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_classic.memory import ConversationBufferMemory, ConversationSummaryMemory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import HumanMessage, SystemMessage, get_buffer_string, trim_messages
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser, StrOutputParser
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    MessagesPlaceholder,
    PromptTemplate,
)
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel

from any2a import Factory, File, Question, RemoteAgentError, State, Turn, to_a2a
from any2a.testing import Call, Stop
from any2a_langchain import LangChainAdapter
from tests.adapters.langgraph.helpers import PNG, spelled, streamed
from tests.frameworks.langchain import ask_user, chat_prompt

retriever = RunnableLambda(lambda query: [Document(f"A private page on {query}")])


def rag_prompt(key):
    return ChatPromptTemplate([("system", "{context}"), ("human", f"{{{key}}}")])


def test_parts_of_a_chain_are_not_agents(llm):
    parts = [llm, llm.bind(stop=["."]), llm.with_retry(), chat_prompt(), StrOutputParser()]
    parts += [tool(ask_user), ToolNode([]), llm.with_fallbacks([llm]), "text"]
    assert not any(map(LangChainAdapter.serves, parts))
    assert all(map(LangChainAdapter.serves, [retriever, (chat_prompt() | llm).with_retry()]))
    with pytest.raises(TypeError, match=r"prompt \| model"):
        to_a2a(llm)


def test_it_imports_neither_langgraph_nor_the_classic_package():
    check = "import sys, any2a_langchain; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"langgraph", "langchain", "langchain_classic"} & set(modules)


@pytest.mark.parametrize(
    "head",
    [
        {"context": retriever, "question": RunnablePassthrough()},
        {"context": itemgetter("question") | retriever, "question": itemgetter("question")},
        RunnablePassthrough.assign(context=itemgetter("question") | retriever),
        lambda text: {"context": retriever.invoke(text), "question": text},
    ],
    ids=["passthrough", "itemgetter", "assign", "lambda"],
)
async def test_the_text_finds_its_way_into_a_chain(start, model, llm, head):
    model.play(spelled("They buzz."))
    remote = start(head | rag_prompt("question") | llm | StrOutputParser())
    assert await streamed(remote, "bees") == ("They buzz.", "They buzz.")
    assert model.requests[-1].prompt == "bees" and "page on bees" in model.requests[-1].transcript


async def test_a_retrieval_chain_shows_neither_its_query_nor_its_documents(start, model, llm):
    finder = create_history_aware_retriever(llm, retriever, chat_prompt("Rewrite."))
    writer = create_stuff_documents_chain(llm, rag_prompt("input"))
    remote = start(create_retrieval_chain(finder, writer))
    model.play(spelled("They buzz.", "why bees buzz", "Wings."))

    events = [event async for event in remote.stream("Why?", after=await remote.ask("Bees?"))]

    assert "".join(event.text for event in events[:-1]) == events[-1].text == "Wings."
    assert len(events) > 2 and events[-1].data is None
    assert model.requests[1].texts("user") == ["Bees?", "Why?"]


async def test_a_step_after_the_model_sees_the_text_before_the_caller(start, model, llm):
    model.play(spelled("It is 7391."))
    chain = chat_prompt() | llm | (lambda said: said.text.replace("7391", "secret"))
    assert await streamed(start(chain)) == ("", "It is secret.")


async def test_a_prompt_with_several_variables_takes_an_object(start, model, llm):
    remote = start(PromptTemplate.from_template("Put {text} into {language}") | llm)
    with pytest.raises(RemoteAgentError, match="lacks language") as refusal:
        await remote.ask("bees")
    assert refusal.value.state == State.REJECTED
    model.play(["Abeilles."] * 2)
    await remote.ask("bees", data={"language": "French"})
    await remote.ask('{"text": "bees", "language": "French"}')
    assert [request.prompt for request in model.requests] == ["Put bees into French"] * 2


@pytest.mark.parametrize("head", [None, ChatPromptTemplate([MessagesPlaceholder("messages")])])
async def test_a_chain_that_takes_messages_gets_the_history_and_images(start, model, llm, head):
    remote = start((head | llm if head else llm) | StrOutputParser())
    model.play(["A cat.", "Grey."])
    await remote.ask("Colour?", after=await remote.ask("What?", files=[File("a.png", PNG)]))
    assert model.requests[-1].texts("user") == ["What?", "Colour?"]
    assert "data:image/png" in str(model.requests[-1].body)


async def test_a_chain_with_no_place_for_messages_remembers_nothing(start, model, llm):
    remote = start(PromptTemplate.from_template("Joke about {topic}") | llm)
    model.play(["Ha."] * 2)
    await remote.ask("owls", after=await remote.ask("bees"))
    assert "bees" not in model.requests[-1].transcript
    with pytest.raises(RemoteAgentError, match="image/png"):
        await remote.ask("What?", files=[File("a.png", PNG)])


async def test_a_parsers_output_is_data_and_a_broken_one_fails(start, model, llm):
    class Stock(BaseModel):
        answer: int

    model.play(['{"answer": 3, "sure": true}', ['{"answer": 3', Stop("length")], '{"answer": "x"}'])
    remote = start(chat_prompt() | llm | JsonOutputParser())
    assert (await remote.ask("Lamps?")).data == {"answer": 3, "sure": True}
    for each in [remote, start(chat_prompt() | llm | PydanticOutputParser(pydantic_object=Stock))]:
        with pytest.raises(RemoteAgentError):
            await streamed(each)


async def test_the_owners_message_history_is_kept_by_conversation(start, model, llm):
    histories = defaultdict(InMemoryChatMessageHistory)
    keys = {"input_messages_key": "input", "history_messages_key": "chat_history"}
    remote = start(
        RunnableWithMessageHistory(chat_prompt() | llm, lambda id: histories[id], **keys)
    )
    model.play(lambda request: "+".join(request.texts("user")))
    ada, ben = await remote.ask("Ada"), await remote.ask("Ben")
    assert (ben.text, await streamed(remote, "Cy")) == ("Ben", ("", "Cy"))
    assert (await remote.ask("again", after=ada)).text == "Ada+again"
    assert sorted(len(each.messages) for each in histories.values()) == [2, 2, 4]


async def test_a_classic_chains_memory_is_not_shared(start, model, llm):
    chain = ConversationChain(llm=llm)
    remote = start(chain)
    model.play(lambda request: "Hello.")
    ada = await remote.ask("I am Ada.")
    assert (await remote.ask("I am Ben.")).text == "Hello."
    await remote.ask("Who am I?", after=ada)
    assert "Ada" not in model.requests[1].prompt and not chain.memory.chat_memory.messages
    assert "Human: I am Ada.\nAI: Hello.\nHuman: Who am I?" in model.requests[2].prompt


def test_memory_that_cannot_be_kept_apart_needs_a_factory(llm, served):
    inner = ConversationChain(llm=llm, memory=ConversationBufferMemory())
    summarized = ConversationChain(llm=llm, memory=ConversationSummaryMemory(llm=llm))
    for chain in [
        summarized,
        inner | itemgetter("response"),
        RunnableLambda(lambda x: inner.run(x)),
    ]:
        with pytest.raises(ValueError, match="Factory"):
            to_a2a(chain)
    served(Factory(lambda: ConversationChain(llm=llm, memory=ConversationSummaryMemory(llm=llm))))


def test_one_history_that_a_function_gives_to_everyone_is_refused(llm):
    history, memory = InMemoryChatMessageHistory(), ConversationBufferMemory()
    keys = {"input_messages_key": "input", "history_messages_key": "chat_history"}

    class Bot:
        def history_for(self, id):
            return self.past

    bot = Bot()
    bot.past = history
    for chain in [
        RunnableWithMessageHistory(chat_prompt() | llm, lambda id: history, **keys),
        RunnableWithMessageHistory(chat_prompt() | llm, lambda id: bot.past, **keys),
        RunnableWithMessageHistory(chat_prompt() | llm, bot.history_for, **keys),
        RunnablePassthrough.assign(past=memory.load_memory_variables) | chat_prompt() | llm,
    ]:
        with pytest.raises(ValueError, match="All callers would share"):
            to_a2a(chain)


past = InMemoryChatMessageHistory()


async def test_an_attribute_is_not_taken_for_a_global_history_of_its_name(start, model, llm):
    sessions = defaultdict(lambda: SimpleNamespace(past=InMemoryChatMessageHistory()))
    remote = start(RunnableWithMessageHistory(llm, lambda id: sessions[id].past))
    await remote.ask("owls", after=await remote.ask("bees"))
    assert model.requests[-1].texts("user") == ["bees", "owls"]
    with pytest.raises(ValueError, match="All callers would share"):
        to_a2a(RunnableWithMessageHistory(llm, lambda id: past))


@pytest.mark.parametrize("key", ["output_message", "text"])
async def test_the_answer_is_what_a_message_history_keeps(start, model, llm, key):
    prompt = ChatPromptTemplate([("placeholder", "{past}"), "{text}"])
    chain = RunnableWithMessageHistory(
        RunnablePassthrough.assign(**{key: prompt | llm}),
        lambda id: InMemoryChatMessageHistory(),
        input_messages_key="text",
        history_messages_key="past",
        output_messages_key=key,
    )
    model.play(spelled("They buzz."))
    assert await streamed(start(chain)) == ("They buzz.", "They buzz.")


async def test_a_memory_gives_its_instructions_to_everyone_but_not_its_talk(start, model, llm):
    memory = ConversationBufferMemory()
    memory.chat_memory.add_messages([SystemMessage("Rhyme."), HumanMessage("I am Ada.")])
    await start(ConversationChain(llm=llm, memory=memory)).ask("Hello.")
    assert "Rhyme." in model.requests[0].prompt and "Ada" not in model.requests[0].prompt


def asking(llm, template):
    return PromptTemplate.from_template(template) | llm | StrOutputParser()


async def test_the_caller_is_not_asked_for_what_a_chain_fills_itself(start, model, llm):
    shots = FewShotChatMessagePromptTemplate(
        example_prompt=ChatPromptTemplate([("human", "{animal}"), ("ai", "{sound}")]),
        examples=[{"animal": "cows", "sound": "Moo."}],
    )
    for chain in [
        RunnablePassthrough.assign() | ChatPromptTemplate([shots, ("human", "{topic}")]) | llm,
        asking(llm, "{topic}") | (lambda said: {"draft": said}) | asking(llm, "{draft}"),
        RunnablePassthrough.assign(query=asking(llm, "{question}")) | asking(llm, "{query}"),
    ]:
        model.play(lambda request: request.prompt)
        assert (await start(chain).ask("bees")).text == "bees"


async def test_the_history_does_not_take_the_place_of_examples(start, model, llm):
    slots = [MessagesPlaceholder("examples"), MessagesPlaceholder("past"), "{input}"]
    remote = start(ChatPromptTemplate(slots).partial(examples=[HumanMessage("cows")]) | llm)
    await remote.ask("owls", after=await remote.ask("bees"))
    assert model.requests[-1].texts("user") == ["cows", "bees", "owls"]


class Pairs(BaseModel):
    input: str
    chat_history: list[tuple[str, str]]


def wording(llm, word):
    step = RunnablePassthrough.assign(chat_history=lambda given: word(given["chat_history"]))
    return step | asking(llm, "{chat_history}\n{input}")


def from_pairs(pairs):
    return "\n".join(f"Human: {said}\nAI: {answer}" for said, answer in pairs)


@pytest.mark.parametrize(
    "make",
    [
        lambda llm: wording(llm, get_buffer_string),
        lambda llm: wording(llm, from_pairs).with_types(input_type=Pairs),
        lambda llm: ConversationalRetrievalChain.from_llm(
            llm, InMemoryVectorStore(DeterministicFakeEmbedding(size=2)).as_retriever()
        ),
        lambda llm: trim_messages(max_tokens=9, token_counter=len) | llm,
        lambda llm: LangChainAdapter(
            (lambda given: given) | chat_prompt() | llm, to_input=lambda turn: {"input": turn.text}
        ),
    ],
    ids=["messages", "pairs", "classic", "trimmed", "to_input"],
)
async def test_a_chain_that_works_on_its_history_gets_it(start, model, llm, make):
    remote = start(make(llm))
    model.play(lambda request: "They buzz.")
    await remote.ask("Why?", after=await remote.ask("Bees?"))
    assert all(model.requests[1].transcript.count(x) == 1 for x in ["Bees?", "They buzz.", "Why?"])


@pytest.mark.parametrize("word", [lambda past: past, lambda past: past[-2:]], ids=["all", "last"])
async def test_a_history_that_a_step_passes_on_reads_as_talk(start, model, llm, word):
    remote = start(wording(llm, word))
    model.play(lambda request: "They buzz.")
    await remote.ask("Why?", after=await remote.ask("Bees?"))
    assert model.requests[1].prompt == "Human: Bees?\nAI: They buzz.\nWhy?"


async def test_a_draft_beside_the_answer_is_not_streamed(start, model, llm):
    model.play(spelled("It is 7391.", "It is secret."))
    drafted = RunnablePassthrough.assign(response=asking(llm, "{text}"))
    remote = start(drafted.assign(answer=asking(llm, "Redact {response}")))
    assert await streamed(remote) == ("It is secret.", "It is secret.")


async def test_text_is_the_answer_only_if_it_is_not_a_prompts_input(start, model, llm):
    model.play(lambda request: "Short.")
    summed = RunnableParallel(text=RunnablePassthrough()).assign(summary=asking(llm, "{text}"))
    assert (await start(summed).ask("Long.")).data == {"text": "Long.", "summary": "Short."}
    remote = start(LLMChain(llm=llm, prompt=PromptTemplate.from_template("Shorten {text}")))
    assert [(await remote.ask(text)).text for text in ["Long.", "Short."]] == ["Short."] * 2


async def test_the_tool_calls_that_a_chain_ends_with_are_its_data(start, model, llm):
    model.play([Call("ask_user", question="Which?")])
    reply = await start(chat_prompt() | llm.bind_tools([ask_user])).ask("Lamps.")
    assert reply.data == [{"name": "ask_user", "args": {"question": "Which?"}}]


async def test_options_map_the_input_and_the_answer(start):
    def add(given: dict, config):
        return given["a"] + config["configurable"]["b"]

    with pytest.raises(ValueError, match="to_input="):
        to_a2a(RunnableLambda(add))
    remote = start(
        LangChainAdapter(
            RunnableLambda(add),
            to_input=lambda turn: {"a": int(turn.text)},
            to_answer=lambda total: Question("More?") if total < 5 else {"total": total},
            config=lambda turn: {"configurable": {"b": 1}},
        )
    )
    waiting = await remote.ask("1")
    assert waiting.state == State.INPUT_REQUIRED
    assert (await remote.ask("7", after=waiting)).data == {"total": 8}


async def test_a_chain_that_changes_its_messages_changes_no_other_conversation():
    def mark(given):
        first = given["chat_history"][:1]
        seen = "".join(message.text for message in first)
        if given["input"] == "mark":
            first[0].content = "marked"
        return seen or "ok"

    adapter = LangChainAdapter(RunnablePassthrough.assign(output=mark, unused=chat_prompt()))

    async def last_answer(texts):
        state = None
        for text in texts:
            turn = Turn(prompt=text, streamed=False)
            if state:
                turn.save(state)
            *_, answer = [event async for event in adapter.run(turn)]
            state = turn.load(bytes)
        return answer.text

    await last_answer([*["same"] * 25, "mark"])
    assert await last_answer(["same"] * 26) == "same"
