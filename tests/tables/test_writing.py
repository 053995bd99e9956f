import csv

import polars as pl
import pytest

from fitline.errors import FitlineError
from fitline.tables.writing import check_target, replacing, write_table

FRAME = pl.DataFrame({"g": ["a", None], "y": [1 / 3, -2.0]})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_frames_are_written_in_turn(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write_table(iter([FRAME, FRAME]), path)
    separator = "," if suffix == ".csv" else "\t"
    back = pl.read_parquet(path) if suffix == ".parquet" else pl.read_csv(path, separator=separator)
    assert back.equals(pl.concat([FRAME, FRAME]))
    assert list(tmp_path.iterdir()) == [path]


def test_formulas_stay_text_and_numbers_stay_numbers(capsys):
    write_table(pl.DataFrame({"=h": ["=1+1", "@a", "-2+3", "+b", "-1.5", "-1,5e-3", "a=b"]}), None)
    cells = [cell for (cell,) in csv.reader(capsys.readouterr().out.splitlines())]
    assert cells == ["'=h", "'=1+1", "'@a", "'-2+3", "'+b", "-1.5", "-1,5e-3", "a=b"]


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(FitlineError, match="disk full"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_permissions_are_those_of_any_new_file(tmp_path):
    (tmp_path / "plain").touch()
    write_table(FRAME, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_bad_targets_are_refused(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    cases = {"in.csv": "input", "soft.csv": "input", "hard.csv": "input", ".": "folder", "no/a": "not exist"}
    for name, message in cases.items():
        with pytest.raises(FitlineError, match=message):
            check_target(tmp_path / name, [source])
    with pytest.raises(FitlineError, match=r"\.parquet"):
        write_table(FRAME, tmp_path / "out.xlsx")
