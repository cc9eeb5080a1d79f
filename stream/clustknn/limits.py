"""The sizes past which input is refused. Each is far above real use."""

MESSAGE_BYTES = 256 * 1024
NESTING = 200
"""Fixed by pydantic's JSON parser."""
ID_BYTES = 256
TITLE_CHARACTERS = 4096
TAGS_PER_ITEM = 2000
TAG_CHARACTERS = 256
ITEMS_PER_USER = 200_000
"""Counts the items that a user has unrated too, since each leaves a marker."""
CATALOGUE_ITEMS = 5_000_000
