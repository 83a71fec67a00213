import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnm_core.sources import limits

EXPECTED = [(1, 10, 3.5), (1, 20, 4.0), (2, 10, 1.0)]
PLAIN = "user,item,rating\n1,10,3.5\n1,20,4\n2,10,1\n"
BODY = PLAIN.partition("\n")[2]
FORMS = {
    **{f"delimiter {mark!r}": PLAIN.replace(",", mark) for mark in [*",;\t| ", "::", ", "]},
    **{f"no header {mark!r}": BODY.replace(",", mark) for mark in [*",;\t| ", "::"]},
    "aligned": "user  item rating\n   1    10    3.5 \n   1    20      4\n   2    10      1\n",
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "quoted": '"user","item","rating"\n"1","10","3,5"\n"1","20","4"\n"2","10","1"\n',
    "line ends": "user,item,rating\r\n1,10,3.5\r1,20,4\n2,10,1",
    "titles": "Ratings, all shops\nExported,2024-01-02,by,Ann\n\n" + PLAIN,
    "padded title": "Ratings 2024,,\n,,\n" + PLAIN,
    "title, no header": "# user item rating\n" + BODY.replace(",", " "),
    "excel's hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": "\n" + PLAIN.replace("\n", "\n\n,,\n  \n"),
    "trailing delimiter": "user,item,rating\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in BODY.split()),
    "index column": ",user,item,rating\n0,1,10,3.5\n1,1,20,4\n2,2,10,1\n",
    "other order": "Stars,ITEM ID,User-ID\n3.5,10,1\n4,20,1\n1,10,2\n",
    "wide digits": PLAIN.replace("3.5", "\uff13\uff0e\uff15"),
    "genres": "user,item,rating,genres\n" + BODY.replace("\n", ",a|b|c|d|e|f\n"),
    "prose": BODY.replace("\n", ",it was a very good film on the whole\n").replace(
        "1,10,3.5", "user,item,rating,text\n1,10,3.5"
    ),
    "zero byte": "user,item,rating,text\n" + BODY.replace("\n", ",some long text\n")[:-1] + "\0",
    "escaped quotes": "user,item,rating,text\n" + BODY.replace("\n", ',"a \\"b\\", c"\n'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ratings(form, rows, read):
    assert rows(FORMS[form]) == EXPECTED
    assert read(FORMS[form]).source_rows == 3


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("before", [0, 20_000])
def test_encodings_wherever_the_first_accent_is(encoding, before, rows):
    text = "user,item,rating\n" + "".join(f"u{n},a,{n % 5 + 1}\n" for n in range(before))
    assert rows(f"{text}Zoë,“café”,2\n".encode(encoding))[-1] == ("Zoë", "“café”", 2)


def test_utf_8_that_is_also_windows_1252(rows):
    assert rows("user,item,rating\nuu,iÑi,1\n") == [("uu", "iÑi", 1)]


def test_other_encodings_can_be_named(rows, read, refusal):
    content = "user,item,rating\nЮлия,a,2\nann,a,3\n".encode("cp1251")
    assert rows(content, encoding="cp1251")[0][0] == "Юлия"
    assert "--encoding" in read(content).notes[0]
    assert "--encoding" in refusal(content, encoding="utf-8")


@pytest.mark.parametrize(
    "odd", ["007", "NA", "null", "-0", "+5", "0x10", "1_0", "1e3", "5.0", "9" * 19, "用户", "a b"]
)
def test_ids_keep_their_spelling(odd, rows):
    assert rows(f"user,item,rating\n7,1,3\n{odd},1,4\n") == [("7", 1, 3), (odd, 1, 4)]


def test_late_surprises_are_not_rounded_away(rows):
    start = "".join(f"{n},{2**63 - 1},{n % 5 + 1}\n" for n in range(100_000))
    found = rows(start + "007,1,3.5\n")
    assert (found[7], found[-1]) == (("7", 2**63 - 1, 3), ("007", 1, 3.5))


def test_ids_that_a_spreadsheet_damaged(refusal, read):
    assert "line 3: the user has lost digits" in refusal(
        "user,item,rating\n1,1,3\n1.23457E+18,1,4\n"
    )
    assert "1 and 1.0 are two users" in read("user,item,rating\n1,1,3\n1.0,2,4\n").notes[0]


def test_other_columns_pass_through(read):
    table = read('user,item,rating,zip,n,n,text\n1,1,3,01,5,1.50," a\r\nb"\n1,2,4,02,,2,\n')
    assert table.batches().read_all().to_pydict() == {
        **{"user": [1, 1], "item": [1, 2], "rating": [3, 4], "zip": ["01", "02"], "n": [5, None]},
        **{"n_6": ["1.50", "2"], "text": [" a\r\nb", None]},
    }


def test_rejected_rows_name_their_lines(read):
    lines = ["Title", "user,item,rating,text", '1,1,3,"two', 'lines"', "", "1,2,x,", "oops"]
    lines += ['1,3,"a', 'b"', "1,4,,", ",5,2,", "2,1,nan,", "2,2,1_0,", "2,3,4,,", "3,1,5,"]
    table = read("\n".join(lines), max_unreadable=1)
    assert [tuple(row.values())[1:] for row in table.rejected.to_pylist()] == [
        (6, "1,2,x,", "the rating is not a number"),
        (7, "oops", "expected 4 fields, found 1"),
        (8, '1,3,"a\nb"', "expected 4 fields, found 3"),
        (10, "1,4,,", "the rating is blank"),
        (11, ",5,2,", "the user is blank"),
        (12, "2,1,nan,", "the rating is not a number"),
        (13, "2,2,1_0,", "the rating is not a number"),
        (14, "2,3,4,,", "expected 4 fields, found 5"),
    ]
    assert (len(table), table.source_rows, table.arrays().ids[0].to_pylist()) == (2, 10, [1, 3])


def test_lines_are_right_far_into_a_file(read):
    lines = [f"{n}::1::{n % 5 + 1}" for n in range(500_000)]
    lines[10], lines[450_000], lines[499_990] = "", "1::2", "x::1::?"
    rejected = read("\n".join(lines)).rejected.select(["line", "text"]).to_pydict()
    assert rejected == {"line": [450_001, 499_991], "text": ["1::2", "x::1::?"]}


def test_one_odd_line_does_not_choose_the_delimiter(read):
    lines = [f"{n % 9} {n} {n % 5 + 1}" for n in range(200)]
    lines[30] = "7,8,3"
    table = read("\n".join(lines))
    assert (len(table), table.rejected["line"].to_pylist()) == (199, [31])


def test_the_run_stops_above_one_percent(read, refusal):
    good = "".join(f"{n},1,{n % 5 + 1}\n" for n in range(99))
    assert len(read(good + "1,2,x\n").rejected) == 1
    message = refusal(good + "1,2,x\n1,3,y\n")
    assert all(part in message for part in ("2 of 101", "line 100", "1,2,x", "--max-unreadable"))


@pytest.mark.parametrize("closed", ["", '"'])
def test_an_open_quote_does_not_swallow_rows(closed, refusal, rows):
    text = f'user\titem\trating\ttext\n1\t1\t3\tok\n1\t2\t4\t"so\n2\t1\t5\tok\n2\t2\t1\t5{closed}\n'
    assert "line 3: a double quote" in refusal(text)
    assert len(rows(text, quotes=False)) == 4


def test_settings_settle_what_is_ambiguous(rows, refusal):
    assert "--header" in refusal("0,1,2\n5,6,3\n")
    assert rows("0,1,2\n5,6,3\n", header=False) == [(0, 1, 2), (5, 6, 3)]
    assert rows("0,1,2\n5,6,3\n", header=True) == [(5, 6, 3)]
    assert rows("1~~2~~3\n", delimiter="~~") == rows("1\t2\t3\n", delimiter="tab") == [(1, 2, 3)]
    grouped = "1;1;1,000\n1;2;500\n"
    assert "--decimal" in refusal(grouped)
    assert rows(grouped, decimal=".")[0] == (1, 1, 1000)
    assert rows(grouped, decimal=",", scale=(0, 500))[0] == (1, 1, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"user,item,rating", "is empty"),
        (b"user,item,rating\n1,2,3,5\n1,3,4,5\n", "header names 3 columns"),
        (b"user,item,rating\n1,2,good\n1,3,bad\n", "--rating-column"),
        (b"<!DOCTYPE html><p>Sign in", "web page"),
        (bytes(range(256)) * 9, "--encoding"),
        (b"PAR1 and no more", "cannot be read"),
        (b"1," * 2000 + b"\n", "limit is 1,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_are_named_with_the_cause(content, cause, refusal):
    message = refusal(content)
    assert cause in message
    assert "ratings.csv" in message


def test_an_endless_line_is_refused(refusal):
    assert "longer than the limit" in refusal(PLAIN + "x" * 2 * limits.LINE_BYTES)


ids = st.text(st.characters(categories=["L", "N", "P"]) | st.sampled_from(',;" |'), max_size=6)


@given(st.dictionaries(st.tuples(ids, ids), st.integers(1, 5), min_size=1), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_comes_back(rows, ratings, delimiter):
    expected = [(f"u{user}u", f"i{item}i", value) for (user, item), value in ratings.items()]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("user", "item", "rating"), *expected])
    assert rows(text.getvalue()) == expected
