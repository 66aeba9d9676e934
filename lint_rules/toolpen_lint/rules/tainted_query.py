import re

from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import Taint
from toolpen_lint.flow.domain.values import Text, taints_of, texts_of
from toolpen_lint.flow.library.queries import ANY_LANGUAGE, is_whole_query
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition

# What tells a query from words to search for.
_QUERY_SYNTAX = (
    r"^\s*(query|mutation|subscription|fragment)\b[^{]*\{",  # GraphQL.
    r"^\s*\{\s*[\w: ]+[({]",  # GraphQL's short form.
    r"(?s)\bSELECT\s.*\b(FROM|WHERE)\b",  # SOQL, SPARQL and other kin of SQL.
    r"' in parents\b|\b(name|fullText|mimeType) ?(contains|=) ?'",  # Google Drive.
)
_CODE = """
    from lxml import etree
    from toolpen import tool

    @tool
    def hymns(title: str) -> int:
        return len(etree.parse("hymns.xml").xpath({}))
    """


class TaintedQuery(TaintRule):
    """A model's argument is pasted into a query in XPath, Cypher, LDAP or a like language.

    A quote in it ends the value, and the rest rewrites the query. The rule also knows KQL, SPARQL,
    GraphQL, Gremlin, Flux, SOQL, JQL, IMAP and Google Drive searches, Milvus and LanceDB filters,
    and scripts that are sent to a browser. In an HTTP request it knows a query by its key, such as
    `jql`, `$filter` or `sysparm_query`, or by its syntax under `query` or `q`. Safe forms: the
    library's bound parameters or its escaping function, escaped quotes, or a value from a fixed
    set. A tool that runs the model's whole query is not reported.
    """

    code = "TP413"
    severity = Severity.WARNING
    sinks = {Kind.QUERY: "change the query of"}
    advice = "pass it as a parameter of the query, or escape it"
    examples = (
        Bad(_CODE.format("f\"//hymn[@title='{title}']\""), line=6),
        Good(_CODE.format('"//hymn[@title=$title]", title=title')),
    )

    def describe(self, effect: Effect) -> str:
        language, _, method = effect.name.rpartition(" ")
        return f"change the {language} of `{method}`"

    def flaw(self, effect: Effect, taint: Taint) -> str:
        return self.statement_flaw(effect)

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        texts = [text for text in texts_of(effect.value) if text.tainted]
        if effect.name.startswith(f"{ANY_LANGUAGE} ") and not any(map(_reads_as_query, texts)):
            return True
        whole = {
            taint.source for text in filter(is_whole_query, texts) for taint in taints_of(text)
        }
        # Pasting an argument gives a model nothing if it can also send that as the whole query.
        return whole >= {taint.source for text in texts for taint in taints_of(text)}


def _reads_as_query(text: Text) -> bool:
    return any(re.search(syntax, text.spelled) for syntax in _QUERY_SYNTAX)
