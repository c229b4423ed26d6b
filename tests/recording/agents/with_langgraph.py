from typing import TypedDict

import openai
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from shop import RULES, look_up, refund

MODEL = "gpt-4o-mini"

agent = create_agent(f"openai:{MODEL}", [look_up, refund], system_prompt=RULES)
with_memory = create_agent(
    f"openai:{MODEL}", [look_up], system_prompt=RULES, checkpointer=InMemorySaver()
)


class Answer(TypedDict):
    structured_response: str


class State(Answer):
    messages: list


def ask(state):
    reply = openai.OpenAI().chat.completions.create(model=MODEL, messages=state["messages"])
    message = reply.choices[0].message
    return {"messages": [message], "structured_response": message.content}


plain = StateGraph(State).add_node(ask).add_edge(START, "ask")
narrow = StateGraph(State, output_schema=Answer).add_node(ask).add_edge(START, "ask")
