"""The SQLite database of enrolled cuts.

Rows are only ever appended, or overwritten with zeros where they stand. Deleting would make SQLite
move the rows around them, which can leave stray copies of a voice that is removed later.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from threading import RLock

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.vectors import Vectors, label_columns
from sre.io.packed_vectors import PROBE_NUMBERS, packed, probe, unpacked

FORMAT_VERSION = 2  # the first was an npz
SQLITE = b"SQLite format 3\0"
APPLICATION = b"srsp"  # SQLite keeps it 68 bytes into the file
WAIT_SECONDS = 600
BLOCK_NUMBERS = 1 << 22
TABLES = (
    "CREATE TABLE model (name TEXT NOT NULL, digest TEXT NOT NULL)",
    "CREATE TABLE cuts (number INTEGER PRIMARY KEY, enrolled INTEGER, id TEXT, speaker TEXT, "
    "fingerprint TEXT, details TEXT, probe BLOB)",
    "CREATE TABLE vectors (number INTEGER PRIMARY KEY, widths TEXT, data BLOB)",
    "CREATE TABLE audio_prints (number INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE model_rows (number INTEGER PRIMARY KEY, enrolled INTEGER, speaker TEXT, "
    "scorer TEXT, data BLOB)",
)
ERASED = {
    "cuts": ("id", "speaker", "fingerprint", "details", "probe"),
    "vectors": ("widths", "data"),
    "audio_prints": ("data",),
    "model_rows": ("speaker", "data"),
}

# Closing any descriptor of a file drops the locks that SQLite holds on it in other threads.
file_access = RLock()


@dataclass(frozen=True)
class ModelNote:
    """The model that last added to a file."""

    name: str = ""  # empty for the bundled model, and where it is unknown
    digest: str = ""


@dataclass(frozen=True)
class CutIndex:
    """Enough of each cut to name it, and to rule it out as a copy of another."""

    numbers: list[int]
    ids: list[str]
    speakers: list[str]
    probes: Array  # (cuts, PROBE_NUMBERS)


class SpeakerDatabase:
    """Each cut has an id, a speaker, labels, quality measures, and the vectors of some parts."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        connection.execute("PRAGMA secure_delete = ON")

    @classmethod
    def in_memory(cls) -> SpeakerDatabase:
        """An empty one, which leaves nothing on the disk."""
        database = cls(sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False))
        database.connection.execute("PRAGMA temp_store = MEMORY")
        database.connection.execute("PRAGMA page_size = 1024")  # so that little of a page is spare
        database.connection.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION)}")
        database.connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for table in TABLES:
            database.connection.execute(table)
        database.connection.execute("INSERT INTO model VALUES ('', '')")
        return database

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All of the changes inside, or none. Space is given back once half the rows are erased."""
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield
        query = (
            "SELECT count(*) > 2 * total(enrolled) "
            "FROM (SELECT enrolled FROM cuts UNION ALL SELECT enrolled FROM model_rows)"
        )
        if self.connection.execute(query).fetchone()[0]:
            self.connection.executescript(
                "BEGIN IMMEDIATE;"
                "DELETE FROM vectors WHERE number IN (SELECT number FROM cuts WHERE NOT enrolled);"
                "DELETE FROM audio_prints WHERE number NOT IN (SELECT number FROM vectors);"
                "DELETE FROM cuts WHERE NOT enrolled; DELETE FROM model_rows WHERE NOT enrolled;"
                "COMMIT; VACUUM;"
            )

    @property
    def model(self) -> ModelNote:
        """Which model the cuts are to be scored with."""
        return ModelNote(*self.connection.execute("SELECT name, digest FROM model").fetchone())

    @model.setter
    def model(self, note: ModelNote) -> None:
        self.connection.execute("UPDATE model SET name = ?, digest = ?", (note.name, note.digest))

    def cuts_by_speaker(self) -> dict[str, int]:
        """How many cuts each speaker has, in the order of their names."""
        query = "SELECT speaker, count(*) FROM cuts WHERE enrolled GROUP BY speaker"
        return dict(sorted(self.connection.execute(query)))

    def samples(self) -> list[Vectors]:
        """One cut for each set of parts that the cuts have, the oldest set first."""
        query = "SELECT min(number), id, fingerprint FROM cuts WHERE enrolled GROUP BY fingerprint"
        return [
            Vectors([name], self.vector(number)[None], fingerprint=fingerprint or None)
            for number, name, fingerprint in sorted(self.connection.execute(query))
        ]

    def index(self) -> CutIndex:
        """Reads no vectors, so it is quick for any number of parts."""
        query = "SELECT number, id, speaker, probe FROM cuts WHERE enrolled"
        rows = self.connection.execute(query).fetchall()
        numbers, ids, speakers, probes = ([row[at] for row in rows] for at in range(4))
        array = np.frombuffer(b"".join(probes), "<f4").reshape(len(rows), PROBE_NUMBERS)
        return CutIndex(numbers, ids, speakers, array)

    def cuts(self) -> Vectors:
        """The ids, labels and quality measures, with vectors of no length."""
        query = "SELECT id, speaker, details FROM cuts WHERE enrolled"
        rows = self.connection.execute(query).fetchall()
        return _vectors(rows, np.empty((len(rows), 0), np.float32), None)

    def vector(self, number: int) -> Array:
        """That of one of the index's numbers."""
        query = "SELECT widths, data FROM vectors WHERE number = ?"
        return unpacked(*self.connection.execute(query, (number,)).fetchone())

    def blocks(self, speaker: str | None = None) -> Iterator[Vectors]:
        """All the cuts, or one speaker's, in the order of their enrolment."""
        rows = self.connection.execute(
            "SELECT id, speaker, details, fingerprint, widths, data FROM cuts JOIN vectors "
            "USING (number) WHERE enrolled AND coalesce(speaker = ?, 1) ORDER BY number",
            (speaker,),
        )
        cuts = ((row[:3], row[3], unpacked(*row[4:])) for row in rows)
        for (fingerprint, dimension), alike in groupby(cuts, lambda it: (it[1], len(it[2]))):
            most = max(1, BLOCK_NUMBERS // max(dimension, 1))
            while block := list(islice(alike, most)):
                array = np.stack([vector for _, _, vector in block])
                yield _vectors([names for names, _, _ in block], array, fingerprint or None)

    def add(self, cuts: Vectors, row: int, name: str, speaker: str, widths: Sequence[int]) -> int:
        """Stores a row of `cuts`, and returns its number.

        Given the `widths` of its parts, the vector takes two bytes a number. Otherwise it is exact.
        """
        labels = {key: str(it[row]) for key, it in cuts.labels.items() if key != "speaker"}
        quality = {key: float(it[row]) for key, it in cuts.quality.items()}
        details = json.dumps({"labels": labels, "quality": quality}, separators=(",", ":"))
        number = self.connection.execute(
            "INSERT INTO cuts VALUES (NULL, 1, ?, ?, ?, ?, ?)",
            (name, speaker, cuts.fingerprint or "", details, probe(cuts.array[row]).tobytes()),
        ).lastrowid
        stored = number, " ".join(map(str, widths)), packed(cuts.array[row], widths)
        self.connection.execute("INSERT INTO vectors VALUES (?, ?, ?)", stored)
        assert number is not None
        return number

    def remove(self, speakers: Collection[str]) -> None:
        """Overwrites all that is known of them."""
        numbers = self._numbers("cuts", "speaker", set(speakers).__contains__)
        self._erase("cuts", numbers)
        self._erase("vectors", numbers)
        self._erase("audio_prints", numbers)
        self.erase_rows_of(speakers)

    def add_audio_print(self, number: int, frames: Array) -> None:
        """Stores (frames, 2) uint32, by which the cut's audio is known in another recording."""
        stored = number, frames.astype("<u4").tobytes()
        self.connection.execute("INSERT INTO audio_prints VALUES (?, ?)", stored)

    def has_audio_prints(self) -> bool:
        """Cuts that were enrolled as vectors have none."""
        return bool(self.connection.execute("SELECT 1 FROM audio_prints LIMIT 1").fetchall())

    def audio_prints(self, names: Set[str]) -> Iterator[tuple[str, str, Array]]:
        """The id, speaker and (frames, 2) print of the named cuts and the named speakers' cuts."""
        query = "SELECT number, id, speaker FROM cuts WHERE enrolled"
        for number, name, speaker in self.connection.execute(query):
            if name in names or speaker in names:
                query = "SELECT data FROM audio_prints WHERE number = ?"
                (data,) = self.connection.execute(query, (number,)).fetchone() or (b"",)
                yield name, speaker, np.frombuffer(data, "<u4").reshape(-1, 2)

    def model_rows(self, scorer: str, speaker: str | None = None) -> dict[str, Array]:
        """Everyone's or one speaker's, as the scorer with this digest made them."""
        query = (
            "SELECT speaker, data FROM model_rows "
            "WHERE enrolled AND scorer = ? AND coalesce(speaker = ?, 1)"
        )
        rows = self.connection.execute(query, (scorer, speaker))
        return {name: unpacked("", data) for name, data in rows}

    def speakers_without_rows(self, scorer: str) -> list[str]:
        """In the order of their names."""
        query = "SELECT speaker FROM model_rows WHERE enrolled AND scorer = ?"
        done = {name for (name,) in self.connection.execute(query, (scorer,))}
        return [name for name in self.cuts_by_speaker() if name not in done]

    def add_model_row(self, scorer: str, speaker: str, row: Array) -> None:
        """For a speaker who has none from the scorer with this digest."""
        stored = speaker, scorer, packed(row, ())
        self.connection.execute("INSERT INTO model_rows VALUES (NULL, 1, ?, ?, ?)", stored)

    def erase_rows_of(self, speakers: Collection[str]) -> None:
        """For speakers whose cuts have changed."""
        self._erase(
            "model_rows", self._numbers("model_rows", "speaker", set(speakers).__contains__)
        )

    def erase_rows_but_of(self, scorers: Collection[str]) -> None:
        """Leaves only the rows that the scorers with these digests made."""
        self._erase(
            "model_rows", self._numbers("model_rows", "scorer", lambda it: it not in scorers)
        )

    def _numbers(self, table: str, column: str, chosen: Callable[[str], bool]) -> list[int]:
        rows = self.connection.execute(f"SELECT number, {column} FROM {table} WHERE enrolled")
        return [number for number, value in rows if chosen(value)]

    def _erase(self, table: str, numbers: list[int]) -> None:
        zeros = [f"{it} = zeroblob(length(CAST({it} AS BLOB)))" for it in ERASED[table]]
        changes = ", ".join(zeros + ["enrolled = 0"] * (table in ("cuts", "model_rows")))
        self.connection.executemany(f"UPDATE {table} SET {changes} WHERE number = ?", zip(numbers))


def is_speaker_database(head: bytes) -> bool:
    """Whether a file that starts so is one."""
    return head.startswith(SQLITE) and head[68:72] == APPLICATION


@contextmanager
def open_database(path: Path) -> Iterator[SpeakerDatabase]:
    """An existing file, checked. SQLite gives its journal the file's own permissions."""
    address = f"{path.resolve().as_uri()}?mode=rw"  # or read only, where it cannot be written
    try:
        with (
            file_access,
            closing(
                sqlite3.connect(address, timeout=WAIT_SECONDS, isolation_level=None, uri=True)
            ) as link,
        ):
            (version,) = link.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise SreError(
                    f"{path} has the newer format {version}, and this version reads up to "
                    f"{FORMAT_VERSION}: upgrade sre"
                )
            if {sql for (sql,) in link.execute("SELECT sql FROM sqlite_master")} != set(TABLES):
                raise ValueError("its tables are not those of a speaker file")
            yield SpeakerDatabase(link)
    except sqlite3.OperationalError as error:
        raise SreError(f"cannot use {path}: {error}") from error
    except (sqlite3.DatabaseError, ValueError, TypeError, KeyError) as error:
        raise SreError(
            f"{path} is damaged ({error}), and is left alone: restore it from a copy"
        ) from error


def read_speaker_vectors(path: Path) -> Vectors:
    """All the cuts of a file, for the commands that take any vectors."""
    with open_database(path) as database:
        blocks = list(database.blocks())
    if len({(block.fingerprint, block.dimension) for block in blocks}) > 1:
        raise SreError(f"{path} has speakers with different parts, so it serves only as ENROLL")
    return Vectors.concatenate(blocks) if blocks else Vectors([], np.empty((0, 0), np.float32))


def _vectors(rows: list[tuple[str, str, str]], array: Array, fingerprint: str | None) -> Vectors:
    details = json.loads(f"[{','.join(row[2] for row in rows)}]")
    labels = [it["labels"] | {"speaker": row[1]} for it, row in zip(details, rows, strict=True)]
    measures = dict.fromkeys(name for it in details for name in it["quality"])
    quality = {
        name: np.array([it["quality"].get(name, np.nan) for it in details], float)
        for name in measures
    }
    return Vectors([row[0] for row in rows], array, label_columns(labels), quality, fingerprint)
