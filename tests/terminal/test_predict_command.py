import io

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.tables import frames, source


@pytest.fixture
def line(folder):
    """A saved model of y = 2x + 1, with a little noise."""
    fit = fitline.fit("y ~ x", {"x": [0, 1, 2, 3], "y": [1.1, 2.9, 4.9, 7.1]})
    fit.save("line.json")
    return fit


def table_in(text):
    return pl.read_csv(io.StringIO(text), infer_schema=False)


def test_every_row_and_cell_is_kept(command, folder, line):
    (folder / "new.csv").write_text("id,y,x,predicted_y\n007,,1.50,old\n008,,,=1+1\n009,,2,é\n", "utf-8")
    status, out, _ = command("predict", "line.json", "new.csv")
    table = table_in(out)
    assert (status, table.columns) == (0, ["id", "y", "x", "predicted_y", "predicted_y_2"])
    assert [row[:4] for row in table.rows()] == [
        ("007", None, "1.50", "old"),
        ("008", None, None, "'=1+1"),
        ("009", None, "2", "é"),
    ]
    assert table["predicted_y_2"].cast(float).to_list() == pytest.approx([4, None, 5])


def test_intervals_are_added(command, folder, line):
    (folder / "new.csv").write_text("x\n1\n2.5\n")
    command("predict", "line.json", "new.csv", "--interval", "prediction", "--output", "out.parquet")
    ends = pl.read_parquet("out.parquet").select("prediction_low", "prediction_high").to_numpy().T
    np.testing.assert_allclose(ends, line.interval({"x": [1, 2.5]}, "prediction"))


def test_a_classifier_adds_labels_and_probabilities(command, folder):
    command("fit", "balls.csv", "ball ~ size + colour", "--save", "balls.json")
    (folder / "new.csv").write_text("colour,size\n0.9,66\n0.1,\n0.05,42\n")
    table = table_in(command("predict", "balls.json", "new.csv").out)
    assert table["predicted_ball"].to_list() == ["tennis", None, "golf"]
    assert table["P(ball = tennis)"].cast(float).round().to_list() == [1, None, 0]


def test_a_large_file_goes_part_by_part_with_one_warning(command, line, monkeypatch):
    monkeypatch.setattr(frames, "PART_BYTES", source.HEAD_BYTES)
    x = np.arange(400_000) + 0.5
    pl.DataFrame({"x": x}).write_csv("large.csv")
    status, _, err = command("predict", "line.json", "large.csv", "--output", "out.csv")
    assert (status, err.count("Far outside")) == (0, 1)
    assert "data rows 1 to" in err
    np.testing.assert_allclose(pl.read_csv("out.csv")["predicted_y"], 2 * x + 1)


@pytest.mark.parametrize("bad", ["three,a,1", "1,c,1", "1,a,-1", "1,a,1,1"])
def test_a_bad_row_is_counted_from_the_top_of_the_file(command, folder, monkeypatch, bad):
    monkeypatch.setattr(frames, "PART_BYTES", source.HEAD_BYTES)
    seen = {"x": [0, 1, 2, 3], "g": list("abab"), "w": [1, 2, 1, 2], "y": [1.1, 2.9, 4.9, 7.3]}
    fitline.fit("y ~ x + g", seen, weights="w").save("model.json")
    (folder / "large.csv").write_text("x,g,w\n" + "1.5,a,1\n" * 400_000 + f"{bad}\n" + "2.5,b,1\n" * 9)
    status, _, err = command("predict", "model.json", "large.csv", "--interval", "prediction")
    assert (status, "data row 400,001" in err) == (2, True)


@pytest.mark.parametrize(
    ("cells", "flags", "words"),
    [
        ("x\n1\n", ("--output", "new.csv"), "replace the input"),
        ("x\n1\n", ("--output", "line.json"), "replace the input"),
        ("x\n1\n", ("--interval", "wide"), "confidence"),
        ("size,y\n1,2\n", ("--output", "out.csv"), "no column"),
        ("x\n1\n2\nthree\n4\n", ("--output", "out.csv"), "three"),
    ],
)
def test_bad_input_leaves_no_file(command, folder, line, cells, flags, words):
    (folder / "new.csv").write_text(cells)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = command("predict", "line.json", "new.csv", *flags)
    assert (status, out, words in err) == (2, "", True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
