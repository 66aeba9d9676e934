"""The hosts and keys of libraries that reach a service by themselves, out of the code's sight."""

from __future__ import annotations

from typing import NamedTuple

from toolpen_lint.flow.library.tables import expand, table


class Service(NamedTuple):
    hosts: str
    key: str = ""
    """The variable that the library reads if it is given no key."""


_HUB = "huggingface.co *.huggingface.co *.hf.co"
_COMMUNITY = "langchain_community.{tools,utilities}."
_SMOLAGENTS = "smolagents.{,default_tools.}"
# By the start of the name that the code imports.
_SERVICES: dict[str, Service] = table(
    (
        f"tavily langchain_tavily {_COMMUNITY}{{T,t}}avily",
        Service("api.tavily.com", "TAVILY_API_KEY"),
    ),
    ("serpapi", Service("serpapi.com")),
    ("exa_py", Service("api.exa.ai", "EXA_API_KEY")),
    ("firecrawl", Service("api.firecrawl.dev", "FIRECRAWL_API_KEY")),
    ("groq langchain_groq", Service("api.groq.com", "GROQ_API_KEY")),
    ("langchain_openai", Service("api.openai.com", "OPENAI_API_KEY")),
    ("langchain_anthropic", Service("api.anthropic.com", "ANTHROPIC_API_KEY")),
    ("crewai_tools.SerperDevTool", Service("google.serper.dev", "SERPER_API_KEY")),
    (
        f"wikipedia{{,api}} {_SMOLAGENTS}WikipediaSearchTool {_COMMUNITY}{{W,w}}ikipedia",
        Service("*.wikipedia.org"),
    ),
    (f"arxiv {_COMMUNITY}{{A,a}}rxiv", Service("arxiv.org export.arxiv.org")),
    ("yfinance", Service("*.yahoo.com")),
    ("youtube_transcript_api", Service("www.youtube.com")),
    ("googlesearch", Service("www.google.com")),
    ("gtts", Service("translate.google.com")),
    ("geopy.{,geocoders.}Nominatim", Service("nominatim.openstreetmap.org")),
    ("github", Service("api.github.com")),
    ("slack_sdk", Service("slack.com files.slack.com")),
    ("stripe", Service("api.stripe.com")),
    ("twilio", Service("*.twilio.com")),
    ("praw", Service("*.reddit.com")),
    ("googleapiclient", Service("*.googleapis.com")),
    ("boto3", Service("*.amazonaws.com")),
    ("huggingface_hub datasets sentence_transformers transformers", Service(_HUB)),
    ("smolagents.{InferenceClientModel,HfApiModel,load_tool}", Service(_HUB, "HF_TOKEN")),
    (f"{_SMOLAGENTS}GoogleSearchTool", Service("serpapi.com google.serper.dev")),
    (f"{_SMOLAGENTS}ApiWebSearchTool", Service("api.search.brave.com", "BRAVE_API_KEY")),
    (f"{_SMOLAGENTS}{{DuckDuckGoSearch,WebSearch,VisitWebpage}}Tool", Service("*")),
    (f"{_COMMUNITY}{{DuckDuckGo,duckduckgo_search,ddg_search}}", Service("*")),
)
# Libraries that only compute, or whose connections the analysis sees.
OFFLINE_LIBRARIES = frozenset(
    expand(
        """
        aiofiles aiohttp agents anthropic bs4 chardet crewai cv2 dateutil docx dotenv fastmcp fitz
        html2text httpx jinja2 langchain_core lxml markdown markdownify matplotlib mcp networkx
        numpy openai openpyxl pandas PIL plotly polars pptx pypdf PyPDF2 pytz rank_bm25 regex
        reportlab requests rich scipy seaborn sklearn smolagents statsmodels strands sympy tabulate
        tenacity tqdm urllib3 yaml
        """
    )
)


def service_of(imported: str) -> Service | None:
    """Return the service that an imported name, such as `tavily.TavilyClient`, is a client of."""
    for start, service in _SERVICES.items():
        if imported == start or imported.startswith(start if "." in start else f"{start}."):
            return service
    return None
