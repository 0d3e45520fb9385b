"""The text that was written comes back, whatever its encoding, or the file is refused."""

import io
import json
from pathlib import Path

import pytest

from evalsteps.sources.files.finding import _matching_urls
from evalsteps.support.decoding import detect_encoding

from helpers import complaint, judged, value

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ASCII_MEGABYTES = b"1,0.5,north\n" * 200_000


def decoded(content):
    return content.decode(detect_encoding(io.BytesIO(content))).removeprefix("\ufeff")


def texts_with(word):
    yield f"y,p,g\n1,0.5,{word}"
    yield "BMI,y,p,g\n" + f"21.5,1,0.5,{word}\n" * 300
    yield f"y\x01p\x01g\n1\x010.5\x01{word}\n\x1a" if word.isascii() else f"y;p;g\r\n1;0,5;{word}\r\n"
    yield json.dumps({"y": 1, "p": 0.5, "g": word}, ensure_ascii=False) + "\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("word", ["Zürich", "€", "“x”", "Москва", "東京", "😀", "\u200b", "Ã©"])
def test_unicode_comes_back(encoding, word):
    for text in texts_with(word):
        assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("word", ["plain", "Zürich", "é", "€", "“x”", "\xa0"])
def test_windows_text_comes_back(word):
    for text in texts_with(word):
        assert decoded(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("ascii_bytes", [2**20 - 1, 2**20, len(ASCII_MEGABYTES)])
def test_a_first_accent_after_much_ascii(encoding, ascii_bytes):
    assert decoded(ASCII_MEGABYTES[:ascii_bytes] + "€\n".encode(encoding)).endswith("€\n")


@pytest.mark.parametrize("order", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
@pytest.mark.parametrize("between", [b"", ASCII_MEGABYTES], ids=["near", "far"])
def test_two_encodings_in_one_file_are_refused(order, between):
    first, last = ("0,0.5,Zürich\n".encode(encoding) for encoding in order)
    Path("a.csv").write_bytes(b"y,p,g\n" + first + between + last)
    assert "set encoding" in complaint(judged("a.csv"))


@pytest.mark.parametrize("kept", [0, 6, 20, 21])
@pytest.mark.parametrize("nuls", [1, 2, 3, 40, 41, 5_000])
def test_a_part_with_nul_bytes_is_not_taken_for_an_empty_one(kept, nuls):
    content = "y,p,g\n1,0.9,Zürich\n0,0.2,Genève\n1,0.4,Bern\n".encode()
    Path("parts").mkdir()
    Path("parts/a.csv").write_bytes(content)
    Path("parts/b.csv").write_bytes(content[:kept] + bytes(nuls) + content[kept:])
    assert "b.csv" in complaint(judged("parts"))


def test_a_stated_encoding_overrules():
    Path("a.jsonl").write_bytes('{"y": 1, "p": 0.9}\n'.encode("utf-32-be"))
    assert value(judged("a.jsonl", {"encoding": "utf-32-be"}), "rows") == 1


KEYS = ["a.csv", "ab.csv", "b.txt", "d/a.csv", "d/e/a.csv", "{x,y}/a.csv"]


@pytest.mark.parametrize(
    ("pattern", "keys"),
    [
        ("*.csv", ["a.csv", "ab.csv"]),
        ("?.*", ["a.csv", "b.txt"]),
        ("[!a].*", ["b.txt"]),
        ("d", ["d/a.csv", "d/e/a.csv"]),
        ("d/*", ["d/a.csv", "d/e/a.csv"]),
        ("d/**/a.csv", ["d/a.csv", "d/e/a.csv"]),
        ("d/**.csv", ["d/a.csv", "d/e/a.csv"]),
        ("{x,y}/*", ["{x,y}/a.csv"]),
    ],
)
def test_globs_in_a_bucket(pattern, keys):
    assert _matching_urls(f"s3://b/{pattern}", [f"s3://b/{key}" for key in KEYS]) == [f"s3://b/{key}" for key in keys]


def test_ascii_is_read_as_utf8_whatever_its_words():
    rows = [f"{at},Month-to-month,Electronic check,Fiber optic,{at % 97}.85,No\r\n" for at in range(200)]
    for count in (1, 5, 200):
        content = "id,Contract,PaymentMethod,InternetService,MonthlyCharges,Churn\r\n" + "".join(rows[:count])
        assert detect_encoding(io.BytesIO(content.encode())) == "utf-8"


@pytest.fixture
def late_utf8(monkeypatch):
    monkeypatch.setattr("evalsteps.support.decoding._BYTES_LOOKED_AT", 2_000)

    def judged_after(first_cell):
        rows = f"1,0.9,{first_cell}\n" + "1,0.9,Fiber optic\n" * 500 + "0,0.9,Zürich\n" * 7
        Path("a.csv").write_text(f"y,p,g\n{rows}", "utf-8")
        return judged("a.csv", {"filter": "g == 'Zürich'"})

    return judged_after


def test_utf8_after_the_bytes_looked_at_is_read(late_utf8):
    assert value(late_utf8("Cable"), "rows") == 7


def test_utf8_after_a_start_that_passes_for_windows_text_is_refused(late_utf8):
    assert 'set encoding = "utf-8"' in complaint(late_utf8("a\x7fb"))
