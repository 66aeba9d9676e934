"""Which distribution provides which module, as far as that can be known with nothing installed."""

from __future__ import annotations

import re
from functools import lru_cache

# Modules whose distribution has another name. The first is the one to suggest.
_PROVIDERS = {
    module: tuple(names.split(","))
    for module, names in (
        entry.split("=")
        for entry in """
        Bio=biopython Crypto=pycryptodome,pycrypto Cryptodome=pycryptodomex MySQLdb=mysqlclient OpenGL=pyopengl
        OpenSSL=pyopenssl PIL=pillow,pillow-simd agents=openai-agents allure=allure-pytest
        apiclient=google-api-python-client atlassian=atlassian-python-api attr=attrs barcode=python-barcode
        binance=python-binance bs4=beautifulsoup4,bs4 bson=pymongo,bson cairo=pycairo camelot=camelot-py
        cassandra=cassandra-driver chess=chess,python-chess community=python-louvain consul=python-consul
        cv2=opencv-python,opencv-python-headless,opencv-contrib-python,opencv-contrib-python-headless
        dateutil=python-dateutil decouple=python-decouple discord=discord-py,py-cord dns=dnspython docx=python-docx
        dotenv=python-dotenv,dotenv faiss=faiss-cpu,faiss-gpu ffmpeg=ffmpeg-python firecrawl=firecrawl-py fitz=pymupdf
        fpdf=fpdf2,fpdf frontmatter=python-frontmatter gi=pygobject git=gitpython github=pygithub gitlab=python-gitlab
        gnupg=python-gnupg google_auth_httplib2=google-auth-httplib2 googleapiclient=google-api-python-client
        googlesearch=googlesearch-python,google gridfs=pymongo grpc=grpcio jenkins=python-jenkins jose=python-jose
        jwt=pyjwt kafka=kafka-python ldap=python-ldap llama_cpp=llama-cpp-python magic=python-magic
        markdown_it=markdown-it-py mem0=mem0ai mpl_toolkits=matplotlib msoffcrypto=msoffcrypto-tool
        multipart=python-multipart,multipart mysql=mysql-connector-python nacl=pynacl newspaper=newspaper3k,newspaper4k
        newsapi=newsapi-python nmap=python-nmap odf=odfpy osgeo=gdal paho=paho-mqtt pdfminer=pdfminer-six,pdfminer
        pinecone=pinecone,pinecone-client pkg_resources=setuptools pptx=python-pptx psycopg2=psycopg2-binary,psycopg2
        pydantic_ai=pydantic-ai,pydantic-ai-slim pylab=matplotlib pythoncom=pywin32 pywintypes=pywin32
        readability=readability-lxml ruamel=ruamel-yaml serial=pyserial serpapi=google-search-results,serpapi
        skimage=scikit-image sklearn=scikit-learn slack=slack-sdk,slackclient slugify=python-slugify
        snappy=python-snappy socketio=python-socketio socks=pysocks speech_recognition=speechrecognition
        strands=strands-agents strands_tools=strands-agents-tools tabula=tabula-py tavily=tavily-python
        telegram=python-telegram-bot umap=umap-learn usb=pyusb vertexai=google-cloud-aiplatform weaviate=weaviate-client
        websocket=websocket-client whisper=openai-whisper whois=python-whois wikipediaapi=wikipedia-api win32api=pywin32
        win32com=pywin32 win32con=pywin32 wx=wxpython xdist=pytest-xdist yaml=pyyaml z3=z3-solver zmq=pyzmq
        """.split()  # noqa: SIM905
    )
}
# Modules that a distribution's own API cannot be used without, so that declaring it is enough.
_BRINGS = {
    "pydantic": "pydantic_core annotated_types typing_extensions",
    "toolpen": "pydantic typeguard",
    "mcp": "pydantic anyio starlette uvicorn",
    "fastmcp": "mcp",
    "fastapi": "pydantic starlette",
    "flask": "werkzeug jinja2",
    "boto3": "botocore",
    "requests": "urllib3",
    "pandas": "numpy",
    "sqlmodel": "sqlalchemy pydantic",
    "smolagents": "huggingface_hub",
    "langchain": "langchain_core",
    "langgraph": "langchain_core",
    "langchain-core": "pydantic",
    "crewai": "pydantic",
    "crewai-tools": "crewai",
    "openai": "pydantic",
    "openai-agents": "openai",
    "pydantic-ai": "pydantic",
    "pydantic-ai-slim": "pydantic",
    "pydantic-settings": "pydantic",
    "strands-agents": "pydantic",
    "google-api-python-client": "google httplib2",
    "protobuf": "google",
    "smolagents[toolkit]": "ddgs markdownify",
    "smolagents[transformers]": "accelerate torch numpy",
    "smolagents[all]": "smolagents[toolkit] smolagents[transformers] docker gradio litellm mcp openai",
    "mcp[cli]": "typer dotenv",
    "pydantic[email]": "email_validator",
    "fastapi[standard]": "httpx jinja2 uvicorn",
}
# What some distributions install for their own use. Importing that works, until they stop needing it.
_INSTALLS = {
    "smolagents": "requests rich jinja2 PIL dotenv",
    "crewai": "openai click dotenv openpyxl aiohttp httpx yaml",
    "langchain-core": "yaml tenacity",
    "fastmcp": "httpx dotenv rich",
    "openai": "httpx anyio",
    "python-docx": "lxml",
    "huggingface-hub": "yaml tqdm",
}
# A distribution named `these-something` is a plug-in, and says nothing of the module itself.
_WELL_KNOWN = frozenset(
    """
    aiohttp anthropic django fastapi flask httpx langchain markdown matplotlib mcp numpy openai pandas pydantic pytest
    redis requests scipy smolagents sqlalchemy torch transformers wikipedia
    """.split()  # noqa: SIM905
)


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def known_provider(module: str) -> str | None:
    """Return the distribution to install for a module, if this is known. A guess could name a stranger's package."""
    return (
        _PROVIDERS[module][0]
        if module in _PROVIDERS
        else normalise(module)
        if module in _WELL_KNOWN
        else None
    )


def installed_by(module: str, declared: frozenset[str]) -> str | None:
    """Return a declared distribution that is known to install a module for its own use."""
    return next(
        (
            name
            for name, modules in _INSTALLS.items()
            if name in declared and module in modules.split()
        ),
        None,
    )


def module_of(distribution: str) -> str | None:
    """Return the module of a distribution that is not named after it."""
    name = normalise(distribution)
    return next(
        (
            module
            for module, names in _PROVIDERS.items()
            if name in names and name != normalise(module)
        ),
        None,
    )


def with_companions(declared: frozenset[str]) -> frozenset[str]:
    """Add the distributions that come as a part of those declared."""
    found, pending = set(declared), list(declared)
    for name in pending:
        brought = _BRINGS.get(name, "langchain_core" if name.startswith("langchain-") else "")
        new = set(map(normalise, brought.split())) - found
        found |= new
        pending += new
    return frozenset(found)


@lru_cache(maxsize=1024)
def is_provided(module: str, declared: frozenset[str]) -> bool:
    """Return whether one of some distributions provides a top-level module."""
    name = normalise(module)
    if name in declared and module not in _PROVIDERS:
        return True
    if module in _PROVIDERS or module in _WELL_KNOWN:
        return not declared.isdisjoint(_PROVIDERS.get(module, ()))
    # As `python-x`, `pyx`, `x-sdk` and `x-cloud-storage` provide `x`, and `x` may provide `x_client`.
    plain = name.replace("-", "")
    return any(
        f"-{name}-" in f"-{other}-"
        or other.replace("-", "")
        in (plain, f"py{plain}", f"{plain}py", f"python{plain}", f"{plain}2", f"{plain}3")
        or (other not in _WELL_KNOWN and name.startswith(f"{other}-"))
        for other in declared
    )
