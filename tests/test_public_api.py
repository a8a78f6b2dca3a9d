"""Every public name has a complete docstring, a precise signature and examples that run."""

import dataclasses
import doctest
import inspect
import io
import re
import typing
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from matplotlib.figure import Figure
from numpydoc.docscrape import NumpyDocString

import coverlab
from coverlab.report.figures import Plot
from coverlab.report.page import plots_of
from coverlab.spec.kind import kinds
from support import run

NOT_FOR_USERS = "Do not create this class yourself"
STUDY = {
    "population": {"name": "lognormal", "sigma": [0.5, 1]},
    "n": [5, 10],
    "estimand": "mean",
    "methods": "student_t",
    "replications": 20,
}


def is_property(member):
    return isinstance(member, property | cached_property)


def fields_of(cls):
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(getattr(cls, "_fields", ()))


def public_objects():
    """Yield each exported object, and each member that coverlab gives an exported class."""
    for name in coverlab.__all__:
        exported = getattr(coverlab, name)
        yield name, exported
        for cls in getattr(exported, "__mro__", ()):
            if cls.__module__.startswith("coverlab."):
                for key, member in vars(cls).items():
                    if not key.startswith("_") and key not in fields_of(cls):
                        yield f"{name}.{key}", member


PUBLIC = dict(public_objects())
WITH_EXAMPLES = {"coverlab": coverlab} | {k: x for k, x in PUBLIC.items() if not is_property(x)}


def function_of(member):
    """Return the getter of a property, or any other member itself."""
    if is_property(member):
        return member.fget if isinstance(member, property) else member.func
    return member


def parameters_of(member):
    """Return the parameters that a user passes, by name."""
    is_exception = inspect.isclass(member) and issubclass(member, Exception)
    if is_exception or NOT_FOR_USERS in (member.__doc__ or ""):
        return {}
    parameters = inspect.signature(function_of(member)).parameters
    return {name: each for name, each in parameters.items() if name != "self"}


def types_of(member):
    # Figure is imported only for type checkers, because Matplotlib is slow to import.
    return typing.get_type_hints(function_of(member), localns={"Figure": Figure})


def described(section):
    """Return the entries of a docstring's section that have a type and a description, by name."""
    entries = (entry for entry in section if entry.type and entry.desc)
    return {name.strip(): entry for entry in entries for name in entry.name.split(",")}


def stated_default(parameter):
    """Return how a parameter's line in the docstring must end."""
    default = parameter.default
    if default is None or default is parameter.empty:
        return ", optional" if default is None else ""
    return f', default "{default}"' if isinstance(default, str) else f", default {default}"


def docstring_faults(member):
    if not (member.__doc__ or "").strip():
        yield "no docstring"
        return
    doc = NumpyDocString(inspect.cleandoc(member.__doc__))
    if len(doc["Summary"]) != 1 or not doc["Summary"][0].endswith("."):
        yield "no summary of one line"
    parameters, documented = parameters_of(member), described(doc["Parameters"])
    if list(documented) != list(parameters):
        yield f"parameters {list(parameters)} are documented as {list(documented)}"
    for name in parameters.keys() & documented.keys():
        if not documented[name].type.endswith(stated_default(parameters[name])):
            yield f"the default of {name} is not stated"
    if inspect.isclass(member):
        if set(fields_of(member)) - {*documented, *described(doc["Attributes"])}:
            yield "a field is not documented"
    elif not is_property(member):
        returns_nothing = types_of(member).get("return") is type(None)
        if not (returns_nothing or described(doc["Returns"])):
            yield "no Returns"
    if not is_property(member) and ">>>" not in "".join(doc["Examples"]):
        yield "no example"
    if "+SKIP" in member.__doc__:
        yield "an example is skipped"


def contains_any(annotation):
    """Whether a type contains Any. NumPy's own types, such as ArrayLike, are not searched."""
    if isinstance(annotation, list):  # the arguments of a Callable
        return any(map(contains_any, annotation))
    if isinstance(annotation, typing.TypeVar):
        return contains_any(annotation.__bound__)
    if getattr(typing.get_origin(annotation), "__module__", "").startswith("numpy"):
        return False
    return annotation is Any or any(map(contains_any, typing.get_args(annotation)))


def signature_faults(member):
    types, parameters = types_of(member), parameters_of(member)
    for name, parameter in parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} is variadic"
    for name in [*parameters, *(fields_of(member) if inspect.isclass(member) else ["return"])]:
        if name not in types:
            yield f"{name} has no annotation"
        elif contains_any(types[name]):
            yield f"{name} contains Any"


def failed_examples(name, text):
    """Run a docstring's examples in an empty namespace, and return the report of any failures."""
    test = doctest.DocTestParser().get_doctest(text, {"__name__": "example"}, name, None, None)
    assert any(example.want for example in test.examples), "no example shows any output"
    report = io.StringIO()
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    runner.run(test, out=report.write)
    return report.getvalue()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_is_complete(name):
    assert list(docstring_faults(PUBLIC[name])) == []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_signature_is_explicit_and_typed(name):
    member = PUBLIC[name]
    overloads = typing.get_overloads(member) if inspect.isfunction(member) else []
    assert [fault for each in (member, *overloads) for fault in signature_faults(each)] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name):
    report = failed_examples(name, WITH_EXAMPLES[name].__doc__)
    assert not report, report


@pytest.mark.parametrize("name", PUBLIC)
def test_see_also_names_public_objects(name):
    see_also = NumpyDocString(inspect.getdoc(PUBLIC[name]))["See Also"]
    owner = name.partition(".")[0]
    for targets, _ in see_also:
        assert all(each in PUBLIC or f"{owner}.{each}" in PUBLIC for each, _ in targets)


def test_the_overview_and_type_checkers_know_every_public_name():
    source = Path(coverlab.__file__).read_text("utf-8")
    assert sorted(re.findall(r"import (\w+) as \1", source)) == coverlab.__all__
    assert [name for name in coverlab.__all__ if f"`{name}`" not in coverlab.__doc__] == []


def test_the_checks_find_each_fault():
    def careless(x, y: list[dict[str, Any]] | None = None, *more: int, z: int = 3, **options: int):
        """A summary with no full stop

        Parameters
        ----------
        z : int, default 4
            A number.
        """

    assert list(docstring_faults(lambda: None)) == ["no docstring"]
    assert list(docstring_faults(careless)) == [
        "no summary of one line",
        "parameters ['x', 'y', 'more', 'z', 'options'] are documented as ['z']",
        "the default of z is not stated",
        "no Returns",
        "no example",
    ]
    assert list(signature_faults(careless)) == [
        "more is variadic",
        "options is variadic",
        "x has no annotation",
        "y contains Any",
        "return has no annotation",
    ]
    assert contains_any(typing.TypeVar("T", bound=typing.Callable[..., Any]))
    assert "Expected:\n    3" in failed_examples("sum", ">>> 1 + 1\n3")


@pytest.mark.parametrize("kind", kinds(), ids=lambda kind: kind.name)
def test_each_table_and_figure_of_a_built_in_kind_is_a_real_member(kind):
    for table in filter(None, [kind.name, kind.details]):
        assert is_property(PUBLIC[f"Results.{table}"])
    for plot in plots_of(kind):
        assert inspect.isfunction(PUBLIC[f"Results.plot_{plot.name}"])


@pytest.mark.parametrize("name", [x[8:] for x in PUBLIC if x.startswith("Results.plot_")])
def test_a_figure_s_method_draws_its_own_figure_and_passes_on_every_argument(name, monkeypatch):
    monkeypatch.setattr("coverlab.report.figures.figure_of", lambda *given: given[2:])
    method = getattr(run(STUDY, out=None), name)
    factors = {x: f"my {x}" for x in inspect.signature(method).parameters if x != "where"}
    plot, selected = method(**factors, where={"population.sigma": 1})
    assert (f"plot_{plot.name}", selected) == (name, factors | {"population.sigma": 1})


def test_a_figure_selects_other_factors_with_where():
    results = run(STUDY, out=None)
    assert len(results.plot_misses().axes) == 4
    assert len(results.plot_misses(n=5, where={"population.sigma": 1}).axes) == 1
    with pytest.raises(coverlab.InputError, match="n is given as an argument and in `where`"):
        results.plot_misses(n=5, where={"n": 10})


def test_a_kind_from_another_package_gets_its_tables_and_figures(monkeypatch):
    results = run(STUDY, out=None)
    other = SimpleNamespace(name="other", details="other_points")
    for module in ("results", "result_figures"):
        monkeypatch.setattr(f"coverlab.{module}.kinds", lambda: [other])
    monkeypatch.setattr("coverlab.report.page.plots_of", lambda kind: [Plot("mine", None)])
    monkeypatch.setattr("coverlab.report.figures.figure_of", lambda *given: given[3])
    results._scores = SimpleNamespace(frame=lambda kind: "first", details=lambda kind: "second")
    assert (results.other, results.other_points) == ("first", "second")
    assert results.plot_mine(n=5, colour="red") == {"n": 5, "colour": "red"}
    assert {"other", "other_points", "plot_mine"} <= set(dir(results))
    assert not hasattr(results, "plot_yours")
