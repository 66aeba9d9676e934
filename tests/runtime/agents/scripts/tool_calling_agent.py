import os

from smolagents import InferenceClientModel, Tool, ToolCallingAgent


class DownloadsTool(Tool):
    name = "most_downloaded"
    description = "Returns the most downloaded model for a task."
    inputs = {
        "task": {"type": "string", "description": "The task category, such as text-classification."}
    }
    output_type = "string"

    def __init__(self, owner):
        super().__init__()
        self.owner = owner

    def setup(self):
        self.models = {"translation": "polyglot"}
        self.is_initialized = True

    def forward(self, task: str):
        return f"{self.owner}/{self.models[task]}"


model = InferenceClientModel(model_id=os.environ["SERVER"], token="none", max_tokens=500)
agent = ToolCallingAgent(tools=[DownloadsTool("acme")], model=model, verbosity_level=-1)
result = agent.run("Which translation model is downloaded most?", return_full_result=True)
print(result.output, result.state, result.token_usage.total_tokens)
print(agent.memory.steps[1].observations, agent.memory.steps[1].tool_calls[0].name)
