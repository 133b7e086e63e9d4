"""Reading and writing whole files, gzipped or not. The path "-" is standard input or standard output.

A message about a file that is read does not name it: the caller does that, with `about`.
"""

import gzip
import io
import logging
import os
import secrets
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import IO, TypeAlias, cast

from sepset.core import interrupts
from sepset.core.errors import InputError, TooLarge
from sepset.formats import foreign

FilePath: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 4_000_000_000  # once unpacked
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]

_PLAIN_TEXT = bytes(range(ord(" "), ord("~") + 1)) + b"\t\n\r"  # A file of only these needs no guess.
_PACKED_HEAD_BYTES = 4096  # which hold gzip's header, and the start of what it packs
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
_CHUNK_BYTES = 1 << 20
_UNMEASURED_BYTES = 1 << 28  # that are kept while unpacking, before the whole size is known
_READ_BINARY = os.O_RDONLY | getattr(os, "O_BINARY", 0)  # Only Windows has the second.
GZIP_SIGNATURE = b"\x1f\x8b"
_GZIP_LEVEL = 4  # Higher levels take much longer, and gain little.


# Names


def is_standard_stream(path: FilePath) -> bool:
    """Whether `path` is "-"."""
    return str(path) == "-"


def name_of(path: FilePath) -> str:
    """What a message calls a file that is read."""
    return "standard input" if is_standard_stream(path) else str(path)


def extension(path: FilePath) -> str:
    """The extension that gives the format, in lower case: ".csv" for "Data.CSV.gz"."""
    # Making a `Path` is slow, and is needed only for a folder with a slash at its end.
    name = os.path.basename(path) or Path(path).name  # noqa: PTH119
    stem, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return dot + suffix if stem and suffix else ""


def _is_folder(path: FilePath) -> bool:
    return os.path.isdir(Path(path))  # noqa: PTH112 - `Path.is_dir` raises an error for a name that is too long.


class about:
    """A context that puts the file's name in front of any `InputError` or `TooLarge`."""

    def __init__(self, path: FilePath) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise InputError(f"{name_of(self._path)}: {error}") from None
        if isinstance(error, TooLarge):
            raise TooLarge(f"{name_of(self._path)}: {error}") from None


# Reading bytes


def opened(path: FilePath) -> AbstractContextManager[IO[bytes]]:
    """A file or standard input, open for reading its bytes as they are."""
    if is_standard_stream(path):
        return nullcontext(sys.stdin.buffer)
    refuse_foreign(path)
    return Path(path).open("rb")


def refuse_foreign(path: FilePath) -> None:
    """Refuse a file whose first bytes show it to be of a kind that `foreign` names. A pipe is left unread."""
    if Path(path).is_file():
        with suppress(OSError), Path(path).open("rb") as stream:
            foreign.refuse(stream.read(foreign.HEAD_BYTES))


def head(path: FilePath) -> bytes:
    """The first bytes of a file, unpacked; none if it cannot be read. A pipe is left unread."""
    first_bytes = b""
    with suppress(OSError, zlib.error):  # The second says that the file is not packed.
        if Path(path).is_file():
            with Path(path).open("rb") as stream:
                first_bytes = stream.read(_PACKED_HEAD_BYTES)
            return zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(first_bytes, foreign.HEAD_BYTES)
    return first_bytes


class read_errors:
    """A context in which a failure to read or to unpack a file is an `InputError`."""

    def __init__(self, path: FilePath) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        if isinstance(error, (EOFError, zlib.error, gzip.BadGzipFile)):
            raise InputError(f"the gzip data is damaged or cut short ({error})") from None
        if isinstance(error, OSError):
            if _is_folder(self._path):
                raise InputError("this is a folder, which only fit, score and decode take; give one file") from None
            raise InputError(f"cannot be read: {error.strerror}") from None


def read_bytes(path: FilePath) -> bytes:
    """All of a file, unpacked. An empty one is refused, and so is one of the kinds that `foreign` names."""
    with read_errors(path):
        data = _stored_bytes(path)
        if data.startswith(GZIP_SIGNATURE):
            data = _unpacked(data)
    if not data or data.isspace():
        raise InputError("the file is empty")
    foreign.refuse(data)
    return data


def _stored_bytes(path: FilePath) -> bytes:
    if is_standard_stream(path):
        return b"".join(chunks(sys.stdin.buffer))
    descriptor = os.open(path, _READ_BINARY)  # Making a file object takes longer than reading a small file.
    try:
        status = os.fstat(descriptor)
        check_size(status.st_size)
        is_regular = stat.S_ISREG(status.st_mode)
        if is_regular and status.st_size < _CHUNK_BYTES:
            data = os.read(descriptor, status.st_size + 1)
            if len(data) == status.st_size:
                return data
            os.lseek(descriptor, 0, os.SEEK_SET)
        with open(descriptor, "rb", closefd=False) as stream:
            return stream.read() if is_regular else b"".join(chunks(stream))  # A pipe does not tell its size.
    finally:
        os.close(descriptor)


def _unpacked(data: bytes) -> bytes:
    """A large file is measured before it is kept, so one past the limit takes little memory to refuse."""
    unpacking = chunks(gzip.GzipFile(fileobj=io.BytesIO(data)))
    kept = list(islice(unpacking, _UNMEASURED_BYTES // _CHUNK_BYTES))
    remaining_bytes = sum(map(len, unpacking))
    if remaining_bytes:
        return gzip.decompress(data)
    return b"".join(kept)


def check_size(size: int) -> None:
    """Refuse a file of `size` bytes that is over the limit."""
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"it holds over {MAX_FILE_BYTES / 1e9:g} GB once unpacked, the limit for one file")


def chunks(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """The bytes of a stream, a piece at a time. It is refused as soon as it passes the limit."""
    size = 0
    while chunk := stream.read(_CHUNK_BYTES):
        size += len(chunk)
        check_size(size)
        yield chunk


# Reading text


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """All of a file, unpacked and decoded as `decode_text` does it."""
    return decode_text(read_bytes(path), encoding)


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Bytes as text, in one of `ENCODINGS` unless another is named, with every line ending made a newline."""
    if encoding is None:
        encoding = guess_encoding(data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot be read as {encoding} text ({error}); name its encoding") from None
    if not text or text.isspace():
        raise InputError("the file is empty")
    refuse_nulls(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text


def refuse_nulls(text: str, first_line: int = 1) -> None:
    """Refuse a text that holds a null character."""
    first_null = text.find("\0")
    if first_null >= 0:
        line = first_line + text.count("\n", 0, first_null)
        raise InputError(f"line {line} holds a null character; the file is damaged, or no text")


def is_plain_text(data: bytes) -> bool:
    """Whether the bytes are all ASCII's printed characters and white space."""
    return not data.translate(None, _PLAIN_TEXT)


def guess_encoding(data: bytes) -> str:
    """One of `ENCODINGS`. A guess that could be wrong is logged."""
    if data and is_plain_text(data):
        return "utf-8"
    import chardet

    encoding = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data))["encoding"]
    if encoding is None:
        raise InputError("this is not a text file, or it holds control characters; if it is text, name its encoding")
    if not encoding.lower().startswith("utf") and not data.isascii():
        logging.getLogger(__name__).info("Read as %s text; if letters look wrong, pass --encoding.", encoding)
    return encoding


# Writing


def check_writable(path: FilePath) -> None:
    """Refuse, before any long work, a path that has no folder or is one."""
    if _is_folder(path):
        raise InputError(f"{path} is a folder; give a file name")
    if not _is_folder(Path(path).absolute().parent):
        raise InputError(f"{path} cannot be written: there is no folder {Path(path).parent}")


@contextmanager
def writing(path: FilePath) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace `path` once all are written. Until then, an earlier file stays whole.

    They are gzipped if the name ends in .gz.
    """
    if is_standard_stream(path):
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    try:
        with interrupts.raised(), _replacing(Path(path)) as stream:
            if str(path).lower().endswith(".gz"):
                # With no name or time in it, the same content gives the same file.
                with gzip.GzipFile("", "wb", compresslevel=_GZIP_LEVEL, fileobj=stream, mtime=0) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield stream
    except BrokenPipeError:
        raise  # The reader of a pipe has gone, which is no mistake of the user's.
    except OSError as error:
        check_writable(path)  # It has plainer words for the usual causes.
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream to a draft beside `path`, which takes its place if the block ends well, and is removed if not."""
    try:
        earlier_mode = path.stat().st_mode
    except FileNotFoundError:
        earlier_mode = None
    if earlier_mode is not None and not stat.S_ISREG(earlier_mode):  # A device or a pipe is written to, never replaced.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve() if path.is_symlink() else path
    draft = target.with_name(f".sepset-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if earlier_mode is not None and earlier_mode != os.fstat(stream.fileno()).st_mode:
                draft.chmod(stat.S_IMODE(earlier_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
