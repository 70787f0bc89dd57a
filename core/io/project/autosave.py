"""Autosaved work: a directory with the members of a .plumb archive, written incrementally."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from core.io.project import document
from core.io.project.atomic import open_for_atomic_write
from core.util.arrays import Progress, ignore_progress
from core.workspace.state import State

if TYPE_CHECKING:
    from core.io.project.packing import DocumentPacker

_METADATA_FILENAME = "about.json"


class AutosaveMetadata(msgspec.Struct):
    """The document that an autosave belongs to. Names are bytes, since a path need not be valid text."""

    # UTF-8, since the file system's encoding may not represent the title.
    title: bytes = msgspec.field(name="title", default=b"")
    # The document's path, if it has one.
    path: bytes = msgspec.field(name="path", default=b"")
    # The revision of that file on which the work is based.
    revision: str = msgspec.field(name="revision", default="")


class Autosave:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._body_path = directory / document.BODY_MEMBER
        self._packer: DocumentPacker | None = None

    @property
    def modified_time(self) -> float | None:
        """The time of the last write, or None if the directory holds no document."""
        try:
            return self._body_path.stat().st_mtime
        except OSError:
            return None

    @property
    def metadata(self) -> AutosaveMetadata:
        try:
            return msgspec.json.decode(
                (self.directory / _METADATA_FILENAME).read_bytes(), type=AutosaveMetadata
            )
        except OSError, msgspec.DecodeError:
            return AutosaveMetadata()

    def write_state(
        self, state: State, metadata: AutosaveMetadata, progress: Progress = ignore_progress
    ) -> None:
        """Write new members, then replace the JSON, then delete unreferenced members."""
        from core.io.project.packing import DocumentPacker  # Deferred: it imports polars.

        if self._packer is None or not self.directory.exists():
            self.directory.mkdir(mode=0o700, exist_ok=True)
            self._packer = DocumentPacker(self._write_member_file)
            self._packer.written_members = {
                member_path.name for member_path in self.directory.glob("*.parquet")
            }
            self._write_member_file(document.HEADER_MEMBER, document.encode_format_version_header())
        body = self._packer.write_members_and_encode_json_body(state, progress)
        if has_new_metadata := metadata != self.metadata:
            # A crash must not leave stale metadata.
            (self.directory / _METADATA_FILENAME).unlink(missing_ok=True)
        self._write_member_file(document.BODY_MEMBER, body)
        if has_new_metadata:
            self._write_member_file(_METADATA_FILENAME, msgspec.json.encode(metadata))
        for name in self._packer.written_members - {
            name.decode() for name in re.findall(rb"\w{24}\.parquet", body)
        }:
            self._packer.written_members.remove(name)
            (self.directory / name).unlink(missing_ok=True)

    def delete_saved_files(self) -> None:
        """Delete the autosaved document. Its members are deleted too: they may hold since-deleted cells."""
        self._body_path.unlink(missing_ok=True)
        self._packer = None
        for member_path in self.directory.glob("*.parquet"):
            member_path.unlink(missing_ok=True)

    def read_state(self, progress: Progress = ignore_progress) -> State:
        return document.decode_document(
            "The unsaved work", lambda name: (self.directory / name).read_bytes(), progress
        )

    def _write_member_file(self, name: str, content: bytes) -> None:
        with open_for_atomic_write(self.directory / name) as file:
            file.write(content)
