"""Files that travel to and from an agent."""

import codecs
import io
import mimetypes
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from email.message import Message
from fnmatch import fnmatchcase

UNKNOWN_TYPE = "application/octet-stream"
TEXT_TYPES = (
    "text/*",
    "application/json",
    "application/xml",
    "application/yaml",
    "application/toml",
)
_OTHER_TEXT_TYPES = (
    "application/*+json",
    "application/*+xml",
    "application/javascript",
    "application/sql",
    "application/x-ndjson",
    "application/x-sh",
    "application/x-yaml",
)
_USUAL_NAMES = {
    "application/x-pdf": "application/pdf",
    "image/jpg": "image/jpeg",
    "image/pjpeg": "image/jpeg",
    "image/x-png": "image/png",
}

# Python's own table, not the machine's, so that a name means the same type everywhere.
_TYPES_BY_NAME = mimetypes.MimeTypes()
for _type, _suffixes in {
    "application/toml": "toml",
    "application/vnd.oasis.opendocument.presentation": "odp",
    "application/vnd.oasis.opendocument.spreadsheet": "ods",
    "application/vnd.oasis.opendocument.text": "odt",
    "application/vnd.ms-excel.sheet.macroenabled.12": "xlsm",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/x-ndjson": "jsonl ndjson",
    "application/yaml": "yaml yml",
    "image/webp": "webp",
    "text/markdown": "md markdown",
    "text/plain": "cfg conf cpp cs diff go ini java jsx kt log patch php rb rs rst sql tex ts tsx",
}.items():
    for _suffix in _suffixes.split():
        _TYPES_BY_NAME.add_type(_type, f".{_suffix}")


def matches(media_type: str, patterns: Iterable[str]) -> bool:
    """Whether a media type, its parameters aside, fits one of patterns such as `image/*`."""
    bare = _bare(media_type)
    return any(fnmatchcase(bare, _bare(pattern)) for pattern in patterns)


def _bare(media_type: str) -> str:
    bare = media_type.partition(";")[0].strip().lower()
    return _USUAL_NAMES.get(bare, bare)


def for_model(file: "File") -> "File":
    """The file with a media type that providers take: bare, in lower case, by its usual name."""
    return replace(file, media_type=_bare(file.media_type))


def suffix_for(media_type: str) -> str:
    return _TYPES_BY_NAME.guess_extension(_bare(media_type)) or ""


@dataclass(frozen=True)
class File:
    """A file's bytes, or its URL. With no `media_type`, the name tells it."""

    name: str
    content: bytes | None = field(default=None, repr=False)
    _: KW_ONLY
    media_type: str = ""
    url: str | None = None

    def __post_init__(self) -> None:
        if (self.content is None) == (self.url is None):
            raise ValueError(f"File {self.name!r} needs either content or a url, and not both.")
        if not isinstance(self.content, bytes | None):
            raise TypeError(f"File {self.name!r} needs bytes as content. Use text.encode().")
        guess, packing = _TYPES_BY_NAME.guess_type(f"/{self.name}")
        # Browsers on Windows label every CSV file as an Excel workbook.
        labelled = _bare(self.media_type)
        mislabelled = guess == "text/csv" and labelled == "application/vnd.ms-excel"
        if labelled in ("", UNKNOWN_TYPE) or mislabelled:
            object.__setattr__(self, "media_type", guess if guess and not packing else UNKNOWN_TYPE)


def is_text(file: File) -> bool:
    return matches(file.media_type, TEXT_TYPES + _OTHER_TEXT_TYPES)


def read_text(file: File) -> str:
    """Decode in the charset that the media type names, or UTF-8. Raises `ValueError` if wrong."""
    header = Message()
    header["content-type"] = file.media_type
    charset = header.get_content_charset("utf-8")
    problem = ValueError(
        f"The file {file.name!r} is not {charset} text. Save it as UTF-8, or name its encoding "
        "in its media type, as in 'text/plain; charset=utf-16'."
    )
    try:
        # These two encode host names, and take quadratic time on anything longer.
        if codecs.lookup(charset).name in ("idna", "punycode"):
            raise LookupError(charset)
        text = io.TextIOWrapper(io.BytesIO(file.content or b""), encoding=charset).read()
    except (ValueError, LookupError) as error:
        raise problem from error
    if "\0" in text:
        raise problem
    return text.removeprefix("\ufeff")
