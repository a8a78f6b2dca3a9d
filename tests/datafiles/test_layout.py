"""Headers, and rows whose cells may have slipped."""

import pytest
from saved import read, said, short, workbook

from coverlab import InputError

QUALTRICS = """\
StartDate,Progress,Q1,Q2
Start Date,Progress,"How long did you wait,
from 1 to 10",Why?
"{""ImportId"":""startDate""}","{""ImportId"":""progress""}","{""ImportId"":""QID1""}","{}"
2024-01-05 10:00:00,100,1.2,slow
2024-01-06 11:00:00,100,2.5,"fine, thanks"
"""


@pytest.mark.parametrize(
    "content",
    [
        '"x" "y"\n"1" 1.2 3\n"2" 2.5 4',
        '"x"\n"1" 1.2\n"2" 2.5',
        '"x"\n"1" 1,2\n"2" 2,5',
        '"g" "x"\n"Mazda RX4" "a, b" 1.2\n"Datsun 710" "c, d" 2.5',
        '"x" "y"\n"7" 1.2 NA\n"3" 2.5 4',
        '"x","y"\n"1",1.2,3\n"2",2.5,4',
        '"x";"y"\n"1";1,2;3\n"2";2,5;4',
        "x y\n1 1.2 3\n2 2.5 4",
        "g x\na 1,2\nb 2,5",
        "y\tx\nBRCA1\t3\t1.2\nTP53\t4\t2.5",
        'Report\n""\nx\n1.2\n2.5',
        "Variable,x\nUnit,kg\n\nx,id\n1.2,7\n2.5,8",
    ],
)
def test_the_header_is_found_and_lined_up(content):
    assert read(content, "x").groups[0].tolist() == [1.2, 2.5]


@pytest.mark.parametrize("cell", ["NA", "n/a", ""])
def test_a_missing_first_value_does_not_make_a_header(cell):
    data = read(f"name,x\nAda,{cell}\nBo,2\nCy,3")
    assert (data.columns, data.groups[0].tolist()) == (("x",), [2, 3])


@pytest.mark.parametrize("title", ["Survey 2024\n", "# by hand\n#v2\n"])
def test_a_title_is_not_the_header_of_a_table_that_has_none(title):
    assert read(title + "Ada,35\nBo,24").groups[0].tolist() == [35, 24]


def test_row_names_and_a_quoted_blank_need_no_option():
    rows = read('"x" "y"\n"1" 1.2 3\n"2" 2.5 4', estimand="ratio").groups[0]
    assert rows.tolist() == [[1.2, 3], [2.5, 4]]
    assert read('Report\n""\nx\n1\n2\n4').groups[0].tolist() == [1, 2, 4]


@pytest.mark.parametrize("content", ["id,x\n1,1,200\n2,2,500", "name\tx\na\t1\tlate\nb\t2\tlate"])
def test_a_further_cell_in_each_row_is_not_always_a_row_name(content):
    with pytest.raises(InputError, match="row 1 names 2 columns, but the rows below have 3"):
        read(content, "x")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("x,height\nkg,cm\n1.2,170\n2.5,180", "x"),
        ("id,x\n,(mg/100 ml)\n1,1.2\n2,2.5", "x"),
        ("x\n%\n1.2\n2.5", "x"),
        ("x\nkg\n1,2\n2,5", "x"),
        ("t;x;area\ns;1/s;m2\n1;1,2;3\n2;2,5;4", "x"),
        ("Trial of 2024\n\nname x\n- [m]\nAda 1.2\nBo 2.5", "x"),
        (workbook(["name", "x"], [None, "°C"], ["Ada", 1.2], ["Bo", 2.5]), "x"),
        (QUALTRICS, "Q1"),
    ],
    ids=short,
)
def test_units_and_labels_below_the_header_are_left_out_and_named(content, column):
    data = read(content, column)
    assert data.groups[0].tolist() == [1.2, 2.5]
    assert "Left out as rows of units or labels: row " in said(data)


def test_the_advice_on_a_row_of_units_works():
    with pytest.raises(InputError, match="--header ROW or --column NAME"):
        read("name,x\nperson,kg\nAda,1\nBo,2")
    assert read("name,x\nperson,kg\nAda,1\nBo,2", header=1).groups[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "content",
    ["x\n<0.5\n2\n3", "x\n12 kg\n2\n3", "id,x\n1,lost\n2,2\n3,3", "g,x\na,lost\na,2\nb,3"],
)
def test_a_faulty_first_row_is_not_taken_for_units(content):
    with pytest.raises(InputError, match="row 2, x: "):
        read(content, "x")


@pytest.mark.parametrize(
    "content",
    [
        "item,cost,note\na,950\nb,1,200\nc,870\nd,990",
        "item,cost,note,\na,950,\nb,1,200,\nc,870,\nd,990,",
        "item,cost,note\na,950,\nb,1,200,\nc,870,\nd,990,",
        "item,cost,note\na,950\nb,1,200\nc,1,870\nd,2,990.50",
        "item,cost,note\na,$950\nb,$1,200\nc,$870",
        "item,cost,note\na,3\nb,4,5\nc,2",
        "item,cost,city,note\na,950,Rome\nb,1,200,Oslo\nc,870,Bern",
        "item,price,cost,note\na,950,2\nb,1,200,3\nc,870,4",
        "cost,note\n950\n1,200\n870",
    ],
)
def test_an_unquoted_comma_within_a_number_is_refused(content):
    with pytest.raises(InputError, match=r"row 3 .* one number or two.*quotes.*--separator ,"):
        read(content, "cost")


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ('item,x,note\na,950\nb,"1,200"\nc,870', {"decimal": "."}, [950, 1200, 870]),
        ("item,x,y\na,950\nb,1,200\nc,870", {"separator": ","}, [950, 1, 870]),
        ("id,x,note\n1,5\n2,6,late\n3,7", {}, [5, 6, 7]),
        ("name,x,y\na,1,2\nb,3\nc,4,5", {}, [1, 3, 4]),
        ("name,x,y\na,1,200\nb,3,400\nTotal,4", {}, [1, 3]),
    ],
)
def test_short_rows_are_otherwise_read(content, options, values):
    assert read(content, "x", **options).groups[0].tolist() == values


@pytest.mark.parametrize("word", ["ND", "<LOD", "BDL", "n.d.", "(ND)", "trace", "not detected"])
@pytest.mark.parametrize(
    "form", ["x\n{0}\n2\n3", "x\n{0}\n{0}\n2\n3", "site,x,y\na,{0},{0}\nb,2,4\nc,3,5"]
)
def test_a_word_in_the_first_rows_is_refused_as_in_a_later_one(form, word):
    with pytest.raises(InputError, match=r"row 2, x: .*--missing"):
        read(form.format(word), "x")
    assert read(form.format(word), "x", missing=word).groups[0].tolist() == [2, 3]
