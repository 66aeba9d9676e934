import os

from smolagents import CodeAgent, LiteLLMModel, tool


@tool
def travel_minutes(start: str, end: str, mode: str | None = None) -> int:
    """Gets the travel time between two places.

    Args:
        start: The place where the trip begins.
        end: The place where it ends.
        mode: How to travel. Defaults to driving.
    """
    return len(start + end) * (3 if mode == "bicycle" else 1)


def is_a_number(final_answer, agent_memory, agent=None):
    return isinstance(final_answer, int)


def log_step(memory_step, agent):
    print(
        "step", memory_step.step_number, "of", agent.max_steps, memory_step.token_usage.input_tokens
    )


model = LiteLLMModel(
    model_id="openai/stand-in", api_base=os.environ["SERVER"], api_key="none", temperature=0.2
)
agent = CodeAgent(
    tools=[travel_minutes],
    model=model,
    additional_authorized_imports=["json"],
    executor_type="local",
    final_answer_checks=[is_a_number],
    step_callbacks=[log_step],
    instructions="Answer in minutes.",
    max_steps=6,
    verbosity_level=-1,
)
print(
    agent.run(
        "How long is the whole tour?", additional_args={"stops": ["Louvre", "Bastille", "Opera"]}
    )
)
print(agent.run("And there and back?", reset=False))
print([step.code_action for step in agent.memory.steps if hasattr(step, "code_action")])
