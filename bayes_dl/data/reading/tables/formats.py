"""A file of any format as sheets, each format by its own library."""

import bz2
import gzip
import io
import json
import lzma
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import NoTable, Sheet, likeliest
from bayes_dl.data.reading.tables.delimited import read_delimited
from bayes_dl.data.reading.tables.nested import sheets_in
from bayes_dl.data.reading.tables.workbooks import read_workbook
from bayes_dl.errors import InputError

MAX_BYTES = 500_000_000
TEXT = (".csv", ".tsv", ".txt", ".dat", ".tab", ".iqdat")
EXCEL = (".xlsx", ".xlsm", ".xls")
OTHERS = (".ods", ".xlsb", ".gz", ".json", ".rda", ".rdata", ".rds", ".sav", ".mat")
_NOT_READ = {
    r"\.(edat|emrg)\d?": "E-Prime's own file. Export it from E-DataAid as tab-separated text",
    r"\.psydat": "PsychoPy's own file. Use the .csv that it saves beside it",
    r"\.dta": "a Stata file. Export it with `export delimited`",
    r"\.sas7bdat": "a SAS file. Export it with PROC EXPORT as CSV",
    r"\.numbers": "an Apple Numbers file. Export it from Numbers as CSV",
    r"\.(jasp|omv)": "a JASP or jamovi file. Export its data as CSV",
    r"\.(parquet|feather|pkl|pickle|h5)": "for pandas to open. Give the DataFrame, or save it with to_csv",
    r"\.(zip|7z|rar|tar|jrzip)": "an archive. Unpack it, and give the folder",
}
_PACKED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_JSON = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
_NOT_SPACE = re.compile(r"\S")


def load(path: Path, naming: Naming) -> list[Sheet]:
    """Give the tables in a file: one, or each worksheet or variable that names enough roles."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    suffix = plain.suffix.lower()
    whole = Sheet(str(path), path=path, stem=plain.stem.strip())
    try:
        if not path.is_file():
            raise InputError(f"There is no file or folder {str(path)!r}. Check the name and the folder.")
        for pattern, advice in _NOT_READ.items():
            if re.fullmatch(pattern, suffix):
                raise NoTable(f"{path} is {advice}.")
        content = _unpacked(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of styles, classes and extensions that the libraries drop.
            if suffix in (*EXCEL, ".ods", ".xlsb"):
                return read_workbook(whole, content, suffix, naming)
            if suffix in OTHERS or _JSON.match(content):
                found = sheets_in(_variables(path, content, suffix), whole, naming)
                return likeliest(
                    whole, {sheet: naming.score(sheet.header) for sheet in found}, "Variables", naming
                )
        return [read_delimited(whole, content, naming)]
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(
            f"{path} needs a package: pip install {error.name}. Or save it as CSV UTF-8."
        ) from None
    except Exception as error:  # A damaged file fails in each library in its own way.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
        if isinstance(error, UnicodeError) and suffix not in EXCEL + OTHERS:
            raise NoTable(
                f"{path} is not a text table, or a format that we know. Save it as CSV UTF-8."
            ) from None
        kind = "an Excel workbook" if suffix in EXCEL else f"what {path.suffix} stands for"
        raise InputError(
            f"{path} is empty, damaged, password-protected or not {kind} ({error}). Open it in its own "
            "program and save it again, best as CSV UTF-8."
        ) from None


def _check_size(path: object, size: int, when: str = " once unpacked") -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} is at least {size / 1e6:,.0f} MB{when}, and the limit is {MAX_BYTES / 1e6:,.0f} MB a "
            "file. Remove the columns that are not needed, or split it by participant."
        )


def _unpacked(path: Path) -> bytes:
    _check_size(path, path.stat().st_size, "")
    content = path.read_bytes()
    while content.startswith(tuple(_PACKED)):
        opener = next(opener for mark, opener in _PACKED.items() if content.startswith(mark))
        content = opener(io.BytesIO(content)).read(MAX_BYTES + 1)
        _check_size(path, len(content))
    if content.startswith(b"PK\3\4"):
        _check_size(path, sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(content)).infolist()))
    return content


def _variables(path: Path, content: bytes, suffix: str) -> object:
    """Give what R, SPSS, MATLAB or JSON holds. Each library is imported only when it is needed."""
    if suffix in (".rda", ".rdata", ".rds"):
        return _r_variables(content)
    if suffix == ".sav":
        import pyreadstat

        about = pyreadstat.read_sav(io.BytesIO(content), metadataonly=True)[1]
        _check_size(path, (about.number_rows or 0) * sum(about.variable_storage_width.values()))
        return pyreadstat.read_sav(io.BytesIO(content))[0]
    if suffix == ".mat":
        from scipy.io import loadmat

        if content.startswith(b"MATLAB 7.3"):
            raise InputError(f"{path} is in MATLAB's format 7.3. Save it with '-v7', or use writetable.")
        _check_matlab_size(path, content)
        variables = loadmat(io.BytesIO(content), simplify_cells=True)
        return {name: value for name, value in variables.items() if not name.startswith("__")}
    return _json_documents(content.decode("utf-8-sig"))


def _json_documents(text: str) -> object:
    """Give one document, or a list of them, as JATOS puts one result after another."""
    documents = []
    start = _NOT_SPACE.search(text)
    while start:
        document, end = json.JSONDecoder().raw_decode(text, start.start())
        documents.append(document)
        start = _NOT_SPACE.search(text, end)
    return documents[0] if len(documents) == 1 else documents


def _r_variables(content: bytes) -> object:
    """Convert a workspace's variables one by one: rdata fails on many functions and fitted models."""
    import rdata
    from rdata.parser import RObjectType

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": _r_data_frame}
    convert = rdata.conversion.SimpleConverter(constructors, default_encoding="utf-8").convert
    link: Any = rdata.parser.parse_file(io.BytesIO(content)).object
    if link.info.type != RObjectType.LIST:
        return convert(link)  # An .rds file holds one value with no name.
    variables: dict[str, object] = {}
    while link.info.type == RObjectType.LIST:
        name = convert(link.tag)
        value, link = link.value
        try:
            variables[name] = convert(value)
        except Exception:
            # A data frame that fails may be the trials, so that is never passed over.
            attributes = (
                rdata.conversion.convert_attrs(value, convert) if value.info.type == RObjectType.VEC else {}
            )
            if "data.frame" in attributes.get("class", ()):
                raise
            variables[name] = None
    return {name: value for name, value in variables.items() if value is not None}


def _r_data_frame(columns: Any, attributes: Any) -> Any:
    """Build a data frame whose columns may be matrices, as `scale()` and `poly()` leave them, or lists."""
    import rdata

    flat = {}
    for name, column in columns.items():
        if getattr(column, "ndim", 1) == 2 and column.shape[1] == 1:
            flat[name] = np.asanyarray(column)[:, 0]
        elif getattr(column, "ndim", 1) == 2:
            flat |= {f"{name}.{i}": values for i, values in enumerate(np.asanyarray(column).T, 1)}
        elif not isinstance(column, list | dict):
            flat[name] = column
    return rdata.conversion.dataframe_constructor(flat, attributes)


def _check_matlab_size(path: Path, content: bytes) -> None:
    """After 128 bytes, each variable has a type and a length. Type 15 is packed, and starts with its own."""
    tag = struct.Struct("<II" if content[126:128] == b"IM" else ">II")
    at = 128
    size = 0
    while content.startswith(b"MATLAB") and at + 8 < len(content):
        kind, length = tag.unpack_from(content, at)
        if kind == 15:
            size += tag.unpack(zlib.decompressobj().decompress(content[at + 8 : at + 4096], 8))[1]
        at += 8 + length
    _check_size(path, size)
