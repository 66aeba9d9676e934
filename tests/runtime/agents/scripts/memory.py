import os

from smolagents import ActionStep, CodeAgent, OpenAIModel


def forget_images(memory_step, agent):
    for step in agent.memory.steps:
        if isinstance(step, ActionStep):
            step.observations_images = None


model = OpenAIModel(model_id="stand-in", api_base=os.environ["SERVER"], api_key="none")
print(
    model(
        [{"role": "user", "content": [{"type": "text", "text": "Hello."}]}], stop_sequences=["END"]
    ).content
)

agent = CodeAgent(
    tools=[], model=model, step_callbacks=[forget_images], executor_type="local", verbosity_level=-1
)
agent.run("What is six times seven?")
print(agent.memory.steps[0].task, agent.memory.get_full_steps()[1]["step_number"])
print(agent.memory.return_full_code())
agent.memory.reset()
print(len(agent.write_memory_to_messages()))
