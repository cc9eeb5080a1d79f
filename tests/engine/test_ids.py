"""Keys for ids."""

import sys

from clustknn import limits
from clustknn.ids import key_of


def test_a_text_too_long_for_an_id_has_a_key_but_is_not_kept():
    text = ",".join(map(str, range(limits.ID_BYTES)))
    references = sys.getrefcount(text)
    assert key_of(text) == key_of(text) != key_of(text + "0")
    assert sys.getrefcount(text) == references
