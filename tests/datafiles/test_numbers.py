"""How a column's cells become numbers, and which are missing."""

import pytest
from saved import read, said, short, workbook

from coverlab import InputError

PICKS = [2.125, 3.75, 4.25, 1.875]
CODED = "x\n3\n5\n-99\n2\n6\n1\n-99\n7\n4\n3"


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('picks,x\n1,2.125\n"1,3",3.750\n2,4.250\n3,1.875', PICKS),
        ('picks,x\n"1,2",2.125\n"1,3",3.750\n"2,4",4.250\n"3,4",1.875', PICKS),
        ("picks\tx\n1\t2.125\n1,3\t3.750\n2\t4.250\n3\t1.875", PICKS),
        (workbook(["picks", "x"], [1, "2.125"], ["1,3", "3.750"]), PICKS[:2]),
        ("x\n$3.50\n$4\n-$1.25\n$-2\n($0.75)", [3.5, 4, -1.25, -2, -0.75]),
        ('id,x\n1,"$1,200"\n2,$950\n3,NA', [1200, 950]),
        ('x\n" $1,200.50 "\n $ 3.00 \n $(4.00)', [1200.5, 3, -4]),
        ("x\n3,50 €\n1.200,00 €\n-4,00\u00a0€".encode("cp1252"), [3.5, 1200, -4]),
        ("g;x\na;CHF 1'200.50\nb;CHF 3", [1200.5, 3]),
        ("x\nEUR 3.50\nEUR 4", [3.5, 4]),
        ("x\n£3\n£4.20", [3, 4.2]),
        ("x\n4%\n12.5%\n-3%", [4, 12.5, -3]),
        ("x\n4 %\n12,5 %", [4, 12.5]),
        ("x\nTRUE\nFALSE\nNA\nTRUE", [1, 0, 1]),
        ("x\nyes\nNo\nYES", [1, 0, 1]),
        ("name,x\nAda,Y\nBo,N\nCy,", [1, 0]),
        ("name;x\nAda;t\nBo;f", [1, 0]),
        (workbook(["x"], [True], [False], [False]), [1, 0, 0]),
        ("x\n.a\n1.5\n.\n.z\n2", [1.5, 2]),
        ("id,x\n1,#NULL!\n2,3\n3,4", [3, 4]),
        (workbook(["x"], [1], ["#NULL!"], [3]), [1, 3]),
        ("x\n+1\n.5\n2.\n1E+2\n0.1234567890123456", [1, 0.5, 2, 100, 0.1234567890123456]),
    ],
    ids=short,
)
def test_a_column_is_read_by_its_own_cells(content, values):
    assert read(content, "x").groups[0].tolist() == values


@pytest.mark.parametrize(
    ("content", "values", "note"),
    [
        ("id,price\n1,$3.50\n2,$4.00", [3.5, 4], '"$3.50" was read as 3.5'),
        ("rate\n4%\n5%", [4, 5], '"4%" was read as 4'),
        ("name,ill\nAda,yes\nBo,no", [1, 0], '"yes" was read as 1 and "no" as 0'),
        ("y\nyes\nno", [1, 0], "In y,"),
        ("TRUE\nFALSE\nFALSE", [1, 0, 0], "Row 1 was read as data"),
        ("ill,x\nyes,3\nno,4", [3, 4], "Skipped: ill"),
    ],
)
def test_units_and_booleans_need_no_option_and_are_noted(content, values, note):
    data = read(content)
    assert data.groups[0].tolist() == values
    assert note in said(data)


@pytest.mark.parametrize(
    ("content", "decimal", "values"),
    [
        ("x;y\n1.234;0,5\n2.500;1,5", ",", [1234, 2500]),
        ("x\ty\n1.234\t0,5\n2.500\t1,5", ",", [1234, 2500]),
        ("x;picks\n2.125;1,3\n3.750;2", ".", [2.125, 3.75]),
        ('x,version\n"2,125",1.5\n"3,750",2', ",", [2.125, 3.75]),
        ("x\n$1.200\n$950", ",", [1200, 950]),
        ('x\n"€1,789"\n"€1,812"', ",", [1.789, 1.812]),
    ],
)
def test_another_column_never_settles_the_decimal_mark(content, decimal, values):
    with pytest.raises(InputError, match=r"row 2, x: .* may be .*--decimal"):
        read(content, "x")
    assert read(content, "x", decimal=decimal).groups[0].tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\n4%\n0.05\n6%", 'row 3, x: "0.05" does not have .* unit'),
        ("x\n0.05\n4%\n0.06", 'row 3, x: "4%" does not have .* unit'),
        ("x\n$4\n€5\n$6", 'row 3, x: "€5" does not have .* unit'),
        ("x\n1\n(2)\n3", "row 3.*not a finite number"),
        ("x\nyes\nno\nmaybe", "row 4.*neither.*--missing 'maybe'"),
        ("x\n1\n#DIV/0!\n3", "row 3.*--missing '#DIV/0!'"),
    ],
)
def test_a_cell_unlike_its_column_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content, "x")


@pytest.mark.parametrize(
    ("content", "missing", "values"),
    [
        (CODED, -99, [3, 5, 2, 6, 1, 7, 4, 3]),
        ("x\n-99.0\n1.5\n999\n2", ["-99", "999"], [1.5, 2]),
        ("x\n-99,00\n1,5\n2", "-99", [1.5, 2]),
        ("?\n1,5\n?\n?\n2", "?", [1.5, 2]),
        ("id,x\n1,Refused\n2,refused\n3,refused\n4,7\n5,8", "REFUSED", [7, 8]),
        ("x\n-99\n4%\n5%", "-99", [4, 5]),
        ("x\nyes\nunsure\nno", "unsure", [1, 0]),
        (workbook(["x"], [1], [-9.999], [2]), "-9.999", [1, 2]),
    ],
    ids=short,
)
def test_further_codes_for_a_missing_value(content, missing, values):
    data = read(content, missing=missing)
    assert data.groups[0].tolist() == values
    assert "--missing" not in said(data)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (CODED, "-99"),
        ("age\n34\n999\n51\n28", "999"),
        ("x\n1.5\n-9999\n-2.5\n0.5", "-9999"),
        ("income\n52000\n-9\n31000\n-9\n250000", "-9"),
        ("answer\n1\n5\n9\n3\n9\n2", "9"),
    ],
)
def test_a_usual_code_is_kept_and_pointed_out(content, code):
    data = read(content)
    assert float(code) in data.groups[0]
    assert f"--missing {code}." in said(data)


@pytest.mark.parametrize("values", [(97, 99, 104, 99), (-120, -99, 30), (1, 2, 3, 9), (99, 99)])
def test_an_ordinary_value_is_not_taken_for_a_code(values):
    assert read("\n".join(map(str, ["x", *values]))).notes == ()


@pytest.mark.parametrize(
    "content",
    [
        "x\n $4.00 \n $ -   \n $6.00 ",
        "x\n 4.00 \n -   \n 6.00 ",
        "id,x\na,$4\nb, - \nc,$6",
        "x\n$4\n-\n$6",
        "g;x\na;4,00 €\nb;- €\nc;6,00 €",
        "x\n4%\n0\n6%",
        "x\n$4\n0.00\n$6",
    ],
)
def test_a_zero_may_be_a_dash_or_lack_the_unit(content):
    assert read(content, "x").groups[0].tolist() == [4, 0, 6]


@pytest.mark.parametrize("content", ["x\n0\n4%\n6%", "x\n$ -\n$4\n$6", "x\n - \n4\n6"])
def test_such_a_zero_may_come_first(content):
    assert read(content).groups[0].tolist() == [0, 4, 6]


@pytest.mark.parametrize("dash", [" - ", "$-"])
def test_a_dash_that_is_declared_missing_leaves_the_zeros(dash):
    content = f"x\n$4\n{dash}\n$0\n$6"
    assert f"--missing='{dash.strip()}'" in said(read(content))
    assert read(content, missing=dash).groups[0].tolist() == [4, 0, 6]


def test_a_bare_dash_among_plain_numbers_has_two_readings():
    with pytest.raises(InputError, match=r"row 3.*If it means zero, write 0.*--missing='-'"):
        read("x\n4\n-\n6")


@pytest.mark.parametrize("labels", [("dead", "alive"), ("F", "M"), ("T1", "T2")])
def test_a_column_of_labels_is_never_called_missing(labels):
    rows = (f"{arm},{label}\n" for arm in "ab" for label in labels)
    with pytest.raises(InputError, match=r"write 1 for the event and 0 for the others\.$"):
        read("arm,outcome\n" + "".join(rows), "outcome", by="arm", estimand="odds_ratio")
