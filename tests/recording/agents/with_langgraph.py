from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from shop import RULES, look_up, refund

MODEL = "gpt-4o-mini"

agent = create_agent(f"openai:{MODEL}", [look_up, refund], system_prompt=RULES)
with_memory = create_agent(
    f"openai:{MODEL}", [look_up], system_prompt=RULES, checkpointer=InMemorySaver()
)
