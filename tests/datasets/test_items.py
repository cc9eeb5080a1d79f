import pytest

from clustknn.datasets.options import ReadOptions
from clustknn.datasets.sources import is_item_file, load, load_catalogue
from clustknn.datasets.table import Item
from clustknn.errors import UserError

ITEMS = [
    Item("007", "Salt, Again", ("Crime", "Food, Drink"), True),
    Item("NA", None, ("a", "b"), False),
    Item("3", "Élan", None, None),
]
CLEAN = 'id,title,tags,available\n007,"Salt, Again","Crime|Food, Drink",true\nNA,,"a, b,a,",0\n3,Élan,,\n'
NAMELESS = CLEAN.split("\n", 1)[1]
SHOP = """Stock

In Stock;SKU;Price;Name;Category
Yes;007;1,5;Salt, Again;Crime | Food, Drink
NO;NA;2;;a,b
;3;2;Élan
"""


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        (SHOP, {}),
        ("Nr,Titel,Art,Da\n" + NAMELESS, {"columns": "item=Nr,title=Titel,tags=Art,available=Da"}),
        (NAMELESS, {"columns": "item=1,title=2,tags=3,available=4", "header": False}),
    ],
)
def test_item_files(write, text, options):
    path, options = write(text), ReadOptions(**options)
    assert is_item_file(path, options)
    assert load_catalogue(path, options) == ITEMS


def test_load_takes_an_item_file_only_when_asked(write):
    with pytest.raises(UserError, match="describes items and has no ratings"):
        load(write(CLEAN))
    table = load(write(CLEAN), allow_items=True)
    assert (len(table), table.catalogue) == (0, ITEMS)


@pytest.mark.parametrize("header", ["user,item,title,rating", "buyer,item,title,rating", "user,item,title,n"])
def test_ratings_with_titles_are_not_taken_for_items(write, header):
    assert not is_item_file(write(f"{header}\na,b,c,4\n"))


def test_an_average_rating_can_be_set_aside(write):
    table = load(write("id,title,rating\na,b,4\n"), ReadOptions(columns="title=title"), allow_items=True)
    assert table.catalogue == [Item("a", "b")]


def test_names_are_not_item_files():
    assert not is_item_file("synthetic")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("4,a,b,maybe", "available is 'maybe'"),
        (",a,b,", "the row has no item id"),
        ("4,a,b,c,true", "the row has more than"),
        ("End of report", "the row has one cell"),
        (f"4,{'a' * 5000},b,", "the title is longer than 4,096"),
        (f"4,a,{'b' * 300},", "an item has at most .* 256 characters"),
    ],
    ids=range(6),
)
def test_bad_rows(write, row, message):
    with pytest.raises(UserError, match=f"line 5: {message}"):
        load_catalogue(write(f"{CLEAN}{row}\n"))
