import pytest

import sre
from sre.core.errors import SreError, naming_options


@pytest.mark.parametrize(
    "written, in_python",
    [
        ("or pass --on-bad skip", 'or pass on_bad="skip"'),
        ("pass --allow-pipes.", "pass allow_pipes=True."),
        ("use --backend lcmv, or --set a.b=c", 'use backend="lcmv", or settings={"a.b": "c"}'),
        ("--set ubm.rank: no such key", "settings= ubm.rank: no such key"),
        ("give --work a folder", "give work= a folder"),
        ("give --data calibration=DIR", 'give stage_data={"calibration": "DIR"}'),
        ("finish it with `sre train DATA --from MODEL`", None),
        ("it was trained with --use-weights=true", None),
        ("a--set and --set.wav and --part/a.wav do not exist", None),
    ],
)
def test_a_message_names_what_its_reader_can_type(written, in_python):
    assert str(SreError(written)) == (in_python or written)
    with naming_options():
        assert str(SreError(written)) == written


def test_one_fault_in_python_and_on_the_command_line(cli, tiny, plain_model, tmp_path):
    (tmp_path / "bad.wav").touch()
    (tmp_path / "good.wav").symlink_to(tiny.cut(0, 0))
    failed = cli("extract", tmp_path, "--model", plain_model, "--out", tmp_path / "v.npz", status=2)
    assert failed.err.endswith("--on-bad skip\n")
    with pytest.raises(sre.BadCuts, match=r'on_bad="skip"$'):
        sre.load(plain_model).extract(tmp_path)
