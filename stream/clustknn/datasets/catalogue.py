"""A file of items: an id, and any of a title, tags and whether the item is available."""

from clustknn.datasets.layout import Layout
from clustknn.datasets.ratings import checked_ids
from clustknn.datasets.rows import fault, shown
from clustknn.datasets.table import Item
from clustknn.errors import UserError
from clustknn.limits import TAG_CHARACTERS, TAGS_PER_ITEM, TITLE_CHARACTERS

AVAILABLE = (
    {"": None}
    | dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "available", "in stock"), True)
    | dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "unavailable", "out of stock"), False)
)


def read_items(layout: Layout) -> list[Item]:
    """One item for each row. An empty cell says nothing about its field."""
    items = []
    for block in layout.read():
        checked_ids(layout, block, "item")
        for row in block.iter_rows(named=True):
            try:
                items.append(
                    _item(row["item"], row.get("title", ""), row.get("tags", ""), row.get("available", ""))
                )
            except UserError as error:
                raise fault(layout.file, row["line"], str(error)) from None
    if not items:
        raise UserError(f"{layout.file.name} has a header but no items")
    return items


def _item(item_id: str, title: str, tags: str, available: str) -> Item:
    if available.casefold() not in AVAILABLE:
        raise UserError(f"available is {shown(available)}; write true or false, yes or no, 1 or 0")
    if len(title) > TITLE_CHARACTERS:
        raise UserError(f"the title is longer than {TITLE_CHARACTERS:,} characters")
    split = _split_tags(tags)
    if len(split) > TAGS_PER_ITEM or any(len(tag) > TAG_CHARACTERS for tag in split):
        raise UserError(f"an item has at most {TAGS_PER_ITEM:,} tags, of {TAG_CHARACTERS} characters each")
    return Item(item_id, title or None, split if tags else None, AVAILABLE[available.casefold()])


def _split_tags(cell: str) -> tuple[str, ...]:
    """Bars part the tags where there are any, so that a tag may hold a comma."""
    if cell == "(no genres listed)":  # MovieLens's way to say none.
        return ()
    tags = (tag.strip() for tag in cell.split("|" if "|" in cell else ","))
    return tuple(dict.fromkeys(filter(None, tags)))
