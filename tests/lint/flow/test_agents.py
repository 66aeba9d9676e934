import pytest

from tests.lint.linting import lint_files, rules_found

UNSANDBOXED, WILDCARD, UNKNOWN = (
    "unsandboxed-agent",
    "wildcard-imports",
    "unknown-authorized-import",
)
SHOP = "import smolagents\nclass ShopAgent(smolagents.CodeAgent): ..."
HEADER = "import smolagents, toolpen\nfrom smolagents import CodeAgent as Agent, DockerExecutor\n"


@pytest.mark.parametrize(
    ("code", "rules"),
    [
        ("Agent([], model)", {UNSANDBOXED}),
        ("class Mine(Agent): ...\nMine(tools=[], model=model)", {UNSANDBOXED}),
        (
            "Agent([], model, executor=smolagents.LocalPythonExecutor(['*']))",
            {UNSANDBOXED, WILDCARD},
        ),
        (
            "OPTIONS = {'additional_authorized_imports': ['*']}\nAgent([], model, **OPTIONS)",
            {UNSANDBOXED, WILDCARD},
        ),
        ("Agent([], model, executor=DockerExecutor([], logger))", set()),
        ("def make(**options):\n    return Agent([], model, **options)", set()),
        (
            "class Mine(Agent):\n    def __init__(self):\n        super().__init__([], model)",
            {UNSANDBOXED},
        ),
        ("from shop import ShopAgent\nShopAgent([], model)", {UNSANDBOXED}),
        ("smolagents.ToolCallingAgent([], model)", set()),
        ("toolpen.open_executor('local')", {UNSANDBOXED}),
        (
            "toolpen.CodeAgent([], model, additional_authorized_imports=['PIL.*', 'csv', 'shop'])",
            set(),
        ),
        ("toolpen.CodeAgent([], model, additional_authorized_imports=['pillow'])", {UNKNOWN}),
        ("toolpen.CodeAgent([], model, additional_authorized_imports=['jsno'])", {UNKNOWN}),
        ("Agent([], model, executor_type='e2b', additional_authorized_imports=['pillow'])", set()),
        (
            "Agent([], model, executor_type='e2b', additional_authorized_imports=['pilow'])",
            {UNKNOWN},
        ),
    ],
)
def test_an_agent_is_judged_by_its_own_frameworks_defaults(tmp_path, code, rules):
    files = {"agent.py": HEADER + code, "shop.py": SHOP, "requirements.txt": "smolagents\npillow\n"}
    assert rules_found(lint_files(tmp_path, files)) == rules
