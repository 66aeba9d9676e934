from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import Taint
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition


class TaintedSql(TaintRule):
    """A model's argument becomes part of an SQL statement.

    It can then read or change anything that the connection can. Testing that a query starts with
    `SELECT` does not prevent that. Safe forms: bound parameters, a `Literal` or a fixed set for
    names, and a quoted identifier. A tool that is meant to run the model's own queries is safe on a
    connection that the database holds read-only.
    """

    code = "TP403"
    severity = Severity.ERROR
    sinks = {Kind.SQL: "change the SQL of", Kind.READ_ONLY_SQL: "change the SQL of"}
    advice = (
        "bind values as parameters and take names from a fixed set; "
        "run whole queries on a read-only connection"
    )
    examples = (
        Bad(
            """
            import sqlite3
            from toolpen import tool

            @tool
            def orders(customer: str) -> list:
                query = f"SELECT * FROM orders WHERE name = '{customer}'"
                return sqlite3.connect("shop.db").execute(query).fetchall()
            """,
            line=7,
        ),
        Good(
            """
            import sqlite3
            from toolpen import tool

            @tool
            def orders(customer: str) -> list:
                query = "SELECT * FROM orders WHERE name = ?"
                return sqlite3.connect("shop.db").execute(query, [customer]).fetchall()
            """
        ),
    )

    def advise(self, effect: Effect) -> str:
        if self.is_unrestricted(effect):
            return "run the model's own queries on a connection that the database holds read-only"
        return self.advice

    def flaw(self, effect: Effect, taint: Taint) -> str:
        return self.statement_flaw(effect)

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        # A pasted value is a mistake on any connection. A whole query may only be wrapped.
        wrappers = ("", "(", "EXPLAIN", "PLAN")
        is_whole = all(
            (text.prefix.split() or [""])[-1].upper() in wrappers for text in texts_of(effect.value)
        )
        return effect.kind == Kind.READ_ONLY_SQL and is_whole
