import subprocess
import sys
import threading

import polars as pl
import pytest

from quadwalk import io
from quadwalk.io.atomic import replacing
from quadwalk.io.id_lists import read_id_lists

BLOCK = pl.DataFrame({"item": ["007", "-5", 'é,"\n'], "score": [1.5, -2.0, None]})
READERS = {
    "out.csv": lambda path: pl.read_csv(path, schema=BLOCK.schema),
    "out.tsv": lambda path: pl.read_csv(path, schema=BLOCK.schema, separator="\t"),
    "out.PARQUET": pl.read_parquet,
    "out.jsonl": lambda path: pl.read_ndjson(path, schema=BLOCK.schema),
}
every_format = pytest.mark.parametrize("name", READERS)


@every_format
@pytest.mark.parametrize("blocks", [[BLOCK.clear(), BLOCK, BLOCK], [BLOCK.clear()]])
def test_blocks_come_back_as_one_table(tmp_path, name, blocks):
    io.write(iter(blocks), tmp_path / name)
    assert READERS[name](tmp_path / name).equals(pl.concat(blocks))


@every_format
def test_blocks_are_made_on_the_callers_thread(tmp_path, name):
    threads = set()
    io.write((threads.add(threading.get_ident()) or BLOCK for _ in range(5)), tmp_path / name)
    assert threads == {threading.get_ident()}


def test_no_path_means_csv_on_standard_output(capsys):
    io.write([BLOCK.head(1), BLOCK.head(1)], None)
    assert capsys.readouterr().out == "item,score\n007,1.5\n007,1.5\n"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "a;=1", "'=1"])
def test_formulas_are_written_as_text_and_read_back(tmp_path, notes, text):
    io.write([pl.DataFrame({"item": [text], "title": [text]})], path := tmp_path / "out.csv")
    for cell in pl.read_csv(path).row(0):
        assert not any(part.strip().startswith(tuple("=+-@")) for part in cell.split(";"))
    assert read_id_lists(path).rows() == [(text.strip(),)]
    assert "apostrophe" in notes.text


@pytest.mark.parametrize("name", ["out.txt", "absent/out.csv", "folder.csv"])
def test_a_bad_target_is_refused_before_any_work(tmp_path, refusal, name):
    (tmp_path / "folder.csv").mkdir()
    blocks = iter([BLOCK])
    assert str(tmp_path / name) in refusal(io.write, blocks, tmp_path / name)
    assert next(blocks) is BLOCK


@every_format
@pytest.mark.parametrize("fault", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, save, name, fault):
    def blocks():
        yield from [BLOCK] * 3
        raise fault

    path = save("old", name)
    with pytest.raises(fault):
        io.write(blocks(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@every_format
def test_a_full_disk_is_one_line_and_loses_nothing(tmp_path, save, name):
    pytest.importorskip("resource", reason="this system cannot limit the size of files")
    path = save("old", name)
    script = """if True:
        import itertools, resource, sys, polars as pl, quadwalk, quadwalk.io
        block = pl.select(n=pl.int_range(200_000).hash())
        write = quadwalk.io.write
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            write(itertools.repeat(block, 20), sys.argv[1])
        except quadwalk.QuadwalkError as error:
            print(error)
    """
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.stdout.startswith(f"cannot write {path}: ")
    assert "File too large" in done.stdout
    assert (done.stderr, list(tmp_path.iterdir()), path.read_text()) == ("", [path], "old")


def test_a_file_keeps_its_mode_and_a_link_its_target(tmp_path, save):
    ordinary, private = save("", "ordinary"), save("old", "private")
    private.chmod(0o600)
    (link := tmp_path / "link").symlink_to(private)
    for path in (link, tmp_path / "new"):
        with replacing(path) as draft:
            draft.write_text("new")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
    assert (tmp_path / "new").stat().st_mode == ordinary.stat().st_mode


def test_reading_and_writing_load_nothing_heavy(save):
    script = """if True:
        import sys, quadwalk.cli.reading
        assert "polars" not in sys.modules
        from quadwalk import io
        io.write([io.read(sys.argv[1]).events], None)
        assert not {"numba", "scipy", "pandas", "pyarrow"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, save("user,item\n1,2\n")], check=True)
