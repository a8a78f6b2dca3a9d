"""Lists, arrays, Series and DataFrames as data."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from saved import groups, read_data, said

from coverlab import InputError

FRAME = pd.DataFrame({"x": [9, 8, 1, 2], "y": [90, 80, 10, 20], "g": list("aabb")})


@pytest.mark.parametrize(
    "data",
    [
        [3, 5, None, 7],
        (3, 5, 7),
        np.array([[3], [5], [7]]),
        np.ma.array([3, 5, 99, 7], mask=[0, 0, 1, 0]),
        pd.Series([3, 5, pd.NA, 7], dtype="Int64", index=list("abcd")),
        pd.DataFrame({"g": list("abc"), "x": [3, 5, 7]}),
        {"x": [3, 5, 7]},
    ],
    ids=lambda data: type(data).__name__,
)
def test_python_objects(data):
    assert read_data(data).groups[0].tolist() == [3, 5, 7]


def test_a_tuple_holds_columns_or_groups():
    assert read_data(([1, 2, 3], [4, 5, 6])).groups[0].shape == (3, 2)
    assert read_data(([1, 2, 3], [4, 5]), estimand="mean_difference").sizes == (3, 2)
    with pytest.raises(InputError, match="row 2"):
        read_data([1, "two", 3])
    with pytest.raises(InputError, match=r'row 3.*"inf"'):
        read_data([1, 2, np.inf])


def test_series_are_paired_by_their_index():
    data = read_data(FRAME.x.sort_values(), by=FRAME.g)
    assert dict(zip(data.labels, map(sum, data.groups), strict=True)) == {"a": 17, "b": 3}
    (rows,) = read_data((FRAME.x.sort_values(), FRAME.y)).groups
    assert rows.tolist() == [[1, 10], [2, 20], [8, 80], [9, 90]]
    assert read_data([9, 8, 1, 2], by=FRAME.g[::-1]).labels == ("b", "a")
    with pytest.raises(InputError, match="to_numpy"):
        read_data((FRAME.x[:2], FRAME.y[2:]))


def test_no_column_of_numbers_is_passed_over():
    prices = [Decimal("3.5"), Decimal(4)]
    assert read_data(pd.DataFrame({"id": [1, 2], "x": prices})).groups[0].tolist() == [3.5, 4]
    with pytest.raises(InputError, match="year, x"):
        read_data(pd.DataFrame({"year": [2020, 2021], "x": prices}))
    masked = np.ma.array([3, 5, 99], mask=[0, 0, 1])
    assert read_data((masked, [1, 2, 3]), estimand="ratio", paired=True).groups[0].tolist() == [
        [3, 1],
        [5, 2],
    ]
    with pytest.raises(InputError, match="row 1, column 1"):
        read_data((["a", "b"], [1, 2]))
    data = read_data(pd.read_csv(io.StringIO(FRAME.to_csv())), estimand="correlation")
    assert data.notes == ("Columns used: x, y. Skipped: Unnamed: 0, g.",)


def test_groups_of_objects():
    assert read_data(FRAME[["x", "g"]].set_axis([0, 1], axis=1), by=1).labels == ("a", "b")
    with pytest.raises(InputError, match=r"group 2: .*empty"):
        read_data(([1, 2, 3], []), estimand="mean_difference")


def test_text_in_a_frame_is_read_as_in_a_file():
    frame = pd.DataFrame({"ill": ["yes", "no", None, "no"], "cost": ["$1.50", "$2", "$4", None]})
    assert read_data(frame, "ill").groups[0].tolist() == [1, 0, 0]
    assert read_data(frame, "cost").groups[0].tolist() == [1.5, 2, 4]


def test_missing_codes_apply_to_values_and_labels():
    data = read_data(
        [1, 2, -99, 4, 5, 6], by=["NA", "NA", "EU", "EU", "EU", "?"], missing=[-99, "?"]
    )
    assert groups(data) == {"NA": [1, 2], "EU": [4, 5]}
    assert "--missing -99" in said(read_data([3, 5, -99, 2]))
