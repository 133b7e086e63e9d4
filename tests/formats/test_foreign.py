"""Files of other programs are named when they are refused."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

import sepset as ss
from sepset.formats import files

R_OBJECT = b"X\n\0\0\0\3\0\4\3\1\0\3\5\0"
SPSS = b"$FL2@(#) IBM SPSS STATISTICS\0\2\0"


def holding(content):
    return lambda path: path.write_bytes(content)


def zipped(member):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(member, "a")

    return write


def stata(version):
    return lambda path: pytest.importorskip("pandas").DataFrame({"a": [1]}).to_stata(path, version=version)


def into_stream(save):
    def write(path):
        with path.open("wb") as stream:
            save(stream)

    return write


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table t (a)")


def tarred(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"), io.BytesIO())


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (stata(114), "a Stata file"),
        (stata(118), "a Stata file"),
        (holding(SPSS), "an SPSS file"),
        (holding(bytes(12) + bytes.fromhex("c2ea8160b31411cf")), "a SAS file"),
        (holding(b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!"), "a SAS file"),
        (holding(gzip.compress(R_OBJECT)), "an R data file"),
        (holding(bz2.compress(b"RDX3\n" + R_OBJECT)), "an R data file"),
        (holding(lzma.compress(b"RDX2\n" + R_OBJECT)), "an R data file"),
        (holding(bz2.compress(b"a,b\n")), "a bzip2 file"),
        (pl.DataFrame({"a": [1]}).write_ipc, "a Feather or Arrow file"),
        (pl.DataFrame({"a": [1]}).write_ipc_stream, "a Feather or Arrow file"),
        (pl.DataFrame({"a": [1]}).write_avro, "an Avro file"),
        (holding(b"\x89HDF\r\n\x1a\n\0"), "an HDF5 file"),
        (database, "an SQLite database"),
        (holding(pickle.dumps([1])), "a Python pickle"),
        (into_stream(lambda stream: np.save(stream, [1])), "a NumPy file"),
        (into_stream(lambda stream: np.savez(stream, [1])), "a NumPy file"),
        (into_stream(lambda stream: savemat(stream, {"a": 1})), "a MATLAB file"),
        (holding(b"%PDF-1.7\n"), "a PDF document"),
        (zipped("content.xml"), "an OpenDocument file"),
        (zipped("word/document.xml"), "a Word document"),
        (zipped("a.csv"), "a ZIP archive"),
        (tarred, "a tar archive"),
    ],
)
def test_a_file_is_named_by_its_content(tmp_path, write, name):
    write(tmp_path / "t.csv")
    with pytest.raises(ss.InputError, match=f"this is {name}"):
        files.read_bytes(tmp_path / "t.csv")


@pytest.mark.parametrize("text", ["X\n1\n", "ORC,ELF\n", "CDF,x\n", "BZh1,b\n", "$FL2,a\n", "GIF89a,b\n", "FEA1\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_text_that_opens_with_the_same_letters_is_read(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert files.read_text(tmp_path / "t.csv", encoding) == text


@pytest.mark.parametrize(
    "command",
    [
        *(f"fit {kind} t.sav" for kind in ("hmm", "chain", "bayesnet", "tagger", "segmenter")),
        "fit chain folder",
        "rank t.sav",
        "show t.sav",
        "query t.sav",
        "convert t.sav t.json",
        "score m.json t.sav",
        "decode m.json t.sav",
        "decode m.json t.sav --stream",
    ],
)
def test_every_verb_names_it(sepset, command):
    Path("folder").mkdir()
    for name in ("t.sav", "folder/t.sav"):
        Path(name).write_bytes(SPSS)
    ss.save(ss.HMM.fit([1.5, 2.5, 4.0], 1), "m.json")
    sepset(command).refused("t.sav", "an SPSS file", "read_spss")
