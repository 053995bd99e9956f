"""What only a whole process shows."""

import os
import subprocess
import sys

FITLINE = (sys.executable, "-m", "fitline")


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *FITLINE[1:], "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "predict" in done.stdout, "typer" in imported) == (0, True, True)
    assert not imported & {"numpy", "numba", "polars", "matplotlib", "rich"}


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*FITLINE, "shapes"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_one_ascii_stream_gets_any_name_and_each_warning_once(tmp_path):
    rows = "".join(f"{x},{x * x}\n" for x in range(40))
    (tmp_path / "curved.csv").write_text("größe,y\n" + rows, "utf-8")
    done = subprocess.run(
        [*FITLINE, "fit", tmp_path / "curved.csv", "y ~ größe"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stdout.count(b"Warning:")) == (0, 1)
    assert rb"39*gr\xf6\xdfe" in done.stdout
