"""Reading what a job wrote."""

import os
import random
import shlex
import subprocess

import pytest

from harness.jobs import background, output, until

MIB = 1 << 20
HEAD, TAIL = 8 * MIB, 24 * MIB


def run(service, work, command):
    return service.StartJob(command=command, cwd=str(work), yield_after="60s").job


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, b"one\ntwo\nthree"),
        ({"tail_lines": 0}, b""),
        ({"tail_lines": 2}, b"two\nthree"),
        ({"tail_lines": 99}, b"one\ntwo\nthree"),
        ({"tail_lines": 99, "max_bytes": 4}, b"hree"),
        ({"stdout_offset": 4, "max_bytes": 3}, b"two"),
        ({"stdout_offset": 999}, b""),
    ],
)
def test_ranges(service, work, fields, expected):
    job = run(service, work, "printf 'one\\ntwo\\nthree'; echo other >&2")

    assert output(service, job.job_id, **fields) == expected


def test_both_streams_come_labelled_with_where_to_go_on(service, work):
    job = run(service, work, "echo out; printf 'e\\377r' >&2")

    pieces = service.ReadJobOutput(job_id=job.job_id)

    assert [(p.stream, p.text, p.data, p.next_offset) for p in pieces] == [
        (1, "out\n", b"", 4),
        (2, "", b"e\xffr", 3),
    ]
    assert job.stderr_tail == "e\ufffdr"


def test_many_last_lines_and_tails_are_whole_characters(service, work):
    job = run(service, work, "for i in $(seq 20000); do echo €€€ $i; done")
    lines = [f"€€€ {i}\n" for i in range(1, 20001)]

    assert output(service, job.job_id, tail_lines=5000).decode() == "".join(lines[-5000:])
    assert "".join(p.text for p in service.ReadJobOutput(job_id=job.job_id)) == "".join(lines)
    assert len(job.stdout_tail) > 2000
    assert "".join(lines).endswith(job.stdout_tail)


def test_following_gets_each_piece_as_it_comes_and_ends_with_the_job(service, work):
    command = f"printf 'a\\342\\202'; {until(work / 'go')}; printf '\\254b'"
    pieces = service.ReadJobOutput(job_id=background(service, command, cwd=str(work)), follow=True)

    assert next(pieces).text == "a"
    (work / "go").touch()
    assert "".join(piece.text for piece in pieces) == "€b"


@pytest.mark.parametrize("size", [HEAD + TAIL, 75 * MIB + 12345])
def test_the_cap_keeps_the_head_and_the_tail(service, work, size):
    data = random.Random(size).randbytes(size)
    (work / "data").write_bytes(data)
    job = run(service, work, "cat data")

    pieces = list(service.ReadJobOutput(job_id=job.job_id, max_bytes=size))

    assert job.stdout_bytes == size
    assert b"".join(p.text.encode() + p.data for p in pieces) == data[:HEAD] + data[-TAIL:]
    assert sum(p.skipped_bytes for p in pieces) == size - HEAD - TAIL
    assert (service.data_dir / "jobs" / job.job_id / "stdout").stat().st_size <= 40 * MIB


def test_a_follower_of_a_flood_gets_true_bytes_or_is_told_of_the_gap(service, work):
    block = random.Random(1).randbytes(1_000_003)
    (work / "block").write_bytes(block)
    job_id = background(service, "for i in $(seq 200); do cat block; done", cwd=str(work))

    position = 0
    for piece in service.ReadJobOutput(job_id=job_id, follow=True):
        data = piece.text.encode() + piece.data
        start = (position + piece.skipped_bytes) % len(block)
        assert data == (block[start:] + block)[: len(data)]
        position += piece.skipped_bytes + len(data)

    assert position == 200 * len(block)


def alternating(count, to_stderr=">&2"):
    """A command that writes to each stream in turn, and what it writes."""
    command = f"for i in $(seq {count}); do echo out$i; echo err$i {to_stderr}; done"
    return command, [f"{name}{i}" for i in range(1, count + 1) for name in ("out", "err")]


def lines(service, job_id, **fields):
    return "".join(p.text for p in service.ReadJobOutput(job_id=job_id, **fields)).splitlines()


@pytest.fixture
def busy_cpus():
    spinners = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())
    ]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


@pytest.mark.usefixtures("busy_cpus")
def test_both_streams_come_in_the_order_written(service, work):
    command, written = alternating(2000)
    job_id = background(service, command, cwd=str(work))

    assert lines(service, job_id, follow=True) == written
    assert lines(service, job_id) == written
    assert lines(service, job_id, tail_lines=3) == written[-6:]
    assert lines(service, job_id, stdout_offset=5, stderr_offset=15)[:4] == [
        "out2",
        "out3",
        "out4",
        "err4",
    ]
    assert lines(service, job_id, max_bytes=10) == written[:4]


def test_writes_of_any_size_and_with_no_newline_keep_their_order(service, work):
    rng = random.Random(1)
    writes = [(rng.choice([1, 2]), rng.choice([1, 7, 5000, 9000])) for _ in range(100)]
    code = f"import os\nfor fd, size in {writes}: os.write(fd, b'%d' % fd * size)"
    job = run(service, work, f"python3 -c {shlex.quote(code)}")

    assert lines(service, job.job_id) == ["".join(str(fd) * size for fd, size in writes)]


def test_lines_through_dev_stderr_keep_their_order(service, work):
    command, written = alternating(100, "> /dev/stderr")

    assert lines(service, run(service, work, command).job_id) == written


def test_a_character_is_not_cut_by_the_other_stream(service, work):
    job = run(service, work, "printf 'a\\342'; printf e >&2; printf '\\202\\254b'")

    assert [p.text for p in service.ReadJobOutput(job_id=job.job_id)] == ["a€", "e", "b"]


def test_the_order_takes_bounded_disk_and_is_kept_for_both_ends(service, work):
    command, written = alternating(140_000)
    job = run(service, work, command)

    assert (service.data_dir / "jobs" / job.job_id / "order").stat().st_size == 4 * MIB
    assert lines(service, job.job_id, max_bytes=10) == written[:4]
    assert lines(service, job.job_id, tail_lines=3) == written[-6:]
    middle = 30_000
    offset = sum(len(line) + 1 for line in written[: 2 * middle : 2])
    found = lines(service, job.job_id, stdout_offset=offset, stderr_offset=offset, max_bytes=90)
    assert sorted(found) == sorted(written[2 * middle : 2 * middle + 20])


def test_a_folder_with_no_order_gives_each_stream_whole(service, work):
    job = run(service, work, alternating(2)[0])
    folder = service.data_dir / "jobs" / job.job_id
    (folder / "order").unlink()
    os.truncate(folder / "progress", 24)

    assert lines(service, job.job_id) == ["out1", "out2", "err1", "err2"]
