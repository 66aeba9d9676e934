"""Attributes that only smolagents' agents have. Using one says what to use instead."""

from toolpen_sdk.smolagents_advice import USE_PACKS, Absent


class _Setting(Absent):
    """Refuses to be set as well, which would have no effect."""

    def __set__(self, agent: object, value: object) -> None:
        raise AttributeError(self._message)


class SmolagentsNames:
    prompt_templates = _Setting(
        "Read `agent.system_prompt`, and add to it with `agent.instructions`."
    )
    step_callbacks = _Setting("Pass them when the agent is made.")
    final_answer_checks = _Setting("Pass them when the agent is made.")
    managed_agents = _Setting("They are among `agent.tools`, to which an agent can be added.")
    monitor = Absent("Read `agent.logs.token_usage`, and each step's `timing`.")
    python_executor = Absent(
        "Give values with `additional_args`, and have the code hand them back as its answer."
    )
    step = Absent("`agent.run(task, stream=True)` goes a step at a time.")
    visualize = Absent("Read `agent.tools`.")
    save = Absent("`agent.logs.save(path)` keeps a run, and `toolpen build` packs tools.")
    push_to_hub = Absent(USE_PACKS)
    from_hub = Absent(USE_PACKS)
    from_folder = Absent(USE_PACKS)
    from_dict = Absent(USE_PACKS)
    to_dict = Absent(USE_PACKS)
    logger = _Setting("Use `verbosity_level`, `step_callbacks` or `run(stream=True)`.")
    step_number = Absent("Read `agent.logs[-1].step_number`.")
    authorized_imports = Absent("Use `agent.additional_authorized_imports`.")
    provide_final_answer = Absent("Ask for one with `agent.run(..., reset=False)`.")
