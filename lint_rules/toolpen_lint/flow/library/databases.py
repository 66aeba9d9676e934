"""Connecting to databases, and running statements."""

from __future__ import annotations

import ast
import re

from toolpen_lint.flow.domain.containers import item
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.operations import derived, derived_from_all
from toolpen_lint.flow.domain.taint import SQL
from toolpen_lint.flow.domain.values import (
    TRUE,
    UNKNOWN,
    Library,
    Value,
    constant_of,
    options_of,
    texts_of,
)
from toolpen_lint.flow.library.files import access
from toolpen_lint.flow.library.network import host_and_port
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.variables import change
from toolpen_lint.project.scopes import last_name

READ_ONLY = "read-only"
ANY_DATABASE = "dbapi"
PACKAGES = frozenset(
    expand(
        """
        adbc_driver_postgresql aiomysql aioodbc aiosqlite apsw asyncmy asyncpg cassandra chdb
        clickhouse_connect clickhouse_driver cx_Oracle databases dbapi duckdb hdbcli ibis ibm_db_dbi
        libsql mariadb mysql MySQLdb oracledb peewee pg8000 pinotdb prestodb psycopg psycopg2
        psycopg_pool pyathena pyhive pymssql pymysql pyodbc redshift_connector singlestoredb
        snowflake sqlalchemy sqlite3 sqlite_utils sqlmodel teradatasql trino vertica_python
        """
    )
)
EXECUTING = frozenset(
    expand("execute{,many,script,_fetchall,_sql,_statement,_string} exec_driver_sql")
)
QUERYING = frozenset(
    expand(
        "query{,_df,_and_wait,_items} sql raw_sql fetch{,row,val,_all,_one,_val} raw exec run "
        "execute_query command"
    )
)
_STATEMENT_KEYWORDS = expand("sql{,_script,_text} query statement{,s} operation command cmd")
_CLAUSES = frozenset({"filter", "where", "having", "order_by", "group_by", "from_statement"})
METHODS = EXECUTING | QUERYING | _CLAUSES
_CLIENTS = (
    "google.cloud.bigquery.",
    "google.cloud.spanner.",
    "azure.cosmos.",
    "django.db.",
    "databricks.sql.",
    "databricks.sdk.WorkspaceClient().statement_execution.",
    "pyspark.sql.SparkSession",
    ".SQLDatabase",
)
_OWNERS = r"(.*_)?(cur|curs|cursor|c|con|conn|connection|db|database|session|engine|pool|execution)"
_STATEMENT = (
    r"(?is)\s*(select\s|insert\s+into\s|update\s.*\bset\b|delete\s+from\s"
    r"|(create|drop|alter)\s+table\s|pragma\s)"
)
_READ_ONLY_SETTING = (
    r"(?i)query_only\s*=\s*(1|on|true)|transaction\s+read\s+only|transaction_read_only\s*=\s*on"
)


def _mentions(value: Value, pattern: str) -> bool:
    return any(
        type(part) is str and re.search(pattern, part)
        for text in texts_of(value)
        for part in text.parts
    )


def _connection(call: Call, is_read_only: bool) -> Value:
    return Library(f"{call.name}()", None, frozenset({READ_ONLY} if is_read_only else ()))


def _connect_to_file(call: Call) -> Value:
    path = call.find(0, "database", "filename")
    if path is not None and constant_of(path) not in (":memory:", ""):
        access(call, Kind.READ, path)
    return _connection(
        call, call.find("read_only") is TRUE or _mentions(path or UNKNOWN, r"\bmode=ro\b")
    )


def _connect(
    usual_port: int | None, *, host_at: int | None = None, port_at: int | None = None
) -> FunctionModel:
    """Make the model of a driver. Its first argument is a URL, unless the host has a position."""
    address_keys: list[str | int] = ["dsn", "conninfo", "url"]
    host_keys: list[str | int] = ["host", "server", "server_hostname"]
    port_keys: list[str | int] = ["port"]
    if host_at is None:
        address_keys.append(0)
    else:
        host_keys.append(host_at)
    if port_at is not None:
        port_keys.append(port_at)

    def model(call: Call) -> Value:
        address = call.find(*address_keys) or UNKNOWN
        host = call.find(*host_keys)
        if host is not None and _mentions(host, "://"):
            call.emit(Kind.CONNECT, host)
        elif host is not None:
            call.emit(Kind.CONNECT, host_and_port(host, call.find(*port_keys), usual_port))
        elif not _mentions(address, "^(sqlite|duckdb)"):
            call.emit(Kind.CONNECT, address)
        settings = (
            _mentions(value, rf"{_READ_ONLY_SETTING}|\bmode=ro\b")
            for value in call.arguments.values()
        )
        return _connection(call, any(settings))

    return model


def connection_method(
    connection: Library, method: str, call: Call, written: ast.expr | None
) -> None:
    """Notice when a connection is made read-only."""
    is_setting = method == "execute" and _mentions(call.first, _READ_ONLY_SETTING)
    if written and (is_setting or method == "set_authorizer" or call.find("readonly") is TRUE):
        change(
            call.frame,
            written,
            Library(connection.name, connection.address, connection.traits | {READ_ONLY}),
        )


def by_method(call: Call, method: str) -> Value | None:
    """Recognise a statement by its library, by the name of its cursor, or by its first word."""
    if method in _CLAUSES and 0 in call.written and last_name(call.written[0]) == "text":
        call.name = method
        return _run(call, call.first, False) if type(call.written[0]) is ast.Call else None
    if method not in EXECUTING and method not in QUERYING:
        return None
    statement = call.get(0, *_STATEMENT_KEYWORDS)
    is_database = call.name.partition(".")[0] in PACKAGES and method != "run"
    is_database = is_database or any(client in call.name for client in _CLIENTS)
    runs_statement = method in EXECUTING or method.startswith("fetch")
    is_cursor = runs_statement and re.fullmatch(_OWNERS, call.owner_name)
    reads_as_sql = (re.match(_STATEMENT, text.prefix) for text in texts_of(statement))
    if not (is_database or is_cursor or any(reads_as_sql)):
        return None
    call.name = method
    return _run(call, statement, READ_ONLY in call.receiver.traits or _has_readonly_setting(call))


def _has_readonly_setting(call: Call) -> bool:
    """Return whether ClickHouse is told to hold this one query read-only."""
    levels = options_of(item(call.find("settings") or UNKNOWN, "readonly"))
    written = ast.unparse(call.written["settings"]) if "settings" in call.written else ""
    return "1" in map(constant_of, levels) or "'readonly': 1" in written


def _run(call: Call, statement: Value, is_read_only: bool) -> Value:
    call.frame.emit(
        Kind.READ_ONLY_SQL if is_read_only else Kind.SQL, call.node, call.name, statement
    )
    return UNKNOWN


def _run_given(*keys: str | int) -> FunctionModel:
    return lambda call: _run(call, call.get(*keys), False)


def _read_table(call: Call) -> Value:
    connection = call.get(1, "con", "connection")
    return _run(
        call,
        call.get(0, "sql", "query"),
        type(connection) is Library and READ_ONLY in connection.traits,
    )


MODELS: dict[str, FunctionModel] = table(
    ("{sqlite3,aiosqlite,duckdb,libsql}.connect apsw.Connection", _connect_to_file),
    ("{psycopg,psycopg2,asyncpg}.connect asyncpg.create_pool", _connect(5432)),
    ("pg8000.{,dbapi.}connect", _connect(5432, host_at=1, port_at=3)),
    ("psycopg.{,Async}Connection.connect psycopg_pool.{,Async}ConnectionPool", _connect(5432)),
    ("{pymysql,mariadb,mysql.connector,mysql.connector.aio}.connect", _connect(3306, host_at=0)),
    ("{aiomysql,MySQLdb}.connect", _connect(3306, host_at=0, port_at=4)),
    ("asyncmy.connect", _connect(3306, host_at=3, port_at=7)),
    ("{aiomysql,asyncmy}.create_pool", _connect(3306)),
    ("pymssql.connect", _connect(1433, host_at=0)),
    ("cx_Oracle.connect oracledb.{connect,create_pool}{,_async}", _connect(1521)),
    ("redshift_connector.connect", _connect(5439, host_at=4, port_at=3)),
    ("clickhouse_connect.get_{,async_}client", _connect(8123)),
    ("clickhouse_driver.Client", _connect(9000, host_at=0, port_at=1)),
    ("{trino,prestodb}.dbapi.connect", _connect(8080, host_at=0, port_at=1)),
    ("databricks.sql.connect", _connect(443, host_at=0)),
    (
        "{redis,valkey}.{,asyncio.}{,Strict}Redis valkey.{,asyncio.}{,Strict}Valkey",
        _connect(6379, host_at=0, port_at=1),
    ),
    ("{redis,valkey}.{,asyncio.}{,Redis.,StrictRedis.}from_url", _connect(6379)),
    ("valkey.{,asyncio.}{,Strict}Valkey.from_url", _connect(6379)),
    (
        "pymongo.{,Async}MongoClient motor.motor_asyncio.AsyncIOMotorClient",
        _connect(27017, host_at=0, port_at=1),
    ),
    ("{sqlalchemy,sqlmodel}.create_engine {pyodbc,aioodbc}.connect", _connect(None)),
    ("sqlalchemy.ext.asyncio.create_async_engine databases.Database", _connect(None)),
    ("boto3.client().start_query_execution", _run_given("QueryString")),
    ("boto3.client().execute_statement", _run_given("sql", "Sql", "Statement")),
    ("psycopg2.extras.execute_{values,batch} ibm_db.exec_immediate", _run_given(1, "sql")),
    (
        "{sqlalchemy,sqlalchemy.sql,sqlmodel}.text {psycopg,psycopg2}.sql.SQL",
        lambda call: call.first,
    ),
    (
        "{psycopg,psycopg2}.sql.{Identifier,Literal}",
        lambda call: derived_from_all(call.positional, SQL),
    ),
    (
        "pymysql.converters.escape_string psycopg2.extensions.quote_ident",
        lambda call: derived(call.first, SQL),
    ),
    ("pandas.{read_sql,read_sql_query} polars.read_database", _read_table),
)
