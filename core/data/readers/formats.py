"""Identifies a file's format from its contents, since extensions are often wrong."""

import re
from enum import StrEnum

from core.util.errors import InputError

# The extensions that file dialogs offer, and that identify the table in a zip archive.
TABLE_EXTENSIONS = (
    *("csv", "tsv", "tab", "txt", "dat", "xlsx", "xlsm", "xls", "ods", "parquet"),
    *("sav", "zsav", "por", "dta", "sas7bdat", "xpt"),
)
COMPRESSED_EXTENSIONS = ("gz", "bz2", "xz", "zip")
_SIGNATURE_BYTES = 4096


class Format(StrEnum):
    TEXT = "text"
    XLSX = "xlsx"
    XLSB = "xlsb"
    XLS = "xls"
    ODS = "ods"
    PARQUET = "Parquet"
    SPSS = "SPSS"
    SPSS_PORTABLE = "SPSS portable"
    STATA = "Stata"
    SAS = "SAS"
    SAS_TRANSPORT = "SAS transport"
    GZIP = "gzip"
    BZIP2 = "bzip2"
    XZ = "xz"
    ZIP = "zip"


COMPRESSED_FORMATS = (Format.GZIP, Format.BZIP2, Format.XZ, Format.ZIP)
WORKBOOK_FORMATS = (Format.XLSX, Format.XLSB, Format.XLS, Format.ODS)

_SIGNATURES = {
    Format.ZIP: rb"PK(?:\x03\x04|\x05\x06)",
    Format.XLS: rb"\xd0\xcf\x11\xe0",
    Format.PARQUET: rb"PAR1\x15",
    Format.SPSS: rb"\$FL[23]@\(#\)",
    Format.SPSS_PORTABLE: rb".{40}ASCII SPSS PORT FILE",
    Format.STATA: rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    Format.SAS: rb"\x00{12}\xc2\xea\x81\x60",
    Format.SAS_TRANSPORT: rb"HEADER RECORD\*{7}LIB",
    Format.GZIP: rb"\x1f\x8b",
    Format.BZIP2: rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    Format.XZ: rb"\xfd7zXZ\x00",
}
_UNSUPPORTED_SIGNATURES = {
    "a PDF document": rb"\s*%PDF",
    "an HTML page": rb"(?i)\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head>|body|meta |table)",
    "an XML document": rb"(?i)\s*<(?:\?xml|!doctype)",
    "a JSON file": rb'\s*(?:(?:\[\s*)?\{\s*"|\[\s*\[\s*["\d-])',
    "an RTF document": rb"\{\\rtf",
    "an R data file": rb"RD[ABX][23]\n|X\n\x00\x00\x00[\x02\x03]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1\x00",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80(?:[\x04\x05]\x95|[\x02\x03][c\]}(])",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\x00-\x08\x11]",
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard (?:Jet|ACE) DB",
    "a dBase table": rb"[\x03\x83\x8b].[\x01-\x0c][\x01-\x1f].{8}\x00\x00",
    "a SAS format catalog": rb"\x00{12}\xc2\xea\x81\x63",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\*",
    "a tar archive": rb".{257}ustar(?:\x00|  \x00)",
    "a 7z archive": rb"7z\xbc\xaf\x27\x1c",
    "a RAR archive": rb"Rar!\x1a\x07",
    "a Zstandard file": rb"\x28\xb5\x2f\xfd",
    "an LZ4 file": rb"\x04\x22\x4d\x18",
    "a PNG image": rb"\x89PNG",
    "a JPEG image": rb"\xff\xd8\xff",
    "a GIF image": rb"GIF8[79]a",
    "a TIFF image": rb"II\*\x00|MM\x00\*",
}
# Documents that are zip archives, each with a member that identifies it.
_UNSUPPORTED_MEMBERS = {
    "a Word document": r"word/document\.xml",
    "a PowerPoint presentation": r"ppt/presentation\.xml",
    "an Apple Numbers or Pages document": r"Index/Document\.iwa",
    "an OpenDocument text or presentation": r"content\.xml",
    "a NumPy archive": r"[^/]*\.npy",
}


def detect_format(data: bytes, name: str) -> Format:
    """Return the format of `data`. Raise InputError, naming the format, if it is known but unsupported."""
    prefix = data[:_SIGNATURE_BYTES]
    detected = next((key for key, pattern in _SIGNATURES.items() if re.match(pattern, prefix, re.S)), None)
    if detected is Format.ZIP:
        return _detect_zip_format(data, name)
    if (
        detected is Format.XLS
        and _has_ole_stream(data, "WordDocument")
        and not _has_ole_stream(data, "Workbook")
    ):
        raise _create_unsupported_format_error(name, "a Word document")
    if detected is None and prefix[:4] == data[-4:] == b"PAR1":
        return Format.PARQUET
    if detected is None:
        reject_unsupported_format(data, name)
    return detected or Format.TEXT


def reject_unsupported_format(data: bytes, name: str) -> None:
    for description, pattern in _UNSUPPORTED_SIGNATURES.items():
        if re.match(pattern, data[:_SIGNATURE_BYTES], re.S):
            raise _create_unsupported_format_error(name, description)


def _has_ole_stream(compound_file: bytes, stream_name: str) -> bool:
    return f"{stream_name}\0".encode("utf-16-le") in compound_file


def _detect_zip_format(data: bytes, name: str) -> Format:
    from core.data.readers.compression import open_zip_from_bytes, translate_archive_errors

    with translate_archive_errors(name, "zip archive or workbook"), open_zip_from_bytes(data) as archive:
        members = archive.namelist()
        if "mimetype" in members:
            with archive.open("mimetype") as mimetype:
                if b"opendocument.spreadsheet" in mimetype.read(100):
                    return Format.ODS
    normalized = {member.replace("\\", "/").lower() for member in members}
    if "xl/workbook.xml" in normalized:
        return Format.XLSX
    if "xl/workbook.bin" in normalized:
        return Format.XLSB
    for description, pattern in _UNSUPPORTED_MEMBERS.items():
        if any(re.fullmatch(pattern, member) for member in members):
            raise _create_unsupported_format_error(name, description)
    return Format.ZIP


def _create_unsupported_format_error(name: str, description: str) -> InputError:
    return InputError(f"{name} is {description}, which is not supported. Save its table as CSV or xlsx.")
