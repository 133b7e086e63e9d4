"""Reading and writing whole files. A name that ends in .gz is gzipped, and "-" is a standard stream."""

import gzip
import io
import logging
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

from sepset.core import interrupts
from sepset.core.errors import InputError, TooLarge

FilePath: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 4_000_000_000  # once unpacked
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
_CHUNK = 1 << 20
_KEPT_UNMEASURED = 1 << 28


def name_of(path: FilePath) -> str:
    """What to call a file in a message."""
    return "standard input" if str(path) == "-" else str(path)


def extension(path: FilePath) -> str:
    """The extension that gives the format, in lower case: ".csv" for "Data.CSV.gz"."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def about(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of any `InputError` or `TooLarge`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name_of(path)}: {error}") from None
    except TooLarge as error:
        raise TooLarge(f"{name_of(path)}: {error}") from None


def read_bytes(path: FilePath) -> bytes:
    """All of a file, unpacked. An empty one is refused."""
    if Path(path).is_dir():
        raise InputError("this is a folder, which only fit, score and decode take; give one file")
    try:
        if str(path) != "-":
            check_size(Path(path).stat().st_size)
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as stream:
            data = stream.read() if str(path) != "-" and Path(path).is_file() else b"".join(chunks(stream))
        if data.startswith(b"\x1f\x8b"):
            data = _unpacked(data)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if not data or data.isspace():
        raise InputError("the file is empty")
    return data


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"it holds over {MAX_FILE_BYTES / 1e9:g} GB once unpacked, the limit for one file")


def chunks(stream: Any) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        check_size(size := size + len(chunk))
        yield chunk


def _unpacked(data: bytes) -> bytes:
    """A large file is measured before it is kept, so one past the limit takes little memory to refuse."""
    rest = chunks(gzip.GzipFile(fileobj=io.BytesIO(data)))
    first = list(islice(rest, _KEPT_UNMEASURED // _CHUNK))
    return gzip.decompress(data) if sum(map(len, rest)) else b"".join(first)


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Bytes as text, in one of `ENCODINGS` unless another is named, with every line ending made a newline."""
    import chardet

    if encoding is None:
        if (encoding := chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data))["encoding"]) is None:
            raise InputError(
                "this is not a text file, or it holds control characters; if it is text, name its encoding"
            )
        if not encoding.lower().startswith("utf") and not data.isascii():
            logging.getLogger(__name__).info("Read as %s text; if letters look wrong, pass --encoding.", encoding)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot be read as {encoding} text ({error}); name its encoding") from None
    if not text or text.isspace():
        raise InputError("the file is empty")
    if (at := text.find("\0")) >= 0:
        raise InputError(
            f"line {text.count(chr(10), 0, at) + 1} holds a null character; the file is damaged, or no text"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: FilePath, encoding: str | None = None) -> str:
    return decode_text(read_bytes(path), encoding)


def check_writable(path: FilePath) -> None:
    """Refuse, before any long work, a path that has no folder or is one."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if not Path(path).absolute().parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {Path(path).parent}")


@contextmanager
def writing(path: FilePath) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace `path` once all are written. Until then, an earlier file stays whole."""
    if str(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    check_writable(path)
    try:
        with interrupts.raised(), _replacing(Path(path)) as stream:
            if str(path).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 4, stream, mtime=0) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # A device or a pipe is written to, never replaced.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".sepset-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
