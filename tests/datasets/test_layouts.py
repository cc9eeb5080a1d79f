"""However a file is laid out, it gives the rows of a clean one, or a message with the line and the flag."""

import csv
import io

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from clustknn.datasets import rows
from clustknn.datasets.options import ReadOptions
from clustknn.datasets.sources import load
from clustknn.engine.export import _as_text
from clustknn.times import rfc3339

HEADER = "user_id,item_id,rating,timestamp\n"
BODY = "007,NA,4.5,1700000000\nnull,é,1,1700000060\n7,NA,3,1700000120\n"
CLEAN = HEADER + BODY
ROWS = [("007", "NA", 4.5, 1700000000000), ("null", "é", 1, 1700000060000), ("7", "NA", 3, 1700000120000)]


def each_row(change, text=CLEAN, delimiter=","):
    return "".join(delimiter.join(change(line.split(","))) + "\n" for line in text.splitlines())


@pytest.mark.parametrize("delimiter", [",", "\t", ";", " ", "   ", "::", "|", ", "])
@pytest.mark.parametrize("text", [CLEAN, BODY], ids=["header", "no header"])
@pytest.mark.parametrize("cell", ["{}", '"{}"'])
def test_delimiters(read, delimiter, text, cell):
    assert read(each_row(lambda cells: map(cell.format, cells), text, delimiter)) == ROWS


FORMS = {
    "byte order mark": "\ufeff" + CLEAN,
    "byte order mark, no header": "\ufeff" + BODY,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Ratings by user and item, 2023\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "other names": "Customer ID,PRODUCT-ID,Stars (1-5),Rated At\n" + BODY,
    "typed names": "user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY,
    "name on two lines": '"user\nid",item,rating,time\n' + BODY,
    "reversed": each_row(reversed),
    "row numbers": each_row(lambda cells: ["" if "rating" in cells else "5", *cells]),
    "title beside the id": each_row(lambda cells: ["movie" if "rating" in cells else '"A, B"', *cells]),
    "trailing delimiter": each_row(lambda cells: [*cells, ""]),
    "padding": each_row(lambda cells: [f" {cell} " for cell in cells]),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms(read, form):
    assert read(FORMS[form]) == ROWS


@pytest.mark.parametrize("text", [CLEAN, BODY])
def test_no_times(read, text):
    untimed = [(*row[:3], None) for row in ROWS]
    assert read(each_row(lambda cells: cells[:3], text)) == untimed
    assert read(text, columns="time=") == untimed


SETTLED = {
    "unknown names": (
        "Kunde,Artikel,Note,Zeit\n" + BODY,
        ("line 1", "--columns user=NAME"),
        {"columns": "user=kunde,item=Artikel,rating=Note,time=4"},
    ),
    "unknown names, by number": (
        "a,b,c,d\n" + BODY,
        ("line 1", "--header"),
        {"columns": "user=1,item=2,rating=3,time=4", "header": True},
    ),
    "one unknown name": (
        "Export\n" + CLEAN.replace("user_id", "who"),
        ("line 2", "no user column", "'who'"),
        {"columns": "user=who"},
    ),
    "rival names": (
        each_row(lambda cells: [*cells, "Rating" if "rating" in cells else "9"]),
        ("line 1", "--columns rating=3"),
        {"columns": "rating=3"},
    ),
    "time before rating": (
        each_row(lambda cells: [*cells[:2], cells[3], cells[2]], BODY),
        ("line 1", "no header", "--columns"),
        {"columns": "user=1,item=2,time=3,rating=4"},
    ),
    "rating first": (
        each_row(lambda cells: [cells[2], *cells[:2], cells[3]], BODY),
        ("line 1", "no header", "--columns"),
        {"columns": "rating=1,user=2,item=3,time=4"},
    ),
    "five nameless columns": (
        each_row(lambda cells: [*cells, "x"], BODY),
        ("5 columns", "--columns"),
        {"columns": "user=1,item=2,rating=3,time=4"},
    ),
    "a data frame's column numbers": ("0,1,2,3\n" + BODY, ("line 1", "--skip-lines"), {"skip_lines": 1}),
    "title, no header": ("Ratings\n" + BODY, ("line 1", "--skip-lines"), {"skip_lines": 1}),
    "title with a lone quote": ('"Our records\n' + CLEAN, ("line 1", "--skip-lines"), {"skip_lines": 1}),
    "data above the header": ("a,b,2,1700000000\n" + CLEAN, ("line 1", "--skip-lines 1"), {"skip_lines": 1}),
    "rare delimiter": (CLEAN.replace(",", "~"), ("line 1", "--delimiter"), {"delimiter": "~"}),
    "stray quote": (
        each_row(lambda cells: [*cells, "note" if "rating" in cells else '"So" good']),
        ("line 2", "--no-quotes"),
        {"quotes": False},
    ),
    "Windows text": (CLEAN.encode("cp1252"), ("not utf-8", "--encoding"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), ("not utf-8", "--encoding"), {"encoding": "UTF16"}),
}


@pytest.mark.parametrize("case", SETTLED)
def test_a_doubt_names_the_flag_that_settles_it(read, refusal, case):
    text, phrases, options = SETTLED[case]
    message = refusal(text)
    assert [phrase for phrase in phrases if phrase not in message] == []
    assert read(text, **options) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no rows"),
        (HEADER, "has no ratings"),
        (CLEAN + "\n,b,4,1700000000\n", "line 6: the row has no user id"),
        (CLEAN + f"a,{'é' * 129},4,1700000000\n", "line 5: the item id is longer than 256 bytes"),
        (CLEAN + "a,b,4,5,1700000000\n", "line 5: the row has more than the table's 4 columns"),
        (CLEAN + "a,b\n", "line 5: the rating ''"),
        (CLEAN + "(3 rows)\n", "line 5: the row has one cell"),
        (CLEAN + CLEAN, "line 5: the rating 'rating'"),
        (CLEAN + '"a,b,4,1700000000\n' + BODY, "line 5: a quoted cell does not end"),
        (HEADER + '"a\n\nb",c,4,1700000000\nd,e,x,1700000000\n', "line 5: the rating 'x'"),
        ("a,b,4,5\nc,d,3,5\n", "column 4 has numbers that look too small for times"),
        ("a,b,n/a\nc,d,3\ne,f,4\n1,2,3\n", "line 1"),
        ("user,item,rating\na,1,4\nb,2,3\nTotal,3,7\n", "line 4: this is a row of totals"),
        ("who,what,note\na,b,the product name is odd\n", "--columns user=NAME"),
    ],
)
def test_no_row_is_dropped(refusal, text, message):
    assert message in refusal(text)


def test_a_named_column_must_exist(refusal):
    assert "cannot do without its user" in refusal(CLEAN, columns="user=")
    assert "has no title" in refusal(CLEAN, columns="user=1,title=2")
    assert "no time column" in refusal(CLEAN, columns="time=when")
    assert "--columns must number each column" in refusal(BODY, columns="user=1,item=2,rating=9")


@pytest.mark.parametrize(
    "options",
    [
        {"columns": "user,item"},
        {"columns": "buyer=1"},
        {"delimiter": "ab"},
        {"encoding": "base64"},
        {"timezone": "Mars/Base"},
        {"date_format": "dd/mm/yyyy"},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValidationError, match="give"):
        ReadOptions(**options)


def test_notes_say_what_was_assumed(write):
    notes = load(write("Report\nuser,item,rating,when\n12.0,b,4,x\n")).notes
    assert notes == (
        "columns user='user', item='item', rating='rating'; not used: 'when'",
        "what stands above the header on line 2 is taken as a title",
        "ids are kept as text, so the user '12.0' will not match its plain number",
        "no times, so the order of the rows is the order of events",
    )
    assert load(write(BODY)).notes == ("no header; read as --columns user=1,item=2,rating=3,time=4",)


def test_blocks_join_up(read, refusal, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK", 1)
    text = CLEAN + '"a\nb",NA,2,1700000000\n\n' + BODY
    assert read(text) == [*ROWS, ("a\nb", "NA", 2, 1700000000000), *ROWS]
    assert "line 11:" in refusal(text + "a,b,c,d\n")


ids = st.text(st.sampled_from(" ,;\"\r\n\t:|=-'\x00\x85\ufeffa0é🎬"), min_size=1, max_size=6)
events = st.tuples(
    ids, ids, st.integers(-9999, 9999).map(lambda n: n / 1000), st.integers(1, 1_700_000_000_000)
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@example([("=1+1", "'=a", 1.125, 1), ("-5", "'-5", 2, 1), (" a ", "\t", 2, 1), ("'a", "a\rb", 2, 1)])
@given(st.lists(events, min_size=1, max_size=4))
def test_an_export_reads_back_exactly(read, exported):
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(HEADER.strip().split(","))
    writer.writerows(
        (_as_text(user), _as_text(item), rating, rfc3339(at)) for user, item, rating, at in exported
    )
    assert read(text.getvalue()) == exported


def test_other_files_keep_their_apostrophes(read):
    assert read(HEADER + "'=a,b,4,1700000000\n")[0][0] == "'=a"


def test_spaces_can_be_kept(read):
    assert read("user,item,rating\n a,b , 4\n", keep_spaces=True) == [(" a", "b ", 4, None)]
