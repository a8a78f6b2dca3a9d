"""What every command shares: how options are read, and how output is encoded."""

import contextlib
import io
from pathlib import Path

import pytest
import typer

from coverlab.cli.main import app, main
from coverlab.spec.catalogue import Catalogue
from support import command, run

SINGLE = [
    (name, option.opts[0])
    for name, each in typer.main.get_command(app).commands.items()
    for option in each.params
    if option.param_type_name == "option" and not (option.multiple or option.is_flag)
]


def in_cp1252(*arguments):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    with contextlib.redirect_stdout(stream), pytest.raises(SystemExit, match="0"):
        main(list(arguments))
    return stream.buffer.getvalue().decode("cp1252")


def test_an_option_that_takes_one_value_is_refused_if_given_twice():
    assert {("interval", "--cluster"), ("score", "--estimate"), ("run", "--seed")} <= set(SINGLE)
    for name, option in SINGLE:
        second = ["3"] * (option == "--between")  # its one value is a pair
        ran = command(name, "file", option, "1", *second, f"{option}=2", *second)
        assert (ran.status, ran.err) == (2, f"{option} takes one value. Give it only once.\n")


def test_a_flag_or_a_list_may_be_repeated():
    Path("d.csv").write_text("x\n3\n5\n-9\n2\n-8\n6\n")
    options = "--independent", "--independent", "--missing=-9", "--missing=-8", "--resamples=99"
    assert "n = 4" in command("interval", "d.csv", *options).out


def test_symbols_stay_readable_in_cp1252():
    study = {"population": "normal", "n": 9, "estimand": "mean", "replications": 20}
    run(study | {"methods": ["student_t", "hall_t"]}, name="s")
    assert "A - B" in in_cp1252("compare", "results/s", "student_t", "hall_t")
    catalogue = Catalogue()
    for name in {name for each in catalogue.categories for name in catalogue.own(each)}:
        printed = in_cp1252("list", name)
        assert "?" not in printed
        assert "\\u" not in printed


def test_labels_stay_apart_in_cp1252():
    rows = [f"{label},{i}" for i, label in enumerate(["東", "西"] * 3)]
    Path("d.csv").write_text("\n".join(["g,Δé", *rows]), encoding="utf-8")
    printed = in_cp1252("interval", "d.csv", "--by=g", "--resamples=99")
    assert "deltaé, \\u6771 minus \\u897f" in printed
