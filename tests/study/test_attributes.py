"""Files of users' attributes."""

import numpy as np
import pytest

from clustknn.errors import UserError
from clustknn.evaluation.knn.attributes import Attributes, read_attributes


def read(folder, data, categorical=()):
    (folder / "users.csv").write_bytes(data)
    return read_attributes(folder / "users.csv", categorical)


def test_numbers_are_numeric_unless_named_and_a_blank_is_unknown(tmp_path):
    known = read(tmp_path, b"id,age,zip,town\n01,30,1010,\n\n1, ,1010,\n2,4.5,2020,Graz\n", ["zip"])
    assert (list(known.numeric), list(known.categorical)) == (["age"], ["zip", "town"])
    numeric, codes = Attributes.of(known, np.array(["1", "01", "2"], object))
    np.testing.assert_array_equal(numeric[:, 0], [np.nan, 30, 4.5])
    assert (codes[0] == codes[1]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "cannot read"),
        (b"id,zip\n1,\xe9\n", "cannot read .* UTF-8"),
        (b"id,zip\n1,2,3\n", "cannot read"),
        (b"id;zip\n1;2\n", "then a comma"),
        (b"id,zip\n1,2\n1,3\n", "more than one row for the user '1'"),
        (b"id,age\n1,2\n", "no attribute 'zip'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, data, reason):
    with pytest.raises(UserError, match=reason):
        read(tmp_path, data, ["zip"])


def test_attributes_of_other_users_are_refused(tmp_path):
    with pytest.raises(UserError, match="none of the users"):
        Attributes.of(read(tmp_path, b"id,age\n1,2\n"), np.array(["01"], object))
