"""Functions that run a query in a language other than SQL, or escape a value for one."""

from __future__ import annotations

import re
from typing import NamedTuple

from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.operations import derived
from toolpen_lint.flow.domain.taint import OPTION, SQL
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Container,
    Text,
    Value,
    constant_of,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.frame import Call


class _Sink(NamedTuple):
    language: str
    packages: str
    """Those whose objects have the methods. `*` where the methods' names are enough."""
    methods: str
    position: int
    keywords: str = "query"


# The language of what may be a query or only words to search for. Its text tells which.
ANY_LANGUAGE = "query"
_MILVUS_CLIENTS = "pymilvus.MilvusClient() pymilvus.AsyncMilvusClient()"
_SINKS = (
    _Sink("XPath", "*", "xpath XPath", 0, "_path path query"),
    _Sink("Cypher", "neo4j py2neo", "run execute_query evaluate", 0, "query query_ cypher"),
    _Sink("Cypher", "neomodel", "cypher_query", 0),
    _Sink("Cypher", "falkordb langchain_neo4j", "query ro_query", 0, "q query"),
    _Sink("Cypher", "kuzu", "execute", 0),
    _Sink("AQL", "arango", "execute", 0),
    _Sink("LDAP", "ldap3", "search paged_search", 1, "search_filter"),
    _Sink("LDAP", "ldap", "search search_s search_st search_ext search_ext_s", 2, "filterstr"),
    _Sink("IMAP", "imaplib", "search", 1),
    _Sink("IMAP", "imaplib", "uid", 2),
    _Sink("KQL", "azure.kusto", "execute execute_query execute_mgmt", 1),
    _Sink("KQL", "azure.monitor", "query_workspace query_resource", 1),
    _Sink("SPARQL", "SPARQLWrapper", "setQuery", 0),
    _Sink("SPARQL", "rdflib", "query update", 0, "query_object update_object"),
    _Sink("GraphQL", "gql", "gql", 0, "request_string"),
    _Sink("Gremlin", "gremlin_python", "submit submit_async", 0, "message"),
    _Sink("Flux", "influxdb_client", "query query_raw query_csv query_data_frame query_stream", 0),
    _Sink("InfluxQL", "influxdb", "query", 0),
    _Sink("SOQL", "simple_salesforce", "query query_all query_all_iter search", 0, "query search"),
    _Sink("JQL", "jira", "search_issues enhanced_search_issues", 0, "jql_str"),
    _Sink("JQL", "atlassian", "jql enhanced_jql", 0, "jql"),
    _Sink("CQL", "atlassian", "cql", 0, "cql"),
    _Sink("Milvus", _MILVUS_CLIENTS, "query", 1, "filter"),
    _Sink("Milvus", _MILVUS_CLIENTS, "search", 2, "filter"),
    _Sink("Milvus", "pymilvus.Collection()", "query delete", 0, "expr"),
    _Sink("Milvus", "pymilvus", "query delete search", -1, "filter expr"),
    _Sink("LanceDB filter", "lancedb", "update", -1, "where"),
    _Sink("LanceDB filter", "lancedb", "where delete update count_rows", 0, "where filter"),
    _Sink("Drive query", "googleapiclient.discovery.build().files()", "list", -1, "q"),
    _Sink(ANY_LANGUAGE, "*", "list", -1, "q"),
    _Sink("JavaScript", "*", "execute_script execute_async_script", 0, "script"),
    _Sink("JavaScript", "playwright", "evaluate evaluate_handle", 0, "expression"),
)
# The keys under which a request's parameters or body hold a query.
_REQUEST_KEYS: dict[str | int, str] = {
    "jql": "JQL",
    "cql": "CQL",
    "soql": "SOQL",
    "$filter": "OData filter",
    "$where": "Socrata filter",
    "sysparm_query": "ServiceNow query",
    "filterByFormula": "Airtable formula",
    "query": ANY_LANGUAGE,
    "q": ANY_LANGUAGE,
}
_FINDING_ELEMENTS = ("find_element", "find_elements")
_BY_METHOD = {
    method: [sink for sink in _SINKS if method in sink.methods.split()]
    for sink in _SINKS
    for method in sink.methods.split()
}
METHODS = frozenset({*_BY_METHOD, *_FINDING_ELEMENTS, "locator"})
PACKAGES = frozenset(
    package.partition(".")[0] for sink in _SINKS for package in sink.packages.split()
)
DISTINCTIVE_METHODS = frozenset(
    {*_FINDING_ELEMENTS, *expand("xpath execute_{,async_}script files")}
)
_ADDED_TO_WHOLE = re.compile(r"|EXPLAIN|PROFILE|ORDER BY [\w, ]+")
_CYPHER = re.compile(r"\s*(OPTIONAL )?(MATCH|MERGE|CREATE) (\w+ ?= ?)?\(")


def by_method(call: Call, method: str) -> Value | None:
    """Recognise a query by its library, by its method, or by how it starts."""
    if method in _FINDING_ELEMENTS:
        strategy = call.get(0, "by")
        if constant_of(strategy) == "xpath" or getattr(strategy, "name", "").endswith(".XPATH"):
            return _run(call, "XPath", method, call.get(1, "value"))
        return None
    if method == "locator" and getattr(call.first, "prefix", "").startswith(("xpath=", "//")):
        return _run(call, "XPath", method, call.first)
    for sink in _BY_METHOD.get(method, ()):
        packages = tuple(f"{package}." for package in sink.packages.split())
        query = call.find(sink.position, *sink.keywords.split())
        if query is None:
            continue
        is_cypher = sink.language == "Cypher" and _is_cypher(call, query)
        if sink.packages == "*" or is_cypher or call.name.startswith(packages):
            return _run(call, sink.language, method, query)
    return None


def note_queries(call: Call, payload: Value) -> None:
    """Record the queries in the parameters or the body of an HTTP request."""
    for key, query in queries_in(payload):
        _run(call, _REQUEST_KEYS[key], call.name.replace("()", ""), query)


def queries_in(payload: Value) -> list[tuple[str | int, Value]]:
    """Return the entries of a payload that may be a query with an argument in it."""
    tables = (option for option in options_of(payload) if type(option) is Container)
    entries = (entry for each in tables for entry in each.entries.items())
    return [(key, query) for key, query in entries if key in _REQUEST_KEYS and query.tainted]


def is_whole_query(query: Text) -> bool:
    """Return whether the model writes all of a query, and its text is not pasted into one."""
    fixed = (part.strip().upper() for part in query.parts if isinstance(part, str))
    # Where several texts were merged, only the taint still tells that other text came before it.
    was_pasted = any(taint.safe & OPTION for taint in taints_of(query))
    return not was_pasted and all(map(_ADDED_TO_WHOLE.fullmatch, fixed))


def _is_cypher(call: Call, query: Value) -> bool:
    if any(_CYPHER.match(text.prefix) for text in texts_of(query)):
        return True
    return call.owner_name in ("session", "tx", "driver") and "neo4j" in call.frame.module.text


def _run(call: Call, language: str, method: str, query: Value) -> Value:
    if query.tainted:
        call.frame.emit(Kind.QUERY, call.node, f"{language} {method}", query)
    return UNKNOWN


MODELS: dict[str, FunctionModel] = table(
    ("neo4j.Query", lambda call: call.get(0, "text")),
    (
        "ldap3.utils.conv.escape_filter_chars ldap.filter.escape_filter_chars "
        "xml.sax.saxutils.quoteattr",
        lambda call: derived(call.first, SQL),
    ),
)
