import numpy as np
import pytest

from sre.evaluation import evaluate
from sre.io.tables.trials import read_trials


def columns(key):
    return {name: [it.values[code] for code in it.codes] for name, it in key.columns.items()}


@pytest.mark.parametrize(
    "start", ["modelid,segmentid,channel,targettype", "speaker,file,chan,target", "m,seg,s,truth"]
)
@pytest.mark.parametrize("name", ["cc{}", "Condition {}", "{}", "c{}"])
@pytest.mark.parametrize(
    ("middle", "flags"), [([], 10), (["phonecall", "ENG"], 8), (["tel"], 5)], ids=["10", "08", "12"]
)
def test_a_header_changes_nothing_in_an_old_key(tmp_path, start, name, middle, flags):
    marks = np.random.default_rng(0).choice(["Y", "N"], (4, flags))
    marks[:, 0] = ["Y", "Y", "N", "Y"]
    trials = ["7,s0,a,target", "7,s1,b,nontarget", "7,s2,a,nontarget", "8,s0,a,nontarget"]
    lines = [",".join([it, *middle, *row]) for it, row in zip(trials, marks, strict=True)]
    header = ",".join([start, *(name.format(n + 1) for n in range(len(middle) + flags))])
    (tmp_path / "bare").write_text("\n".join(lines))
    (tmp_path / "headed").write_text("\n".join([header, *lines]))
    bare, headed = read_trials(tmp_path / "bare"), read_trials(tmp_path / "headed")
    assert (headed.models, headed.tests) == (["7", "8"], ["s0_A", "s1_B", "s2_A"])
    conditions = {name: it for name, it in columns(bare).items() if "column" not in name}
    assert conditions.items() <= columns(headed).items()
    assert evaluate([1, 0, 5, 0], headed).nontargets == (2 if flags == 10 else 3)


@pytest.mark.parametrize("order", [range(15), range(14, -1, -1), [0, 1, 2, 3, *range(14, 3, -1)]])
def test_an_old_key_that_a_spreadsheet_has_rearranged(tmp_path, order):
    rows = [
        ["model", "segment", "side", "label", "scored", *(f"cc{n}" for n in range(1, 10)), "note"],
        ["7", "s0", "a", "target", *"YNYNNNNNNN", "checked"],
        ["7", "s1", "b", "nontarget", *"NYYNNNNNNN", "odd"],
    ]
    (tmp_path / "key").write_text("\n".join(",".join(row[at] for at in order) for row in rows))
    found = columns(read_trials(tmp_path / "key"))
    assert ["".join(found[it]) for it in ("is_scored", "c1", "c2", "c9")] == [
        "YN",
        "NY",
        "YY",
        "NN",
    ]


SRE16 = {
    "docs/sre16_dev_trial_key.tsv": "modelid segment side targettype|1 t1 a target|1 t2 a target"
    "|1 t3 a nontarget|2 t3 a target|2 t1 a nontarget",
    "docs/sre16_dev_enrollment.tsv": "modelid segment side|1 e1 a|2 e2 a|2 e3 a|2 e4 a",
    "docs/sre16_dev_segment_key.tsv": "segment call_id|t1 c1|t2 c2|t3 c3",
    "docs/sre16_dev_enrollment_segment_key.tsv": "segment call_id|e1 c1|e2 c3|e3 c4|e4 c4",
    "metadata/calls.tsv": "call_id language_id|c1 cmn|c2 cmn|c3 ceb|c4 ceb",
    "metadata/call_sides.tsv": "call_id side subject_id phone_id|c1 a 11 p1|c2 b 11 p2|c3 a 12 p3"
    "|c4 a 12 p4",
    "metadata/subjects.tsv": "subject_id sex|11 M|12 F",
}


def test_sre16s_partitions_come_from_its_metadata(tmp_path, caplog):
    for name, text in SRE16.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace(" ", "\t").replace("|", "\n"))
    path = tmp_path / "docs" / "sre16_dev_trial_key.tsv"
    assert columns(read_trials(path)) == {
        "side": list("aaaaa"),
        "test_name": ["t1", "t2", "t3", "t3", "t1"],
        "language": ["cmn", "cmn", "ceb", "ceb", "cmn"],
        "gender": list("mmffm"),
        "num_enroll_segs": list("11133"),
        "phone_num_match": list("YNNYN"),
    }
    assert len(evaluate([9, 0, -9, 9, -9], path, cost="sre16").cost.partitions) == 4
    assert not caplog.text
