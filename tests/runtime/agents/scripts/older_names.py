import os

from smolagents import CodeAgent, HfApiModel

agent = CodeAgent(tools=[], model=HfApiModel(model_id=os.environ["SERVER"]), executor_type="docker")
print(agent.run("What is the 20th Fibonacci number?"))
print([step.observations for step in agent.logs])
agent.cleanup()
