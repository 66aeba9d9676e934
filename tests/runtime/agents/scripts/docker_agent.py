import os

from smolagents import CodeAgent, OpenAIModel, tool


@tool
def double(number: int) -> int:
    """Doubles a number.

    Args:
        number: The number to double.
    """
    return 2 * number


model = OpenAIModel(model_id="stand-in", api_base=os.environ["SERVER"], api_key="none")
with CodeAgent(tools=[double], model=model, executor_type="docker", verbosity_level=-1) as agent:
    print(agent.run("What is twice 21?"))
