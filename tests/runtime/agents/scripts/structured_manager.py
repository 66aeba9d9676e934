import os

from smolagents import (
    ActionStep,
    CodeAgent,
    FinalAnswerStep,
    LogLevel,
    OpenAIServerModel,
    ToolCallingAgent,
)

model = OpenAIServerModel(model_id="stand-in", api_base=os.environ["SERVER"], api_key="none")
researcher = ToolCallingAgent(
    tools=[],
    model=model,
    name="researcher",
    description="Looks things up.",
    verbosity_level=LogLevel.OFF,
)
with CodeAgent(
    tools=[],
    model=model,
    managed_agents=[researcher],
    use_structured_outputs_internally=True,
    executor_type="local",
    verbosity_level=LogLevel.OFF,
) as manager:
    for event in manager.run("Does the researcher know the capital of Norway?", stream=True):
        if isinstance(event, ActionStep):
            print("step", event.step_number, event.is_final_answer)
        elif isinstance(event, FinalAnswerStep):
            print("answer", event.output)
