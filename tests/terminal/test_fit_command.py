import io
import json
import math
import re
import sys

import numpy as np
import polars as pl
import pytest

import fitline

DECAY = ("fit", "decay.csv", "y ~ a*exp(-k*t) + c")
HOUSES = ("fit", "houses.csv", "price ~ area + outlets")
DOSES = ("fit", "doses.csv", "response ~ hill(dose)", "--by", "compound")


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_fit_prints_the_summary_then_the_importance(command):
    status, out, err = command(*HOUSES)
    assert (status, err) == (0, "")
    assert out.startswith(str(fitline.fit(HOUSES[2], "houses.csv")))
    assert [line.split()[0] for line in out.partition("Importance\n")[2].splitlines()[:2]] == [
        "area",
        "outlets",
    ]


def test_json_from_standard_input_is_strict(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x,y\n-1,-1\n3,7\n")))
    content = strict(command("fit", "-", "y ~ x", "--json").out)
    assert content["params"] == pytest.approx({"Intercept": 1, "x": 2})
    assert (content["stderr"]["x"], content["intervals"]["x"]) == (None, [None, None])
    assert (content["n_used"], content["converged"], content["equation"]) == (2, True, "y = 2*x + 1")
    assert [note["code"] for note in content["notes"]] == ["exact_fit"]


def test_parameter_flags_and_questions(command):
    flags = (
        "--start",
        "a=4,k=1",
        "--bound",
        "a=:4.9",
        "--fix",
        "c=1",
        "--derive",
        "log(2)/k",
        "--solve",
        "3",
    )
    content = strict(command(*DECAY, *flags, "--json").out)
    a, k, c = content["params"].values()
    assert (a, c) == (4.9, 1)
    assert content["derived"]["log(2)/k"]["value"] == pytest.approx(math.log(2) / k)
    assert content["solved"]["3"][0]["value"] == pytest.approx(math.log(4.9 / 2) / k)
    assert "t where y = 3" in command(*DECAY, *flags).out


def test_descent_prints_its_cost_and_ends_with_status_1_short_of_the_optimum(command, folder):
    (folder / "squares.csv").write_text("x,y\n1,1\n2,4\n3,9\n4,16\n")
    flags = ("--learning-rate", "0.00025", "--epochs", "10000", "--json")
    status, out, err = command("fit", "squares.csv", "y ~ m*x + b", *flags)
    assert (status, strict(out)["converged"]) == (1, False)
    assert re.findall(r"epoch +\d+ +cost (\S+)", err)[:3] == ["88.5", "6.2055", "5.46547"]
    assert err.count("Warning:") == 1


def test_every_file_is_written(command, folder):
    files = {"--plot": "a.png", "--report": "a.html", "--save": "a.json", "--output": "a.tsv"}
    assert command(*HOUSES, *sum(files.items(), ()), "--plot-kind", "residuals").status == 0
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "outlets" in (folder / "a.html").read_text()
    table = pl.read_csv("a.tsv", separator="\t")
    assert dict(table.select("parameter", "estimate").rows()) == fitline.load("a.json").params


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("fit", "house.csv", "price ~ area"), "houses.csv"),
        (("fit", "houses.csv", "price ~ aera + rooms"), "area"),
        (("fit", "houses.csv", "price ~ (area"), "^"),
        (("fit", "houses.csv"), "FORMULA"),
        ((*DECAY, "--start", "a"), "--start a=1.5"),
        ((*DECAY, "--start", "a=1,5"), "number"),
        ((*DECAY, "--bound", "c=0"), "--bound c=0:"),
        ((*DECAY, "--fix", "z=1"), "z"),
        ((*DECAY, "--folds", "many"), "--folds"),
        ((*DECAY, "--solve", "100", "--save", "a.json"), "range"),
        ((*DECAY, "--shared", "k"), "--by"),
        ((*DECAY, "--plot-kind", "cost"), "--plot"),
        ((*DECAY, "--plot", "a.png", "--plot-kind", "pie"), "residuals"),
        ((*DECAY, "--save", "a.json", "--output", "a.xlsx"), ".csv"),
        ((*DECAY, "--save", "a.json", "--plot", "a.doc"), ".png"),
        ((*DECAY, "--save", "a.json", "--output", "nowhere/a.csv"), "does not exist"),
        ((*DECAY, "--output", "./decay.csv"), "replace the input"),
        (("fit", "dec*.csv", "y ~ t", "--report", "decay.csv"), "replace the input"),
        ((*DECAY, "--save", "a.csv", "--output", "./a.csv"), "both"),
        ((*DOSES, "--save", "a.json"), "--by"),
        (("predict", "decay.csv", "decay.csv"), "model"),
        (("features", "nowhere"), "nowhere"),
        (("plot",), "No such command"),
        ((*DECAY, "--loss", ""), "'--loss': it is empty"),
        ((*DECAY, "--derive", " "), "'--derive': it is empty"),
        ((*DECAY, "--fix", "c=1", "--fix", "c=2"), "--fix gives c twice"),
        ((*DECAY, "--bound", "c=0:", "--bound", "c=1:5"), "--bound gives c twice"),
        ((*DECAY, "--save", "-"), "file name"),
        ((*DECAY, "--save", "models/"), "folder"),
        ((*DECAY, "--report", "a.pdf"), ".html"),
        (("fit", "decay.csv", "y", "~", "t"), "quotes"),
        (("suggest", "decay.csv", "doses.csv", "y ~ t"), "quotes"),
        (("explain", "y ~ t", "decay.csv"), "before the formula"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(command, folder, arguments, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = command(*arguments)
    assert (status, out, err.count("Error:")) == (2, "", 1)
    assert words in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(("low", "high", "slope"), [(3, 5, 3), (0, 1, 1)])
def test_the_ends_of_a_bound_may_come_in_two_flags(command, folder, low, high, slope):
    (folder / "double.csv").write_text("x,y\n1,2\n2,4\n3,6\n")
    flags = ("--bound", f"a={low}:", "--bound", f"a=:{high}", "--json")
    assert strict(command("fit", "double.csv", "y ~ a*x", *flags).out)["params"] == {"a": slope}


def test_shared_names_may_be_listed(command):
    listed = command(*DOSES, "--shared", "hill, top")
    assert (listed.status, listed.out) == (0, command(*DOSES, "--shared", "hill", "--shared", "top").out)


def test_closed_standard_input_is_bad_input(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert command("fit", "-", "y ~ x").status == 2


def test_an_interrupt_is_quiet(command, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitline, "fit", interrupted)
    status, out, err = command(*DECAY)
    assert (status, out, err.strip()) == (130, "", "")


def test_groups_are_fitted_as_they_would_be_alone(command):
    status, out, _ = command(*DOSES, "--output", "groups.csv", "--derive", "log10(ec50)")
    groups = pl.read_csv("groups.csv")
    alone = [
        fitline.fit(DOSES[2], rows).params["ec50"]
        for rows in pl.read_csv("doses.csv").partition_by("compound")
    ]
    assert (status, out.count("log10(ec50)")) == (0, len(alone))
    np.testing.assert_allclose(groups["ec50"], alone, rtol=1e-6)
    answers = strict(command(*DOSES, "--derive", "log10(ec50)", "--json").out)["answers"]
    logs = [answer["derived"]["log10(ec50)"]["value"] for answer in answers]
    np.testing.assert_allclose(logs, np.log10(alone), atol=1e-6)


def test_a_group_with_no_solution_does_not_stop_the_others(command):
    status, out, err = command(*DOSES, "--solve", "50", "--solve", "500")
    assert (status, out.count("dose where response = 50 "), err.count("No dose")) == (0, 3, 3)


def test_suggest_finds_the_shape_that_made_the_table(command):
    status, out, _ = command("suggest", "decay.csv", "y ~ t", "--json", "--output", "ranking.csv")
    assert (status, strict(out)["ranking"][0]["name"], pl.read_csv("ranking.csv")["name"][0]) == (
        0,
        "decay",
        "decay",
    )


def test_explain_prints_the_explanation(command):
    assert command("explain", *DECAY[1:]).out.split() == str(fitline.explain(DECAY[2], DECAY[1])).split()


def test_shapes_are_listed(command):
    assert "michaelis_menten(x)\n  vmax*x/(km + x)" in command("shapes").out
