"""Users' tables, as people save them."""

import io
import re
import sys

import openpyxl
import pandas as pd
import pytest
from saved import read, read_data, short, workbook

from coverlab import InputError

SIZES = [1234.5, -2.25, 30.0, 4e3]
CLEAN = "Größe,name\n1234.5,a\n-2.25,b\n30,a\n4000,b\n"


SAME = {
    "clean": CLEAN,
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "windows-1252 of even length": (CLEAN + "\n").encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "upper case": CLEAN.upper(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": 'Größe,name\n"1,234.5",a\n\u22122.25,b\n30,a\n"4,000",b\n',
    "thousands by points": "Größe;name\n1.234,5;a\n-2,25;b\n30;a\n4.000;b\n",
    "thousands by spaces": "Größe\n1 234,5\n-2,25\n30\n4\u202f000\n",
    "title": "Sizes, measured in 2024\n\n" + CLEAN,
    "padded title": "Sizes,\n,\n" + CLEAN + ",\n,\n",
    "comments": "# sizes\n# in mm\nGröße\n1234.5\n-2.25\n30\n4e3",
    "blank rows": CLEAN.replace("a\n", "a\n\n  \n"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "saved index": ",Größe\n0,1234.5\n1,-2.25\n2,30\n3,4000\n",
    "totals": "name,Größe\na,1234.5\nb,-2.25\na,30\nb,4000\nTotal,5262.25\n",
    "a cell of two lines": CLEAN.replace("30,a", '30,"a\nb"'),
}


@pytest.mark.parametrize("columns", [(), ("größe",)])
@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_numbers(form, columns):
    assert read(SAME[form], *columns).groups[0].tolist() == SIZES


@pytest.mark.parametrize("text", ["3\n5\n7\n", "\ufeff3\n5\n7", "3,0\n5\n7\n", "a,3\nb,5\nc,7\n"])
def test_a_file_without_a_header_keeps_its_first_value(text):
    assert read(text).groups[0].tolist() == [3, 5, 7]


def test_columns_by_number_and_by_a_numeric_name():
    assert read("2,1\n3,5\n4,7\n", "2").groups[0].tolist() == [1, 5, 7]
    assert read("2019,2020\n3,5\n4,7\n", "2020").groups[0].tolist() == [5, 7]
    assert read("0\n3\n4\n", header=1).groups[0].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("text", "message", "settled_by", "values"),
    [
        ('x\n"1,234"\n"2,500"\n', "row 2.*--decimal", {"decimal": "."}, [1234, 2500]),
        ("x;g\n1.234;a\n2.500;b\n", "row 2.*--decimal", {"decimal": ","}, [1234, 2500]),
        ("3,5\n4,25\n", "row 1.*--decimal", {"decimal": ","}, [3.5, 4.25]),
        (
            "3,5\n4,25\n",
            "row 1.*--separator",
            {"separator": ",", "estimand": "ratio"},
            [[3, 5], [4, 25]],
        ),
        ("Sizes\nx\n3\n4\n", "row 1.*row 2.*--header", {"header": 2}, [3, 4]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(text, message, settled_by, values):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **settled_by).groups[0].tolist() == values


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("x\n1\n\n2\nabout 3\n4\n", (), 'row 5, x: "about 3"'),
        ("x\nabout 1\n2\n3\n", ("x",), 'row 2, x: "about 1"'),
        ("x\n1\n2\n1e999\n", (), "row 4.*not a finite number"),
        ("x;g\n1,5;a\n2.5;b\n", (), "row 3.*decimal mark"),
        ("x,y\n1,2\n3,4\n1,234.5,6\n7,8\n9,1\n", ("x",), "row 4 has 3 cells"),
        ('x,g\n1,a\n2,"b\n3,a\n4,b\n', ("x",), "row 3 opens a quote"),
        ("x,y\n1,2\n3,4\n", (), "x, y. Choose which to use with --column"),
        ("hours,y\n1,2\n3,4\n", ("huors",), 'Did you mean "hours"'),
        ("x,x\n1,2\n3,4\n", ("x",), "columns 1 and 2"),
        ("x\n1\nNA\n", (), "at least 2"),
        ("x,y\n", ("x",), "no rows"),
        ("", (), "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x81", (), "neither text nor"),
        (CLEAN.encode("utf-16-le"), (), "Save it as UTF-8"),
        (b"PK\x03\x04 cut short", (), "not a readable xlsx"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(text, columns, message):
    with pytest.raises(InputError, match=f"d.csv: .*{message}"):
        read(text, *columns)


def test_missing_values_are_dropped_by_row_and_counted():
    data = read("x,y\n1,2\nNA,3\n4,\n5,6\n", "x", "y", estimand="ratio")
    assert data.groups[0].tolist() == [[1, 2], [5, 6]]
    assert data.notes == ("2 rows with missing values were dropped.",)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read_data("-").groups[0].tolist() == SIZES


def test_a_workbook_keeps_every_digit_and_asks_for_the_sheet():
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("First")
    for row in (["A title"], [], ["x", "text"], [1.234, "1,5"], [1 / 3, "2,5"], [None, "3,5"]):
        sheet.append(row)
    book.save("d.xlsx")
    assert read_data("d.xlsx", "x").groups[0].tolist() == [1.234, 1 / 3]
    assert read_data("d.xlsx", "text").groups[0].tolist() == [1.5, 2.5, 3.5]
    book.copy_worksheet(sheet).title = "Second"
    book.save("d.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        read_data("d.xlsx", "x")
    assert read_data("d.xlsx", "x", sheet="second").sizes == (2,)


def to_excel(frame, **options):
    frame.to_excel(content := io.BytesIO(), **options)
    return content.getvalue()


WEIGHTS = "Weight, kg\n3,5\n4,25\n5,1"


@pytest.mark.parametrize(
    ("content", "columns", "options", "values"),
    [
        ("# age bp\n4.5 12\n5.2 13", ["age"], {}, [4.5, 5.2]),
        ("# age bp\n45 120\n52 135", ["bp"], {}, [120, 135]),
        ("# age,bp\n45,120\n52,135", ["age"], {}, [45, 52]),
        ("# x y\n1 4.5 12\n2 5.2 13", ["x"], {}, [4.5, 5.2]),
        ("age systolic bp\n45 120\n52 135", ["2"], {"separator": "space"}, [120, 135]),
        ("Annual income\n12 345\n13 456", ["Annual income"], {}, [12345, 13456]),
        (WEIGHTS, ["weight, kg"], {}, [3.5, 4.25, 5.1]),
        (WEIGHTS, [], {"decimal": ","}, [3.5, 4.25, 5.1]),
        (WEIGHTS, ["Weight"], {"separator": ","}, [3, 4, 5]),
        ("x,y\n\n1,12\n2,15", ["y"], {}, [12, 15]),
        ("x,y\n\n1,12\n2,15", ["y"], {"header": 1}, [12, 15]),
        ("x,y\r\r\n1,12\r\r\n2,15\r\r\n", ["y"], {}, [12, 15]),
        ("x\r\r\n1,5\r\r\n2,5\r\r\n", [], {}, [1.5, 2.5]),
        ("x,y\n1,12,\n2,15,\n", ["y"], {}, [12, 15]),
        ("0\n10.5\n11.2", [], {"header": 0}, [0, 10.5, 11.2]),
        ("0\n10.5\n11.2", ["0"], {}, [10.5, 11.2]),
        ("country,2020\na,1\nb,2", ["2020"], {}, [1, 2]),
        ("1.5,?\n2.5,3\n3.5,4", ["1"], {"header": 0}, [1.5, 2.5, 3.5]),
        ("year,x\n2020,1\n2021,2\nTotal,3", ["year"], {}, [2020, 2021]),
        ("id,x,y\n1,2,3\n2,5,7", [], {"estimand": "ratio"}, [[2, 3], [5, 7]]),
        ("date,x\n01.02.2020,2\n2020-03-01,5", [], {}, [2, 5]),
        ("g,x\na,1\nb,2\n,3\nc,5", [], {}, [1, 2, 3, 5]),
        ("g,x\na,0\nb,0\n,0", [], {}, [0, 0, 0]),
        ("name,x\nAda,1\nBo,6\nMax,6", [], {}, [1, 6, 6]),
        (workbook(["x"], [1, None, "Mean", 3], [2], [6]), [], {}, [1, 2, 6]),
        (workbook(["x", "y"], [1.234, "1,5"], [2.345, "2,5"]), ["x"], {}, [1.234, 2.345]),
    ],
    ids=short,
)
def test_the_right_numbers_are_read(content, columns, options, values):
    assert read(content, *columns, **options).groups[0].tolist() == values


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("# age bp\n45 120\n52 135", [], "age, bp. Choose which to use with --column"),
        ("age systolic bp\n45 120\n52 135", [], "row 2.*--decimal.*--separator space"),
        ("age systolic bp\n4.5 12\n5.2 13", ["systolic"], "row 1 names 3 columns.*have 2"),
        ("120 130 125\n140 150 160\n170", [], "row 1.*--separator space"),
        ("a   b   c\n1   2   3\n4       6", ["b"], "row 3 has 2 cells.*NA"),
        ("a   b   c\n1   2   3\n4       6\n7   8   9", ["b"], "row 3 has 2 cells.*NA"),
        (WEIGHTS, ["Weight"], "row 2.*--decimal"),
        ("Title\n\n3,5\n4,25", [], "row 3.*--decimal"),
        ("name,x,comment\na,950,\nb,1,200,", ["x"], "row 3 has 4 cells"),
        ("ver;x\n1.5;1,234\n2.5;2,345", ["x"], "row 2.*--decimal"),
        ("month;x\n01.2020;1.234\n02.2020;2.345", ["x"], "row 2.*--decimal"),
        ("x\n1.234\n987\n2.500\n12.000", [], "row 2.*--decimal"),
        (pd.Series([10.5, 11.2]).to_csv(index=False), [], "--header 1"),
        (pd.Series([10, 11]).to_csv(), ["2"], "--header 1"),
        (pd.DataFrame([[5, 7], [6, 8]]).to_csv(index=False), ["2"], "--header 1"),
        (to_excel(pd.DataFrame([[5, 7], [6, 8]]), index=False), ["2"], "--header 1"),
        ("country,2020\na,1\nb,2", [], "--header 1"),
        ("<0.5\n1.2\n3.4", [], "row 1.*--header 0"),
        ("12.3x\n1.2\n3.4", [], "row 1.*--header 0"),
        ("inf\n1.2\n3.4", [], "row 1.*--header 0"),
        ("1.5,?\n2.5,3\n3.5,4", ["1"], "row 1.*--header 0"),
        ("1.5,?,\n2.5,3,1\n3.5,4,1", ["1"], "row 1.*--header 0"),
        ("1,2\n2,3\n4,5\n7,8", ["3"], 'no column "3"'),
        ("id,price\nx,low\ny,high", [], "--column"),
        ("year,rate\n2020,3.5%\n2021,4%", [], "year, rate. Choose which to use with --column"),
        ('x\n"1,23,456"\n"2,34,567"', [], 'row 2, x: "1,23,456"'),
        (workbook(["x"], [1], ["=A2*2"], [3]), [], "row 3.*formula"),
    ],
    ids=short,
)
def test_what_could_be_misread_is_refused(content, columns, message):
    with pytest.raises(InputError, match=message):
        read(content, *columns)


@pytest.mark.parametrize(
    ("content", "values", "note"),
    [
        ("0\n3\n4", [0, 3, 4], "Row 1 was read as data.*--header 1"),
        ("x\n1 234\n987", [1234, 987], '"1 234" was read as 1234'),
        ("x\n1.234\n987", [1.234, 987], "Points were read as decimal marks"),
        ("name,x\na,1\nb,2", [1, 2], "Columns used: x. Skipped: name."),
        (pd.DataFrame({"x": [1.5, None, 2]}).to_csv(index=False), [1.5, 2], "1 row with a missing"),
        (workbook(["x"], [1], [None], [2], [4]), [1, 2, 4], "Blank rows.*: 1"),
    ],
    ids=short,
)
def test_a_choice_that_was_made_is_noted(content, values, note):
    data = read(content)
    assert data.groups[0].tolist() == values
    assert re.search(note, " ".join(data.notes))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_encoding_of_a_long_file_shows_late(encoding):
    text = "x,g\n" + f"1,{'a' * 999}\n" * 1100 + f"2,{'Größe' * 200}\n" * 1100
    assert read(text.encode(encoding), by="g").labels[1] == "Größe" * 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("rows", [2, 3, 4, 12])
@pytest.mark.parametrize("name", ["Δt", "°C", "вес", "µm", "体重", "é"])
def test_a_name_outside_ascii_is_read_as_written(name, rows, encoding):
    text = "".join(f"{each}\n" for each in [name, *range(1, rows + 1)])
    data = read(text.encode(encoding))
    assert (data.columns, data.sizes) == ((name,), (rows,))


def test_a_long_and_wide_file_keeps_every_row_of_its_last_columns():
    rows = (f"a,b,c,d,1,2,3,4,{i},{'xy'[i % 2]}\n" for i in range(40_000))
    data = read("t1,t2,t3,t4,n1,n2,n3,n4,value,g\n" + "".join(rows), "value", by="g")
    assert data.groups[1].tolist() == list(range(1, 40_000, 2))


def test_hidden_rows_are_read_and_counted():
    data = read(workbook(["x"], [1], [2], [4], [8], hidden=[3, 4, 9]))
    assert data.groups[0].tolist() == [1, 2, 4, 8]
    assert data.notes[0].startswith("Hidden rows were also read: 2.")


JAPANESE = "region,x\n" + "".join(f"{x},{i}\n" for i, x in enumerate(["東京", "東北", "九州"] * 3))


@pytest.mark.parametrize("guess", [None, "shift_jis", "latin-1"])
@pytest.mark.parametrize(
    "content",
    [
        JAPANESE.encode("shift_jis"),
        "g,x\nŤ,1\nŤ,2\nť,3\nť,4".encode("cp1250"),
        CLEAN.encode("utf-8-sig") + "5,é".encode("cp1252"),
        CLEAN.encode("utf-16")[:-1],
    ],
    ids=["shift-jis", "cp1250", "not the marked encoding", "cut short"],
)
def test_bytes_that_do_not_decode_are_refused_whatever_a_detector_says(content, guess, monkeypatch):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda _: guess)
    with pytest.raises(InputError, match=r"encoding is not .* Save it as UTF-8"):
        read(content)
