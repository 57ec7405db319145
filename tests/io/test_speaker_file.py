import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from sre import SreError, Vectors
from sre.io.speaker_database import ModelNote, read_speaker_vectors
from sre.io.speaker_file import SpeakerFile, is_speaker_file


def cuts(count, dimension, seed=0):
    array = np.random.default_rng(seed).normal(size=(count, dimension)).astype(np.float32)
    names = np.array([f"person-{seed}-{row:04}" for row in range(count)])
    labels = {"speaker": names, "gender": np.resize(["f", ""], count)}
    quality = {"snr": np.resize([1.5, np.nan], count)}
    return Vectors([f"cut-{seed}-{row:04}" for row in range(count)], array, labels, quality, "a+b")


def add(file, new, widths=()):
    with file.changing() as database:
        for row, speaker in enumerate(new.label("speaker").tolist()):
            database.add(new, row, new.ids[row], speaker, widths)


@pytest.fixture
def file(tmp_path):
    return SpeakerFile(tmp_path / "odd name?#%.spk")


def test_all_that_is_added_comes_back(file):
    add(file, new := cuts(5, 7))
    with file.changing() as database:
        database.model = ModelNote("mine.sre", "123")
    read = read_speaker_vectors(file.path)
    assert (read.ids, read.fingerprint) == (new.ids, "a+b")
    np.testing.assert_equal(
        [read.array, read.labels, read.quality], [new.array, new.labels, new.quality]
    )
    with file.reading() as database:
        assert database.model == ModelNote("mine.sre", "123")


def test_a_thousand_numbers_take_under_4_kb_and_each_part_keeps_its_precision(file):
    new, scales = cuts(100, 1000), np.repeat(np.float32([1e-6, 1e3, 0]), [200, 700, 100])
    add(file, new.with_array(new.array * scales), [200, 700, 100])
    assert file.path.stat().st_size < 100 * 3000
    assert (
        np.abs(read_speaker_vectors(file.path).array - new.array * scales) <= 1e-4 * scales
    ).all()


@pytest.mark.parametrize("dimension", [8, 60, 700])
def test_nothing_of_a_removed_voice_stays_in_the_folder(file, dimension):
    random, present, gone = np.random.default_rng(0), {}, {}
    for turn in range(12):
        add(file, new := cuts(30, dimension, turn))
        present |= dict(zip(new.label("speaker").tolist(), new.array, strict=True))
        leaving = random.permutation(list(present))[: 12 if turn % 4 else len(present) * 2 // 3]
        gone |= {name: present.pop(name) for name in leaving.tolist()}
        with file.changing() as database:
            database.remove(leaving.tolist())
        disk = b"".join(it.read_bytes() for it in file.path.parent.iterdir())
        for name, vector in gone.items():
            traces = name.encode(), vector[:2].tobytes(), vector[-2:].tobytes()
            assert not any(trace in disk for trace in traces)
    np.testing.assert_array_equal(read_speaker_vectors(file.path).array, list(present.values()))


def test_a_change_leaves_the_other_pages_alone_and_space_comes_back(file):
    add(file, new := cuts(200, 500))
    before = np.fromfile(file.path, np.uint8)
    add(file, cuts(1, 500, 1))
    with file.changing() as database:
        database.remove(["person-0-0100"])
    assert np.mean(np.fromfile(file.path, np.uint8)[: len(before)] != before) < 0.02
    with file.changing() as database:
        database.remove(new.label("speaker").tolist())
    assert file.path.stat().st_size < len(before) / 20


def test_only_the_owner_can_read_the_file_or_its_journal(file):
    mask = os.umask(0)
    try:
        add(file, cuts(3, 4))
        with file.changing() as database:
            database.remove(["person-0-0001"])
            modes = {it.name: it.stat().st_mode & 0o777 for it in file.path.parent.iterdir()}
    finally:
        os.umask(mask)
    assert set(modes.values()) == {0o600} and f"{file.path.name}-journal" in modes


def test_a_change_that_fails_changes_nothing(file):
    add(file, cuts(3, 4))
    stamp = file.stamp()
    with pytest.raises(SreError, match="stop"), file.changing() as database:
        database.remove(["person-0-0001"])
        raise SreError("stop")
    assert len(read_speaker_vectors(file.path)) == 3
    add(file, cuts(1, 4, 1))
    assert file.stamp() != stamp


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 3", "newer format 3"),
        ("ALTER TABLE cuts RENAME COLUMN id TO name", "damaged"),
        ("UPDATE vectors SET data = x'00'", "damaged"),
        ("UPDATE cuts SET details = '{'", "damaged"),
        ("PRAGMA application_id = 7", "not a file of speakers"),
    ],
)
def test_other_databases_are_refused(file, change, message):
    add(file, cuts(3, 4))
    with closing(sqlite3.connect(file.path)) as connection:
        connection.executescript(change)
    assert is_speaker_file(file.path) == ("application" not in change)
    with pytest.raises(SreError, match=message), file.reading() as database:
        list(database.blocks())
