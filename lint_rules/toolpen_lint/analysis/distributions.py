"""Which distribution provides which module, as far as that can be known with nothing installed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

# Modules whose distribution has another name. The first is the one to suggest.
_PROVIDERS = {
    module: tuple(names.split(","))
    for module, names in (
        entry.split("=")
        for entry in """
        Bio=biopython,bio Crypto=pycryptodome,pycrypto Cryptodome=pycryptodomex MySQLdb=mysqlclient
        OpenGL=pyopengl OpenSSL=pyopenssl PIL=pillow,pillow-simd agents=openai-agents
        allure=allure-pytest apiclient=google-api-python-client atlassian=atlassian-python-api
        attr=attrs barcode=python-barcode binance=python-binance bs4=beautifulsoup4,bs4
        bson=pymongo,bson cairo=pycairo camelot=camelot-py cassandra=cassandra-driver
        chess=chess,python-chess community=python-louvain consul=python-consul
        cv2=opencv-python,opencv-python-headless,opencv-contrib-python
        dateutil=python-dateutil decouple=python-decouple discord=discord-py,py-cord dns=dnspython
        docx=python-docx dotenv=python-dotenv,dotenv faiss=faiss-cpu,faiss-gpu ffmpeg=ffmpeg-python
        firecrawl=firecrawl-py fitz=pymupdf fpdf=fpdf2,fpdf frontmatter=python-frontmatter
        gi=pygobject git=gitpython github=pygithub gitlab=python-gitlab gnupg=python-gnupg
        google_auth_httplib2=google-auth-httplib2 googleapiclient=google-api-python-client
        googlesearch=googlesearch-python,google gridfs=pymongo grpc=grpcio jenkins=python-jenkins
        jose=python-jose jwt=pyjwt kafka=kafka-python ldap=python-ldap llama_cpp=llama-cpp-python
        magic=python-magic markdown_it=markdown-it-py mem0=mem0ai mpl_toolkits=matplotlib
        msoffcrypto=msoffcrypto-tool multipart=python-multipart,multipart
        mysql=mysql-connector-python nacl=pynacl newspaper=newspaper3k,newspaper4k
        newsapi=newsapi-python nmap=python-nmap odf=odfpy osgeo=gdal paho=paho-mqtt
        pdfminer=pdfminer-six,pdfminer pinecone=pinecone,pinecone-client pkg_resources=setuptools
        pptx=python-pptx psycopg2=psycopg2-binary,psycopg2 pydantic_ai=pydantic-ai,pydantic-ai-slim
        pylab=matplotlib pythoncom=pywin32 pywintypes=pywin32 readability=readability-lxml
        ruamel=ruamel-yaml serial=pyserial serpapi=google-search-results,serpapi
        skimage=scikit-image sklearn=scikit-learn slack=slack-sdk,slackclient slugify=python-slugify
        snappy=python-snappy socketio=python-socketio socks=pysocks
        speech_recognition=speechrecognition strands=strands-agents
        strands_tools=strands-agents-tools tabula=tabula-py tavily=tavily-python
        telegram=python-telegram-bot umap=umap-learn usb=pyusb vertexai=google-cloud-aiplatform
        weaviate=weaviate-client websocket=websocket-client whisper=openai-whisper
        whois=python-whois wikipediaapi=wikipedia-api win32api=pywin32 win32com=pywin32
        win32con=pywin32 wx=wxpython xdist=pytest-xdist yaml=pyyaml z3=z3-solver zmq=pyzmq
        """.split()  # noqa: SIM905
    )
}
# What installing a distribution also installs, as far as tools import it.
_DEPENDENCIES = {
    "aiohttp": "yarl multidict attrs",
    "anthropic": "anyio pydantic",
    "boto3": "botocore",
    "botocore": "jmespath python-dateutil urllib3",
    "crawl4ai": "beautifulsoup4 lxml numpy pillow playwright python-dotenv requests",
    "crewai": "aiofiles chromadb click httpx mcp openai openpyxl pdfplumber pydantic-settings "
    "pyyaml regex requests",
    "crewai-tools": "beautifulsoup4 crewai pymupdf python-docx requests tiktoken",
    "datasets": "huggingface-hub pandas pyarrow",
    "ddgs": "click lxml",
    "fastapi": "pydantic starlette",
    "fastapi[standard]": "httpx jinja2 uvicorn",
    "fastmcp": "mcp pydantic-settings rich",
    "flask": "click jinja2 werkzeug",
    "gitpython": "gitdb",
    "google-api-python-client": "google-auth httplib2",
    "gradio": "fastapi httpx huggingface-hub jinja2 pandas pillow pytz",
    "helium": "selenium",
    "httpx": "anyio certifi httpcore idna",
    "huggingface-hub": "filelock fsspec packaging pyyaml tqdm typing-extensions",
    "instructor": "aiohttp jinja2 openai requests rich tenacity typer",
    "langchain": "langchain-core",
    "langchain-community": "aiohttp langchain-text-splitters numpy pydantic-settings sqlalchemy",
    "langchain-core": "langsmith packaging pydantic pyyaml tenacity",
    "langchain-openai": "openai tiktoken",
    "langgraph": "langchain-core",
    "langsmith": "requests",
    "litellm": "aiohttp click httpx jinja2 jsonschema openai python-dotenv tiktoken",
    "markdownify": "beautifulsoup4",
    "matplotlib": "numpy pillow python-dateutil",
    "mcp": "anyio jsonschema mcp-types pydantic sse-starlette starlette uvicorn",
    "mcp[cli]": "python-dotenv typer",
    "openai": "anyio pydantic",
    "openai-agents": "mcp openai requests",
    "pandas": "numpy python-dateutil",
    "protobuf": "google",
    "pydantic": "annotated-types pydantic-core typing-extensions",
    "pydantic[email]": "email-validator",
    "pydantic-ai": "pydantic-ai-slim",
    "pydantic-ai-slim": "anyio pydantic pydantic-graph",
    "pydantic-settings": "pydantic python-dotenv",
    "pymupdf4llm": "pymupdf",
    "python-docx": "lxml",
    "python-pptx": "lxml pillow",
    "requests": "certifi charset-normalizer idna urllib3",
    "scikit-learn": "joblib scipy",
    "scipy": "numpy",
    "seaborn": "matplotlib pandas",
    "sentence-transformers": "scikit-learn torch transformers",
    "smolagents": "huggingface-hub jinja2 pillow python-dotenv requests rich",
    "smolagents[all]": "smolagents[toolkit] smolagents[transformers] docker gradio litellm mcp",
    "smolagents[dev]": "smolagents[all] pandas",
    "smolagents[toolkit]": "ddgs markdownify",
    "smolagents[transformers]": "accelerate torch transformers",
    "sqlmodel": "pydantic sqlalchemy",
    "strands-agents": "boto3 httpx mcp pyyaml",
    "streamlit": "pandas pillow requests",
    "toolpen": "pydantic typeguard",
    "torch": "networkx sympy",
    "transformers": "huggingface-hub numpy regex tokenizers",
    "typer": "rich",
    "yfinance": "beautifulsoup4 pandas pytz requests",
}
# Modules that only some releases of a distribution install.
_FORMER_DEPENDENCIES = {
    "mcp": "httpx pydantic_settings dotenv",
    "openai": "httpx tqdm",
    "anthropic": "httpx",
    "crewai": "aiohttp langchain langchain_community",
    "crewai-tools": "docker embedchain selenium",
    "pandas": "pytz",
    "langchain": "langchain_text_splitters langgraph sqlalchemy",
}
# A distribution named `these-something` is a plug-in, and says nothing of the module itself.
_WELL_KNOWN = frozenset(
    """
    aiohttp anthropic django fastapi flask httpx langchain markdown matplotlib mcp numpy openai
    pandas pydantic pytest redis requests scipy smolagents sqlalchemy torch transformers wikipedia
    """.split()  # noqa: SIM905
)


# Modules that a library imports only for certain calls, by a word of such a call.
_LAZY_IMPORTS = {
    "openpyxl": ("read_excel", "to_excel", "ExcelWriter", "ExcelFile"),
    "xlrd": ("read_excel",),
    "tabulate": ("to_markdown",),
    "pyarrow": ("_parquet", "_feather"),
    "lxml": ("lxml", "read_html", "read_xml", '"xml"', "'xml'"),
    "html5lib": ("html5lib", "read_html"),
    "matplotlib": (".plot", ".hist("),
    "scipy": ("kendall", "spearman", "kde"),
    "kaleido": ("write_image", "to_image"),
    "ddgs": ("DuckDuckGo",),
    "duckduckgo_search": ("DuckDuckGo",),
    "markdownify": ("VisitWebpageTool",),
    "email_validator": ("EmailStr",),
}
# Common modules whose distribution has the same name.
_NAMED_ALIKE = frozenset(
    """
    aiofiles aiosqlite anyio arrow arxiv asyncpg babel boto3 botocore cachetools chardet chromadb
    click colorama crewai crewai_tools cryptography datasets ddgs docker duckdb duckduckgo_search
    elasticsearch email_validator emoji fastmcp feedparser folium geopandas geopy gradio graphviz
    groq gtts holidays html2text html5lib huggingface_hub humanize jinja2 jsonschema kaleido
    kubernetes langchain_anthropic langchain_community langchain_core langchain_openai
    langchain_text_splitters langgraph litellm loguru lxml mammoth markdownify markitdown neo4j
    networkx nltk ollama openpyxl orjson packaging paramiko pathvalidate pdf2image pdfplumber
    pendulum pexpect pint playwright plotly polars psutil puremagic pyarrow pydantic_settings pydub
    pymongo pymupdf pymysql pypdf PyPDF2 pytesseract pytz qrcode rank_bm25 rapidfuzz regex reportlab
    rich seaborn selenium sentence_transformers shapely starlette statsmodels streamlit sympy
    tabulate tenacity textblob tiktoken toml tomlkit tqdm trafilatura typer typing_extensions
    tzlocal urllib3 uvicorn validators websockets werkzeug xlrd xlsxwriter xmltodict yfinance
    youtube_transcript_api yt_dlp
    """.split()  # noqa: SIM905
)


def lazy_imports_of(code: str) -> set[str]:
    """Return the modules that libraries may import for the calls in some code."""
    return {name for name, words in _LAZY_IMPORTS.items() if any(word in code for word in words)}


def providers(module: str, declared: Iterable[str]) -> list[str]:
    """Return those of some normalised names of distributions that provide a top-level module.

    One that only brings the module along, as pandas brings numpy, counts if no other provides it.
    """
    names = sorted(declared)
    direct = [name for name in names if is_provided(module, frozenset({name}))]
    if normalise(module) in direct and module not in _PROVIDERS:
        return [normalise(module)]
    if direct:
        return direct
    return [name for name in names if is_provided(module, with_dependencies(frozenset({name})))]


@lru_cache(maxsize=4096)
def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def known_provider(module: str) -> str | None:
    """Return a module's distribution, if it is known. A guess could name a stranger's package."""
    if module in _PROVIDERS:
        return _PROVIDERS[module][0]
    return normalise(module) if module in _WELL_KNOWN | _NAMED_ALIKE else None


def is_known_distribution(name: str) -> bool:
    """Return whether it is known which modules a distribution provides."""
    is_named_alike = name.replace("-", "_") in _WELL_KNOWN | _NAMED_ALIKE
    return is_named_alike or name in _DEPENDENCIES or module_of(name) is not None


def once_installed_by(module: str, declared: frozenset[str]) -> str | None:
    """Return a declared distribution of which some releases install a module."""
    for name, modules in _FORMER_DEPENDENCIES.items():
        if name in declared and module in modules.split():
            return name
    return None


def module_of(distribution: str) -> str | None:
    """Return the module of a distribution that has none of its own name."""
    name = normalise(distribution)
    if name in _WELL_KNOWN or distribution in _NAMED_ALIKE or distribution in _PROVIDERS:
        return None
    return next((module for module, names in _PROVIDERS.items() if name in names), None)


@lru_cache(maxsize=64)
def with_dependencies(declared: frozenset[str]) -> frozenset[str]:
    """Return some distributions, and those that they are known to install."""
    found, pending = set(declared), list(declared)
    for name in pending:
        new = set(_DEPENDENCIES.get(name, "").split())
        if name.startswith("langchain-"):
            new.add("langchain-core")
        pending += new - found
        found |= new
    return frozenset(found)


@lru_cache(maxsize=1024)
def is_provided(module: str, declared: frozenset[str]) -> bool:
    """Return whether one of some distributions provides a top-level module."""
    name = normalise(module)
    if name in declared and module not in _PROVIDERS:
        return True
    if module in _PROVIDERS or module in _WELL_KNOWN:
        return not declared.isdisjoint(_PROVIDERS.get(module, ()))
    # `python-x`, `pyx` and `x-sdk` provide `x`, and `x` may provide `x_client`.
    plain = name.replace("-", "")
    spellings = (plain, f"py{plain}", f"{plain}py", f"python{plain}", f"{plain}2", f"{plain}3")
    for other in declared:
        if other.replace("-", "") in spellings:
            return True
        extends_other = other not in _WELL_KNOWN and name.startswith(f"{other}-")
        is_kin = extends_other or f"-{name}-" in f"-{other}-"
        if is_kin and (module not in _NAMED_ALIKE or other.startswith(f"{name}-")):
            return True
    return False
