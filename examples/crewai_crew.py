"""A crew whose agent asks for too much, is told the limit, and asks for less. Needs the crewai extra.

The model is scripted, so no key is needed: any LLM can take its place.
"""

import json

from crewai import Agent, BaseLLM, Crew, Task

from amla_runner import create_sandbox_tool

refunds = []


def refund(amount: int) -> str:
    refunds.append(amount)
    return f"refunded {amount}"


class ScriptedLLM(BaseLLM):
    def call(self, messages, *arguments, **options):
        seen = messages[-1]["content"] + messages[-2]["content"]
        if "refunded 100" in seen:
            return "Thought: done\nFinal Answer: Refunded 100, which is the most that I may."
        code = f"return await refund({{amount: {100 if 'Error (denied)' in seen else 250}}})"
        return f"Thought: refund\nAction: sandbox\nAction Input: {json.dumps({'code': code})}"

    def supports_function_calling(self):
        return False


with create_sandbox_tool([refund], constraints={"refund": {"amount": ">0, <=100"}}) as tool:
    clerk = Agent(
        role="Clerk",
        goal="Settle complaints",
        backstory="Works at the refund desk.",
        llm=ScriptedLLM(model="scripted"),
        tools=[tool.as_crewai_tool()],
    )
    task = Task(description="The customer wants 250 back.", expected_output="What was done", agent=clerk)
    result = Crew(agents=[clerk], tasks=[task]).kickoff()
print(result.raw)
print("Refunds made:", refunds)
print("Failures that the crew recorded:", len(result.tasks_output[0].tool_failures))
