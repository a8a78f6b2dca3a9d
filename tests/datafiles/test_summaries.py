"""Rows of totals and means, and rows of data that only look like them."""

import pytest
from saved import read, said, short, workbook

from coverlab import InputError

ABC = "name,x\na,1\nb,2\nc,6\n"


@pytest.mark.parametrize(
    "content",
    [
        ABC + "Total,9\nSource: ONS,",
        ABC + "Total,9\nMean,3",
        ABC + "Mean,3\nSD,2.6\nSE,1.53\nMax,6\nn,3",
        ABC + "\nMin,1\nMax,6\nRange,5",
        ABC + "Total sales,9",
        ABC + ",9",
        "name,x\nTotal,9\na,1\nb,2\nc,6",
        "name,x\na,1\nb,2\nSubtotal,3\nc,6\nSubtotal,6\nTotal,9",
        "name,x\na,1\nb,2\nNorth total,3\nc,6\nSouth total,6\nGrand Total,9",
        "name,x\nNorth total,3\na,1\nb,2\nSouth total,6\nc,6",
        "name,x\na,1\nb,2\nTotal,3\nc,6\nTotal,6",
        "name,x\na,1\nb,2\nTotal,3\n\nc,6",
        "x,name\n1,a\n2,b\n6,c\n9,Total",
        "name,x\na,1\nb,2\nMax,6\nTotal,9",
        "name,x\na,1\nTotal,2\nc,6\nTotal,9",
        "name,x\na,1\nb,2\nTotal,6\nSum,9",
        "name,x\na,$1.00\nb,$2.00\nc,$6.00\nTotal,$9.00",
        "name,sales,x\na,10,1\nb,20,2\nc,30,6\nTotal,60,3.8",
        "year,x\n2020,1\n2021,2\n2022,6\n,9",
        workbook(*([None, *x] for x in [("g", "x"), ("a", 1), ("b", 2), ("c", 6), ("Total", 9)])),
    ],
    ids=short,
)
def test_summary_rows_are_left_out_and_named(content):
    data = read(content, "x")
    assert data.groups[0].tolist() == [1, 2, 6]
    assert "Left out as a summary: row" in said(data)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("g,x\na,1\nb,3\nMean,2\nSD,1.41\nc,5\nd,9\nMean,7\nSD,2.83", [1, 3, 5, 9]),
        ("g,x\nGood,5\nPoor,1\nAverage,3\nFair,2\nGreat,4\nMean,3", [5, 1, 3, 2, 4]),
        ("g,x\na,11\nb,12\nc,14\nMean,12", [11, 12, 14]),
        ("g,x\na,33.3\nb,33.3\nc,33.3\nTotal,100", [33.3, 33.3, 33.3]),
    ],
)
def test_means_of_blocks_and_rounded_summaries(content, values):
    assert read(content).groups[0].tolist() == values


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,380 BP,240 Total,260 Exxon,410 Eni,130",
        "Shell,100 BP,160 Total,260 Exxon,410 Eni,130",
        "Shell,380 BP,240 Total,260",
        "Total,260 Shell,380 BP,240",
        "Good,5 Average,3 Poor,1 Fair,2 Great,4",
        "Good,5 Poor,1 Average,3 Fair,2 Great,4",
        "Average,3 Good,5 Poor,1",
        "Good,5 Poor,2 Average,4",
        "Average,1 Good,5 Poor,3 Average,4",
        "Good,5 Poor,1 Average,3 Good,4 Poor,2 Average,2",
    ],
)
def test_any_other_row_is_data(rows):
    data = read("name,x\n" + rows.replace(" ", "\n"))
    assert data.groups[0].tolist() == [float(row.split(",")[1]) for row in rows.split()]
    assert "Read as data, not as a summary: row" in said(data)


@pytest.mark.parametrize("name", ["Total", ""])
def test_a_counter_does_not_make_a_total(name):
    content = f"company,rank,x\nShell,1,380\nBP,2,240\n{name},3,260"
    assert read(content, "x").groups[0].tolist() == [380, 240, 260]


def test_a_mean_in_one_column_of_several_is_chance():
    content = "age,year,rating,x\n30,2020,Good,5\n41,2020,Poor,1\n52,2020,Average,3"
    assert read(content, "x").groups[0].tolist() == [5, 1, 3]


@pytest.mark.parametrize("content", ["x\n1\n2\n6\n9", ABC + "Summe,9"])
def test_a_last_value_that_equals_the_sum_is_kept_and_pointed_out(content):
    data = read(content)
    assert data.groups[0].tolist() == [1, 2, 6, 9]
    assert "the last value equals the sum of the others" in said(data)


SALES = "shop,sales\na,9\nb,14\nc,10\nd,13\ne,11\nf,12\n"


@pytest.mark.parametrize("columns", [(), ("sales",)])
@pytest.mark.parametrize(
    ("content", "row"),
    [
        (SALES + "\nSource: ONS,2021", 9),
        (SALES + "Source: ONS,2021", 8),
        (SALES + "Total,69\n\nUpdated,2021\nAll rights reserved", 10),
        (SALES + "* revised,2021", 8),
        (SALES + "#3,900", 8),
        (SALES.replace("c,", "# g,900\nc,"), 4),
        (workbook(["shop", "sales"], ["a", 9], ["b", 14], ["c", 10], [], ["ONS", 2021]), 6),
    ],
    ids=short,
)
def test_a_footnote_or_a_comment_with_a_number_is_refused(content, row, columns):
    with pytest.raises(InputError, match=f"row {row} .* may be a comment or a footnote"):
        read(content, *columns)


@pytest.mark.parametrize(
    "content",
    [
        SALES + "\nSource: ONS\n# end",
        SALES.replace("f,", "\na,"),
        SALES.replace("a,", "Alien: Covenant,"),
        "rank,sales\n#1,9\n#2,14\n#3,10\n#4,13\n#5,11\n#6,12",
        "day,sales\n1 May,9\n2 May,14\n3 May,10\n4 May,13\n5 May,11\n\n8 May,12",
    ],
)
def test_rows_like_the_others_are_no_footnotes(content):
    assert read(content, "sales").groups[0].tolist() == [9, 14, 10, 13, 11, 12]


@pytest.mark.parametrize("rows", ["ND,1 OH,3 SC,5 SD,2", "ND,1 SD,2 OH,3 TN,5", "DE,1 FR,3 SE,1"])
def test_a_state_or_a_country_is_no_summary(rows):
    content = "state,x\n" + rows.replace(" ", "\n")
    data = read(content, "x")
    assert (data.sizes, data.notes) == ((len(rows.split()),), ())


def test_summaries_below_states_are_left_out():
    assert read("state,x\nND,1\nSD,3\nTN,5\nMean,3\nSD,2").groups[0].tolist() == [1, 3, 5]
