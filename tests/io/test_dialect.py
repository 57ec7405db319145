import pytest

from sre.io.tables.dialect import find_separator


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("m t target", " "),
        ("m\tt, 1", "\t"),
        ("m;t;0,5", ";"),
        ("0,5;m;t", ";"),
        ("m , t", ","),
        ("model id,test id,score", ","),
        ("m a.sph:A,b.sph:B,c.sph:A", " "),
        ("Lee,_Ann t 0.5", " "),
        ("a 0,5 -1,5 2,5e-3", " "),
        ("my files/a,0.5,-1.5", ","),
        ("a sox x/a.wav -t wav - remix 1,2,3 |", " "),
        ("path,speaker\nmy files/a.wav,ann\nmy files/b.wav,bob", ","),
        ("Scores, final, checked\n# a;b;c\nm t 1\nm u 2", " "),
    ],
)
def test_separators(text, separator):
    assert find_separator(text.splitlines()) == separator
