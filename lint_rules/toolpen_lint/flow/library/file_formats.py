"""Libraries that read or write the file whose path they are given."""

from __future__ import annotations

from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.values import UNKNOWN, Library, Value
from toolpen_lint.flow.library.files import PATH_KEYWORDS, access, mode_kind
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.frame import Call

# Methods that write to a path, whichever object has them.
_WRITING_METHODS = frozenset(
    expand(
        """
        savefig to_{csv,excel,parquet,json,pickle,html,feather} write_{csv,parquet,image,html,pdf}
        extractall save_screenshot get_screenshot_as_file write_{video,audio}file
        """
    )
)
# What these libraries call a path, besides the usual names.
_PATH_KEYWORDS = (
    *PATH_KEYWORDS,
    *expand(
        """
        buf doc dotenv_path file_name filename_or_{obj,stream,url} path_or_{buffer,fp,stream}
        pdf_{file,path} pptx savefile source_file target uri
        """
    ),
)
# Libraries whose objects are documents in memory. Only `DISTINCTIVE_METHODS` take them to a file.
_DOCUMENTS = "docx PIL openpyxl pptx fitz pymupdf gtts qrcode pikepdf"
DOCUMENT_PACKAGES = frozenset(_DOCUMENTS.split())
_WHISPERS = "whisper whisperx faster_whisper mlx_whisper"
# Methods whose names say less: each with the packages in which it takes a path, and where.
# The first argument that is present counts, so a path that comes last is listed from the end.
_PACKAGE_METHODS: dict[str, tuple[str, Kind, tuple[str | int, ...]]] = table(
    ("save", (_DOCUMENTS, Kind.WRITE, (0, "stream", *_PATH_KEYWORDS))),
    ("output", ("fpdf", Kind.WRITE, (0, "name"))),
    ("export", ("pydub", Kind.WRITE, (0, "out_f"))),
    ("write", ("pypdf PyPDF2", Kind.WRITE, (0, "stream", "fileobj"))),
    ("write_excel write_json", ("polars", Kind.WRITE, (0, "workbook", "file"))),
    ("screenshot pdf storage_state", ("playwright", Kind.WRITE, ("path",))),
    ("set_input_files", ("playwright", Kind.READ, ("files", 1, 0))),
    ("add_picture", ("docx pptx", Kind.READ, (0, "image_path_or_stream", "image_file"))),
    ("convert convert_local", ("markitdown docling", Kind.READ, (0, "source", "path"))),
    ("transcribe load_audio", (_WHISPERS, Kind.READ, (0, "audio", "file"))),
    ("upload_file", ("boto3", Kind.READ, (0, "Filename"))),
    ("download_file", ("boto3", Kind.WRITE, ("Filename", 2, 1, 0))),
    ("fput_object", ("minio", Kind.READ, (2, "file_path"))),
    ("fget_object", ("minio", Kind.WRITE, (2, "file_path"))),
    ("upload_from_filename", ("google", Kind.READ, (0, "filename"))),
    ("download_to_filename", ("google", Kind.WRITE, (0, "filename"))),
    ("attach_file", ("atlassian", Kind.READ, (0, "filename"))),
    ("add_attachment", ("atlassian jira", Kind.READ, (1, "attachment", "filename"))),
    ("files_upload files_upload_v2", ("slack_sdk", Kind.READ, ("file",))),
    ("send_file", ("telethon", Kind.READ, (1, "file"))),
    ("download_media", ("telethon", Kind.WRITE, (1, "file"))),
    ("put", ("paramiko", Kind.READ, (0, "localpath"))),
    ("get", ("paramiko", Kind.WRITE, (1, "localpath"))),
)
METHODS = _WRITING_METHODS | _PACKAGE_METHODS.keys()
DISTINCTIVE_METHODS = _WRITING_METHODS | {"save", "add_picture"}
PACKAGES = frozenset(name for entry in _PACKAGE_METHODS.values() for name in entry[0].split())


def _access_path_or_url(call: Call, kind: Kind, path: Value) -> None:
    if "://" in getattr(path, "prefix", ""):
        call.emit(Kind.CONNECT, path)
    else:
        access(call, kind, path)


def _using(kind: Kind | None, *keys: str | int) -> FunctionModel:
    """Make the model of a function with a path at one of these arguments, or else the first.

    With no `kind`, its second argument is a mode such as "rb".
    """

    def model(call: Call) -> Value:
        path = call.find(*(keys or (0, *_PATH_KEYWORDS)))
        if path is not None:
            _access_path_or_url(call, kind or mode_kind(call.find(1, "mode")), path)
        return Library(f"{call.name}()")

    return model


def _all_of(*models: FunctionModel) -> FunctionModel:
    """Return the model of a function that takes several paths, from a model for each."""

    def model(call: Call) -> Value:
        for each in models:
            each(call)
        return UNKNOWN

    return model


def by_method(call: Call, method: str) -> Value | None:
    """Recognise the reading or saving of a document, an image or a table."""
    keys: tuple[str | int, ...] = (0, *_PATH_KEYWORDS)
    kind = Kind.WRITE
    if method in _PACKAGE_METHODS:
        packages, kind, keys = _PACKAGE_METHODS[method]
        if call.name.partition(".")[0] not in packages.split():
            return None
    elif method not in _WRITING_METHODS or _is_namesake(call, method):
        return None
    path = call.find(*keys)
    if path is not None:
        call.name = method
        _access_path_or_url(call, kind, path)
    return UNKNOWN


def _is_namesake(call: Call, method: str) -> bool:
    """Return whether this takes no path, as in `pydantic_core.to_json` and `.str.extractall`."""
    if method == "extractall":
        return call.owner_name == "str"
    is_function = "." in call.name and "()" not in call.name  # Of a module, and of no table.
    return method.startswith("to_") and is_function


MODELS: dict[str, FunctionModel] = table(
    (
        """
        pandas.read_{csv,excel,json,parquet,table,feather,xml,html,fwf,hdf,orc,sas,spss,stata}
        polars.{read,scan}_{csv,parquet,ndjson,ipc} polars.read_{excel,json} pandas.ExcelFile
        geopandas.read_file pyarrow.parquet.{read_table,ParquetFile} xarray.open_dataset
        numpy.{loadtxt,genfromtxt,fromfile} scipy.io.{loadmat,wavfile.read}
        PIL.Image.open cv2.{imread,VideoCapture} imageio.{,v2.,v3.}imread skimage.io.imread
        matplotlib.{pyplot,image}.imread pdf2image.convert_from_path pydicom.dcmread
        docx.Document pptx.Presentation openpyxl.load_workbook xlrd.open_workbook docx2txt.process
        {fitz,pymupdf}.{open,Document} {pdfplumber,pikepdf,pikepdf.Pdf}.open
        pdfminer.high_level.extract_text pymupdf4llm.to_markdown
        {xml.etree.ElementTree,xml.dom.minidom,lxml.etree,lxml.html,defusedxml.ElementTree}.parse
        soundfile.read {librosa,torchaudio}.load pydub.AudioSegment.from_{file,mp3,wav}
        moviepy.{,editor.}{Video,Audio}FileClip ffmpeg.{input,probe} scapy.all.rdpcap
        duckdb.read_{csv,json,parquet} nbformat.read
        googleapiclient.http.MediaFileUpload dotenv.dotenv_values
        langchain_community.document_loaders.{PyPDF,PyMuPDF,Text,CSV,JSON,Docx2txt,Directory}Loader
        """,
        _using(Kind.READ),
    ),
    (
        """
        numpy.{save,savez,savez_compressed,savetxt} scipy.io.{savemat,wavfile.write}
        cv2.{imwrite,VideoWriter} imageio.{,v2.,v3.}imwrite matplotlib.pyplot.{savefig,imsave}
        pandas.ExcelWriter xlsxwriter.Workbook soundfile.write matplotlib.image.imsave
        reportlab.{pdfgen.canvas.Canvas,platypus.SimpleDocTemplate} logging.FileHandler
        """,
        _using(Kind.WRITE),
    ),
    ("{pypdf,PyPDF2}.PdfReader", _using(Kind.READ, 0, "stream")),
    ("torch.save joblib.dump nbformat.write", _using(Kind.WRITE, 1, "f", "fp", "filename")),
    ("torchaudio.save", _using(Kind.WRITE, 0, "uri", "filepath")),  # Its `src` is the sound.
    ("pyarrow.parquet.write_table", _using(Kind.WRITE, 1, "where")),
    ("pypandoc.convert_text", _using(Kind.WRITE, 5, "outputfile")),
    ("pypandoc.convert_file", _all_of(_using(Kind.READ), _using(Kind.WRITE, 4, "outputfile"))),
    (
        "shutil.make_archive",
        _all_of(
            _using(Kind.WRITE, 0, "base_name"),
            _using(Kind.READ, 2, "root_dir"),
            _using(Kind.READ, 3, "base_dir"),
        ),
    ),
    ("h5py.File soundfile.SoundFile pedalboard.io.AudioFile rasterio.open", _using(None)),
)
