from __future__ import annotations

import re

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.frameworks import crewai
from toolpen_sdk.names import RESERVED_NAMES, name_problem, portable_name, spelling_problem

_PROVIDER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_LANGCHAIN_AGENT = r"bind_tools|create_\w*agent\(|initialize_agent|AgentExecutor|ToolNode"


class UnportableName(Rule):
    """A tool's name is outside `[A-Za-z_][A-Za-z0-9_]{0,63}`, or is a Python keyword or builtin.

    Some provider refuses any other name, and an agent that writes code could not call it, or would
    lose the builtin. Outside toolpen, smolagents and packs, only what a provider refuses is
    reported, so a hyphen is fine. It is an error where the framework refuses the name. CrewAI
    rewrites names, so its tools are judged by the result, as are LangChain's in a project whose
    only agents are CrewAI's.
    """

    code = "TP108"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef round(table: int) -> str: ...", line=2),
        Bad('@tool(name="order round")\ndef order(table: int) -> str: ...', line=1),
        Good("@tool\ndef order_round(table: int) -> str: ..."),
    )

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        tool = self.tool
        if tool.known_name is None:
            if tool.dialect.has_inputs and tool.lacks("name"):
                advice = 'add one, as in `name = "look_up"`'
                self.report(node, f"`{tool.name}` has no `name`", help=advice)
            return
        pack = self.module.view.pack
        offered = pack.settings_for(tool.name, self.module.path).name if pack else None
        dialect = crewai.DIALECT if not pack and self._is_lent_to_crewai() else tool.dialect
        name = offered or dialect.shown_name(tool.known_name)
        is_ours = tool.framework == "toolpen"
        # Another framework's agent may well expect its `final_answer` from such a tool.
        is_expected = name in RESERVED_NAMES and not is_ours
        problem = spelling_problem(name) if is_expected else name_problem(name)
        if not problem:
            return
        is_packed = pack is not None and pack.has_file(self.module.path)
        is_called_in_code = is_ours or is_packed or tool.framework == "smolagents"
        if not is_called_in_code and _PROVIDER_NAME.fullmatch(name):
            return
        is_no_identifier = not name.isidentifier() or "keyword" in problem
        is_refused = is_ours or is_packed or (tool.framework == "smolagents" and is_no_identifier)
        given = tool.options.get("name")
        self.report(
            given.scope.module.place(given.node) if given else node,
            f"the name `{name}` {problem}",
            help=f"rename it, for example to `{portable_name(name)}`",
            severity=Severity.ERROR if is_refused else Severity.WARNING,
        )

    def _is_lent_to_crewai(self) -> bool:
        if self.tool.framework != "langchain":
            return False
        view = self.module.view
        return bool(view.find("import", importing=["crewai"])) and not view.find(_LANGCHAIN_AGENT)
