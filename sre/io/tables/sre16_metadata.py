"""SRE16's key has no partitions. They follow from the tables beside it and in `metadata/`."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.trials import Column, Trials
from sre.io.tables.columns import recode
from sre.io.tables.nist_trials import SIDE, nist_id
from sre.io.tables.rows import read_table

log = logging.getLogger(__name__)

_SYNONYMS = {"segmentid": "segment", "languageid": "language", "sex": "gender"}

Record = dict[str, str]


def with_sre16_partitions(key: Trials, path: Path) -> Trials:
    """Adds `language`, `gender`, `num_enroll_segs` and `phone_num_match` to a key that lies as NIST
    laid it out. Any other key is returned as it is."""
    docs = path.absolute().parent
    folders = [docs.parent / "metadata", docs / "metadata"]
    metadata = next((it for it in folders if (it / "call_sides.tsv").is_file()), None)
    if not (metadata and key.test_heading) or "gender" in key.columns:
        return key
    prefix = path.name.partition("trial_key")[0] if "trial_key" in path.name else ""
    segments = _segments(sorted(docs.glob(f"{prefix}*segment_key.tsv")), metadata)
    names = [name[:-2] if SIDE in key.columns else name for name in key.tests]  # without `_A`
    if unknown := [name for name in names if name not in segments]:
        log.warning("no segment key beside %s has %s: no partitions", path, examples(unknown))
        return key
    tests = [segments[name] for name in names]
    model_of, test_of = key.indices()
    columns = {
        name: recode(Column([it[name] for it in tests], test_of), str.lower)
        for name in ("language", "gender")
        if all(name in it for it in tests)
    }

    enrolled: dict[str, list[Record]] = {model: [] for model in key.models}
    for file in sorted(docs.glob(f"{prefix}*enrollment.tsv")):
        for row in _records(file, "modelid", "segment"):
            enrolled.get(row["modelid"], []).append(segments.get(nist_id(row["segment"]), {}))
    cuts = [cut for own in enrolled.values() for cut in own]
    if all(enrolled.values()):
        counts = Column([str(len(own)) for own in enrolled.values()], model_of)
        columns["num_enroll_segs"] = recode(counts, str)
        if all("phoneid" in it for it in cuts + tests):
            phones = np.array([it["phoneid"] for it in tests])
            same = [np.isin(phones, [it["phoneid"] for it in own]) for own in enrolled.values()]
            matches = np.array(same, np.uint8)[model_of, test_of]
            columns["phone_num_match"] = Column(["N", "Y"], matches)
    return replace(key, columns=columns | key.columns)


def _segments(segment_keys: list[Path], metadata: Path) -> dict[str, Record]:
    """All that is known of each segment, through its call and its subject."""
    calls = {it["callid"]: it for it in _records(metadata / "calls.tsv", "callid")}
    subjects = {it["subjectid"]: it for it in _records(metadata / "subjects.tsv", "subjectid")}
    sides: dict[str, list[Record]] = {}
    for side in _records(metadata / "call_sides.tsv", "callid", "subjectid"):
        sides.setdefault(side["callid"], []).append(side)
    segments = {}
    for row in (row for file in segment_keys for row in _records(file, "segment")):
        call = row.get("callid", "")
        own = [it for it in sides.get(call, []) if it | row == row | it]  # nothing contradicts
        side = own[0] if len(own) == 1 else {}
        subject = subjects.get((side | row).get("subjectid", ""), {})
        segments[nist_id(row["segment"])] = calls.get(call, {}) | subject | side | row
    return segments


def _records(path: Path, *required: str) -> list[Record]:
    """A table that is absent has none."""
    if not path.is_file():
        return []
    header, rows = read_table(path)
    names = [_SYNONYMS.get(name, name) for name in header]
    records = [dict(zip(names, row.fields, strict=False)) for row in rows]
    if not all(name in record for record in records for name in required):
        raise SreError(f"{path} needs the columns {' and '.join(required)}, under a header")
    return records
