"""For each public name of smolagents that toolpen lacks, what to use instead."""

from typing import Any

USE_PACKS = "Share tools as a pack, with `toolpen build` and `toolpen publish`."
_KEEP_MODEL = "Import it from smolagents: toolpen's agents take its models as they are."
_KEEP_TOOL = "Import it from smolagents: toolpen's agents take its tools as they are."

_NAMES = {
    f"{_KEEP_MODEL} Or serve the model, and use `OpenAIModel(api_base=...)`.": (
        "TransformersModel VLLMModel MLXModel"
    ),
    f"Use `OpenAIModel(client=openai.AzureOpenAI(...))`. {_KEEP_MODEL}": (
        "AzureOpenAIModel AzureOpenAIServerModel"
    ),
    f"Use `LiteLLMModel`. {_KEEP_MODEL}": (
        "AmazonBedrockModel AmazonBedrockServerModel LiteLLMRouterModel"
    ),
    "Subclass `Model`, and override `generate`.": "ApiModel",
    "Make one of `OpenAIModel`, `AnthropicModel`, `InferenceClientModel` or `LiteLLMModel`.": (
        "MODEL_REGISTRY load_model"
    ),
    "Use dicts of `role` and `content`. A `Model`'s `generate` may return one, or a string.": (
        "ChatMessage ChatMessageToolCall MessageRole get_clean_message_list parse_json_if_needed"
    ),
    "Use `TextDelta`, the event that `run(stream=True)` gives with `stream_outputs=True`.": (
        "ChatMessageStreamDelta agglomerate_stream_deltas"
    ),
    "Use `None` as the option's value.": "REMOVE_PARAMETER",
    "Use `CodeAgent(structured=True)`.": "CODEAGENT_RESPONSE_FORMAT",
    _KEEP_TOOL: (
        "GoogleSearchTool ApiWebSearchTool WikipediaSearchTool SpeechToTextTool UserInputTool "
        "PipelineTool load_tool TOOL_MAPPING"
    ),
    "Use a `CodeAgent`, which runs the code in a sandbox.": "PythonInterpreterTool",
    "Remove it: every agent has `final_answer`. Use `output_type` to shape the answer.": (
        "FinalAnswerTool"
    ),
    "Use `MCPClient` or `load_pack`.": "ToolCollection",
    "Use `Tool`. Its `invoke` checks the arguments, and `toolpen lint` the definition.": (
        "BaseTool AUTHORIZED_TYPES validate_tool_arguments is_valid_name"
    ),
    "Use `open_executor`, or an agent's `executor_type`.": (
        "PythonExecutor LocalPythonExecutor DockerExecutor E2BExecutor ModalExecutor WasmExecutor "
        "BlaxelExecutor RemotePythonExecutor evaluate_python_code SafeSerializer SerializationError"
    ),
    "Use `additional_authorized_imports` for modules beyond the safe part of the library.": (
        "BASE_BUILTIN_MODULES"
    ),
    "Use `CodeAgent` or `ToolCallingAgent`.": "MultiStepAgent AGENT_REGISTRY",
    "Give the agent a `name` and a `description`, and use it in `managed_agents`.": "ManagedAgent",
    "Use `agent.run(task, stream=True)` to feed a page of your own.": (
        "GradioUI stream_to_gradio launch_gradio_demo create_agent_gradio_app_template"
    ),
    "Use `instructions` to add to the prompt, and `agent.system_prompt` to read it.": (
        "PromptTemplates PlanningPromptTemplate ManagedAgentPromptTemplate "
        "FinalAnswerPromptTemplate EMPTY_PROMPT_TEMPLATES SystemPromptStep populate_template"
    ),
    "Use `agent.memory`, whose steps are `TaskStep`, `PlanningStep` and `ActionStep`.": (
        "AgentMemory MemoryStep"
    ),
    "Use the fields of an `ActionStep`: `tool_calls`, `observations` and `action_output`.": (
        "ToolCall ToolOutput ActionOutput"
    ),
    "Use `agent.logs.token_usage`, and each step's `token_usage` and `timing`.": (
        "Monitor TokenUsage Timing"
    ),
    "Use `verbosity_level` or `step_callbacks`.": "AgentLogger CallbackRegistry YELLOW_HEX",
    "Catch `AgentError`. A step's failure is its `error`, with an `error_kind`.": (
        "AgentExecutionError AgentGenerationError AgentParsingError AgentToolCallError "
        "AgentToolExecutionError"
    ),
    "Use the answer as it is: a string, a Pillow image or bytes.": (
        "AgentType AgentText AgentImage AgentAudio handle_agent_output_types"
    ),
    "Use a step's `code_action`: the agent finds the code in a reply itself.": (
        "parse_code_blobs extract_code_from_text fix_final_answer_code"
    ),
    "Use `max_observation_length`.": "truncate_content",
    "Use `toolpen build` to share tools.": "make_init_file",
    "Use the command `toolpen run`.": "main run_smolagent interactive_mode parse_arguments",
}

ADVICE = {name: advice for advice, names in _NAMES.items() for name in names.split()}


class Absent:
    """An attribute that only smolagents has. A subclass may still use the name for its own."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._message = f"toolpen has no `{name}`. {self._advice}"

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        raise AttributeError(self._message)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """This is reached through the class, as in `Tool.from_hub(...)`."""
        raise AttributeError(self._message)


class SmolagentsToolNames:
    from_space = Absent("Call it on smolagents' `Tool`: toolpen's agents take the result.")
    from_gradio = Absent("Call it on smolagents' `Tool`: toolpen's agents take the result.")
    from_hub = Absent(USE_PACKS)
    from_code = Absent(USE_PACKS)
    push_to_hub = Absent(USE_PACKS)
