"""Groups by a column of labels, and a column per group."""

import pandas as pd
import pytest
from saved import groups, read, read_data, said, short, workbook

from coverlab import InputError

WIDE = "a,b\n1,2\n3,4\n,6\n,7"


def labelled(labels):
    return "x,g\n" + "".join(f"{i},{x}\n" for i, x in enumerate(labels.split() * 2, 1))


def test_groups_come_in_the_order_of_the_file():
    assert groups(read("x,g\n1,None\n2,a\n3,\n4,a\n5,None", by="G")) == {
        "None": [1, 5],
        "a": [2, 4],
    }


def test_a_label_is_one_group_however_its_accent_is_encoded():
    assert read("x,g\n1,\u00e9\n2,e\u0301\n3,a\n4,a\n", by="g").sizes == (2, 2)


@pytest.mark.parametrize("code", ["NA", "n/a", ".", "#NULL!"])
def test_a_missing_label_is_named(code):
    data = read(labelled(f"male female {code}"), by="g")
    assert groups(data) == {"male": [1, 4], "female": [2, 5]}
    assert f'In g, "{code}" was read as missing.' in data.notes


@pytest.mark.parametrize("labels", ["NA EU APAC", "US NA DE", "EMEA Asia NA"])
def test_na_among_other_codes_is_ambiguous(labels):
    with pytest.raises(
        InputError, match=r'"NA" may be .*--missing NA.*rename it, for example to N\.A\.'
    ):
        read(labelled(labels), by="g")
    assert read(labelled(labels), by="g", missing="NA").sizes == (2, 2)
    assert read(labelled("N.A. EU"), by="g").labels == ("N.A.", "EU")


def test_sodium_is_a_label_and_a_given_code_is_not():
    assert read(labelled("Na K 9.0"), by="g", missing=9).labels == ("Na", "K")


@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ([("g", "x"), ("a", 1), (None, 2), (None, 3), ("b", 4), (None, 5)], ["A2:A4", "A5:A6"]),
        ([("x", "g"), (1, "a"), (2,), (3,), (4, "b"), (5,)], ["B2:C4", "B5:C6"]),
        (
            [("g", "x"), (), (0.5, 1), (None, 2), (None, 3), (1.5, 4), (None, 5)],
            ["A1:A2", "B1:B2", "A3:A5", "A6:A7"],
        ),
    ],
)
def test_a_merged_label_covers_its_rows(rows, merged):
    data = read(workbook(*rows, merged=merged), "x", by="g")
    assert [each.tolist() for each in data.groups] == [[1, 2, 3], [4, 5]]
    assert data.labels in (("a", "b"), ("0.5", "1.5"))


def test_a_merged_measurement_is_ambiguous():
    with pytest.raises(InputError, match="x: a merged cell"):
        read(workbook(("x", "y"), (1, 1), (None, 2), (3, 4), merged=["A2:A3"]), "x")


@pytest.mark.parametrize("columns", [(), ("a", "b")])
@pytest.mark.parametrize(
    ("content", "a", "b"),
    [
        (WIDE, [1, 3], [2, 4, 6, 7]),
        ("a,b\n1,2\n3,4\n,6", [1, 3], [2, 4, 6]),
        ("a,b\n120,130\n140,150\n160\n170\n180", [120, 140, 160, 170, 180], [130, 150]),
        ("a,b\n1.5,2.5\n3.5,4.5\n5.5\n6.5\n7.5", [1.5, 3.5, 5.5, 6.5, 7.5], [2.5, 4.5]),
        ("a;b\n1,5;2\nNA;4\n3;5\n7;", [1.5, 3, 7], [2, 4, 5]),
        ("a\tb\n1\t2\n3\t4\n5\n6\n7", [1, 3, 5, 6, 7], [2, 4]),
        (workbook(("a", "b"), (1, 2), (3, 4), (None, 6), (None, 8)), [1, 3], [2, 4, 6, 8]),
    ],
    ids=short,
)
def test_a_column_per_group_keeps_every_value(content, a, b, columns):
    assert groups(read(content, *columns, estimand="mean_difference")) == {"a": a, "b": b}


@pytest.mark.parametrize(
    "data", [{"a": [1, 3], "b": [2, 4, 6]}, pd.DataFrame({"a": [1, 3, None], "b": [2, 4, 6]})]
)
def test_a_column_per_group_in_python(data):
    assert groups(read_data(data, estimand="mean_difference")) == {"a": [1, 3], "b": [2, 4, 6]}


def test_columns_of_one_length_are_groups_only_if_named():
    with pytest.raises(InputError, match=r"--column once for each.*--by"):
        read("a,b\n1,2\n3,4\nNA,6", estimand="mean_difference")
    data = read("a,b\n1,2\n3,4\nNA,6", "b", "a", estimand="mean_difference")
    assert list(groups(data).items()) == [("b", [2, 4, 6]), ("a", [1, 3])]
    assert "rows are not pairs" in said(data)


def test_columns_that_end_apart_are_not_paired_in_silence():
    with pytest.raises(InputError, match=r"pairs or groups.*--missing ''.*--by"):
        read(WIDE, "a", "b", estimand="ratio")
    assert read(WIDE, "a", "b", estimand="ratio", missing="").sizes == (2,)
    assert "give an --estimand such as mean_difference" in said(
        read("a,b\n1,2\n3,5\n4,4\n,6", "a", "b")
    )


def test_a_missing_value_does_not_change_the_order_of_groups():
    data = read("arm,y\ncontrol,\ntreated,21\ncontrol,11\ntreated,23\ncontrol,12", by="arm")
    assert data.labels == ("control", "treated")


@pytest.mark.parametrize("labels", ["1 0", "1.0 0.0", "yes no", "TRUE FALSE", "Y N"])
def test_one_comes_before_zero_in_any_order_of_the_rows(labels):
    yes, no = labels.split()
    for order in (f"{yes} {no}", f"{no} {yes}"):
        assert read(labelled(order), "x", by="g").labels == (yes, no)
        assert read(labelled(order), "x", by="g", group=[no, yes]).labels == (no, yes)


@pytest.mark.parametrize("flags", [[False, True] * 2, pd.Categorical([0, 1] * 2)])
def test_one_comes_before_zero_in_python(flags):
    assert read_data([3, 5, 4, 9], by=flags).groups[0].tolist() == [5, 9]


@pytest.mark.parametrize(
    "options",
    [
        {"by": "g"},
        {"by": "g", "group": ["treated", "control"]},
        {"cluster": "g"},
        {"estimand": "coefficient", "columns": ["g"]},
    ],
)
def test_labels_that_differ_only_in_case_are_refused(options):
    options = dict(options)
    columns = *options.pop("columns", ()), "x"
    with pytest.raises(InputError, match='"control" and "Control" differ only in letter case'):
        read(labelled("control treated Control"), *columns, **options)
