import asyncio
import json

import pytest
from lsprotocol import types

from tests.support.editor import editor_in
from tests.support.files import write_files

pytestmark = pytest.mark.slow

TOOL = '''\
from helper import work
from toolpen import tool


@tool(network=["sea.example"])
def tide(sign: str = "🌊", harbour: str = None) -> str:
    """Return the tide.

    Args:
        sign: A sign.
        harbour: Its name.
    """
    return work(harbour)
'''
SAFE, UNSAFE = (
    "def work(text):\n    return repr(text)\n",
    "def work(text):\n    return eval(text)\n",
)
PLUGIN = '''
    from toolpen.lint import Rule

    class NoSigns(Rule):
        """A parameter is called `sign`."""

        code = "SEA1"

        def visit_Param(self, node):
            print("noise")
            if node.name.value == "sign":
                self.report(node, "no signs")
    '''
SETTINGS = '[tool.toolpen.lint]\nignore = ["unused-grant"]'


def codes(diagnostics):
    return sorted(diagnostic.code for diagnostic in diagnostics)


def applied(text, edits):
    lines = text.splitlines(keepends=True)
    for edit in reversed(edits):
        lines[edit.range.start.line : edit.range.end.line] = [edit.new_text]
    return "".join(lines)


def actions_on(editor, line):
    span = types.Range(types.Position(line, 0), types.Position(line, 0))
    params = types.CodeActionParams(editor.document("tools.py"), span, types.CodeActionContext([]))
    return editor.client.text_document_code_action_async(params)


def test_findings_follow_unsaved_text_through_helpers(tmp_path):
    write_files(tmp_path, {"pyproject.toml": SETTINGS, "helper.py": SAFE, "tools.py": TOOL})

    async def session():
        async with editor_in(tmp_path) as editor:
            editor.open("helper.py", UNSAFE)
            (in_helper,) = await editor.diagnostics("helper.py")
            assert (in_helper.code, in_helper.range.start.line) == ("tainted-eval", 1)
            assert "tainted-eval" in codes(await editor.diagnostics("tools.py"))

            editor.open("tools.py", TOOL)
            optional, tainted = await editor.diagnostics("tools.py")
            assert optional.range.start == types.Position(5, len('def tide(sign: str = "__", '))
            path = [step.location.uri.rpartition("/")[2] for step in tainted.related_information]
            assert (path[0], path[-1]) == ("tools.py", "helper.py")

            editor.type("helper.py", SAFE)
            assert await editor.diagnostics("helper.py") == []
            assert codes(await editor.diagnostics("tools.py")) == ["implicit-optional"]

            editor.type("tools.py", "def (")
            assert codes(await editor.diagnostics("tools.py")) == ["syntax-error"]

            write_files(tmp_path, {"pyproject.toml": "[tool.toolpen.lint]\nselekt = []"})
            editor.type("tools.py", TOOL)
            assert "no setting `selekt`" in (await editor.diagnostics("tools.py"))[0].message

            editor.close("tools.py")
            assert await editor.diagnostics("tools.py") == []

    asyncio.run(session())


def test_a_check_that_is_due_is_dropped_when_the_editor_quits(tmp_path):
    write_files(tmp_path, {"helper.py": SAFE})

    async def session():
        async with editor_in(tmp_path) as editor:
            editor.open("tools.py", TOOL)
            await editor.shut_down()
            with pytest.raises(TimeoutError):
                await editor.diagnostics("tools.py", timeout=2)

    asyncio.run(session())


@pytest.mark.parametrize("resolves", [False, True])
def test_fixes_hover_and_plug_ins(tmp_path, resolves):
    write_files(tmp_path, {"pyproject.toml": SETTINGS, "helper.py": SAFE, "signs.py": PLUGIN})
    support = types.ClientCodeActionResolveOptions(["edit"]) if resolves else None
    document = types.TextDocumentClientCapabilities(
        code_action=types.CodeActionClientCapabilities(resolve_support=support)
    )
    capabilities = types.ClientCapabilities(text_document=document)
    text = TOOL.replace("\n", "\r\n")

    async def session():
        plugin = f"--plugin={tmp_path / 'signs.py'}"
        async with editor_in(tmp_path, plugin, capabilities=capabilities) as editor:
            editor.open("tools.py", text)
            assert codes(await editor.diagnostics("tools.py")) == ["implicit-optional", "no-signs"]

            actions = await actions_on(editor, 5)
            assert [action.kind for action in actions] == ["quickfix", "source.fixAll.toolpen"]
            for action in actions:
                assert (action.edit is None) == resolves
                whole = (
                    await editor.client.code_action_resolve_async(action) if resolves else action
                )
                (edits,) = whole.edit.changes.values()
                assert applied(text, edits) == text.replace("str = None", "str | None = None")

            async def hover(line):
                params = types.HoverParams(editor.document("tools.py"), types.Position(line, 5))
                return await editor.client.text_document_hover_async(params)

            shown = (await hover(5)).contents.value
            assert 'network=["sea.example"]' in shown
            schema = json.loads(shown.partition("```json")[2].removesuffix("```"))["input_schema"]
            assert schema["properties"]["harbour"]["description"] == "Its name."
            assert await hover(12) is None

    asyncio.run(session())
