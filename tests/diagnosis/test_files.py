"""Waits for other ranks in file calls are part of the proof, and waits for the file system are not."""

import fcntl
import time

from reports import assert_says

# Well over what a proof takes.
LONG = 1.5


def test_a_collective_write_that_one_rank_leaves_out(run, mistakes, tmp_path):
    job = run("-n", 3, mistakes, "one_rank_leaves_out_a_collective_write", cwd=tmp_path)
    assert job.returncode == 1
    assert_says(
        job.stderr, "deadlock, 3 of 3 ranks", "ranks 1-2 | MPI_File_write_all", "@write_all", "file data"
    )


def test_a_write_in_the_background_leaves_the_report_of_other_calls_alone(run, mistakes, tmp_path):
    job = run("-n", 2, mistakes, "all_receive_during_a_collective_write", cwd=tmp_path)
    assert_says(
        job.stderr, "deadlock, 2 of 2 ranks", "MPI_Recv(source=1, tag=9) | ", "MPI_Recv(source=0, tag=9) | "
    )
    assert (tmp_path / "data").stat().st_size == 8000


def test_a_rank_that_waits_for_the_file_system_is_left_alone(start, tmp_path):
    with (tmp_path / "data").open("w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        job = start("a_write_waits_for_a_lock", 2, cwd=tmp_path)
        time.sleep(LONG)
        assert job.poll() is None
    assert (job.communicate()[1], job.returncode) == ("", 0)
    assert (tmp_path / "data").stat().st_size == 7996
