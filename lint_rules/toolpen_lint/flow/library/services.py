"""The clients of databases, brokers and other services, and where each is told its host."""

from __future__ import annotations

from toolpen_lint.flow.domain.containers import element_of
from toolpen_lint.flow.domain.effects import Credential, Kind, Request
from toolpen_lint.flow.domain.values import (
    NONE,
    TRUE,
    UNKNOWN,
    Container,
    Library,
    Value,
    literal,
    options_of,
    texts_of,
)
from toolpen_lint.flow.library.network import check_timeout, host_and_port
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state.credentials import AUTHORIZATION, credential
from toolpen_lint.flow.state.environment import read_variable
from toolpen_lint.flow.state.frame import Call

_HOST_KEYWORDS = ("host", "hostname", "server", "server_hostname", "contact_points", "ip")


def _server(
    usual_port: int | None, *, port_at: int | str = 1, timeout_at: int | str | None = None
) -> FunctionModel:
    """Make the model of a client that takes a host and a port.

    `timeout_at` is given for one that waits for ever without a timeout.
    """

    def model(call: Call) -> Value:
        host = _one_of(call.get(0, *_HOST_KEYWORDS))
        is_url = any("://" in text.prefix for text in texts_of(host))
        address = host if is_url else host_and_port(host, call.find(port_at, "port"), usual_port)
        call.emit(Kind.CONNECT, address)
        if timeout_at is not None:
            check_timeout(call, timeout_at)
        return Library(f"{call.name}()")

    return model


def _ldap_server(call: Call) -> Value:
    usual_port = 636 if call.find(2, "use_ssl") is TRUE else 389
    return _server(usual_port)(call)


def _at(*keys: str | int) -> FunctionModel:
    """Make the model of a client that takes a URL, or several, at one of these arguments."""

    def model(call: Call) -> Value:
        given = [call.arguments[key] for key in keys if key in call.arguments]
        for value in given or [call.unplaced.get("**", UNKNOWN)]:
            for option in options_of(value):
                if option is not NONE:
                    call.emit(Kind.CONNECT, _one_of(option))
        return Library(f"{call.name}()")

    return model


def _one_of(addresses: Value) -> Value:
    if type(addresses) is not Container:
        return addresses
    if addresses.keys:
        return addresses.entries.get("host") or addresses.entries.get("bootstrap.servers", UNKNOWN)
    return _one_of(element_of(addresses))


def _provider(address: str, key_variable: str, header: str) -> FunctionModel:
    """Make the model of a provider's client, which reads its key if it is given none."""

    def model(call: Call) -> Value:
        key = call.find("api_key")
        if key is None and not call.unplaced:
            key = read_variable(call.frame, call.node, literal(key_variable))
        url = call.find("base_url") or call.unplaced.get("**") or literal(address)
        credentials = credential("header", header, key) if key else frozenset[Credential]()
        call.emit(Kind.CONNECT, url, Request("", credentials))
        return Library(f"{call.name}()")

    return model


MODELS: dict[str, FunctionModel] = table(
    ("asyncio.open_connection", _server(None)),
    ("http.client.HTTPConnection", _server(80, timeout_at=2)),
    ("http.client.HTTPSConnection", _server(443, timeout_at="timeout")),
    ("smtplib.SMTP", _server(25, timeout_at=3)),
    ("smtplib.SMTP_SSL", _server(465, timeout_at="timeout")),
    ("imaplib.IMAP4", _server(143, timeout_at=2)),
    ("imaplib.IMAP4_SSL", _server(993, timeout_at="timeout")),
    ("poplib.POP3", _server(110, timeout_at=2)),
    ("poplib.POP3_SSL", _server(995, timeout_at="timeout")),
    ("ftplib.FTP", _server(21, port_at="port", timeout_at=4)),
    ("ftplib.FTP_TLS", _server(21, port_at="port", timeout_at="timeout")),
    ("ftplib.{FTP,FTP_TLS}().connect", _server(21)),
    ("telnetlib.Telnet", _server(23, timeout_at=2)),
    ("paramiko.{,client.}SSHClient().connect asyncssh.connect", _server(22)),
    ("fabric.Connection", _server(22, port_at=2)),
    ("netmiko.ConnectHandler", _server(22)),
    ("pika.ConnectionParameters", _server(5672)),
    ("paho.mqtt.client.Client().{connect,connect_async} aiomqtt.Client", _server(1883)),
    ("ldap3.Server", _ldap_server),
    ("cassandra.cluster.Cluster", _server(9042)),
    ("chromadb.{HttpClient,AsyncHttpClient}", _server(8000)),
    ("influxdb.InfluxDBClient", _server(8086)),
    ("elasticsearch{,8,9}.{,Async}Elasticsearch", _at(0, "hosts", "cloud_id")),
    ("opensearchpy.{,Async}OpenSearch", _at(0, "hosts")),
    ("pika.URLParameters aio_pika.{connect,connect_robust}", _at(0, "url", "host")),
    ("kombu.Connection", _at(0, "hostname")),
    ("nats.connect", _at(0, "servers")),
    ("kafka.Kafka{Producer,Consumer,AdminClient}", _at("bootstrap_servers")),
    ("aiokafka.AIOKafka{Producer,Consumer}", _at("bootstrap_servers")),
    (
        "confluent_kafka.{Producer,Consumer,SerializingProducer,DeserializingConsumer} "
        "confluent_kafka.{admin.AdminClient,aio.AIOProducer,aio.AIOConsumer}",
        _at(0, "conf", "producer_conf", "consumer_conf", "bootstrap_servers"),
    ),
    ("databricks.sdk.WorkspaceClient", _at("host")),
    ("neo4j.{,Async}GraphDatabase.driver ldap.initialize xmlrpc.client.ServerProxy", _at(0, "uri")),
    ("pymilvus.{,Async}MilvusClient", _at(0, "uri")),
    ("influxdb_client.InfluxDBClient gitlab.Gitlab hvac.Client jenkins.Jenkins", _at(0, "url")),
    ("atlassian.{Jira,Confluence,Bitbucket}", _at(0, "url")),
    ("jira.JIRA", _at(0, "server")),
    ("minio.Minio SPARQLWrapper.SPARQLWrapper", _at(0, "endpoint")),
    ("grpc.{,aio.}{insecure,secure}_channel", _at(0, "target")),
    ("supabase.{create,acreate,create_async}_client", _at(0, "supabase_url")),
    ("boto3.{client,resource} boto3.{,session.}Session().{client,resource}", _at("endpoint_url")),
    ("github.Github", _at("base_url")),
    ("ollama.{Client,AsyncClient}", _at(0, "host")),
    ("mcp.client.sse.sse_client", _at(0, "url")),
    ("mcp.client.streamable_http.streamable{,_}http_client", _at(0, "url")),
    (
        "openai.{OpenAI,AsyncOpenAI}",
        _provider("https://api.openai.com/", "OPENAI_API_KEY", AUTHORIZATION),
    ),
    (
        "anthropic.{Anthropic,AsyncAnthropic}",
        _provider("https://api.anthropic.com/", "ANTHROPIC_API_KEY", "X-Api-Key"),
    ),
)
