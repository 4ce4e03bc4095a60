import json

import pytest

from host.workloads.claims import accuracy_claim, time_claim


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (time_claim("a", 1.6, 2.0, ""), "reproduced"),
        (time_claim("a", 1.6, 2.01, ""), "not reproduced"),
        (time_claim("a", 1.6, 1.19, ""), "beaten"),
        (accuracy_claim("a", 0.93, 0.92, ""), "reproduced"),
        (accuracy_claim("a", 0.93, 0.919, ""), "not reproduced"),
        (accuracy_claim("a", 0.93, 0.941, ""), "beaten"),
        (accuracy_claim("a", 0.93, None, ""), "not checkable"),
    ],
)
def test_verdicts(claim, verdict):
    assert claim.verdict == verdict


def test_the_report_has_each_claim_with_its_ratio_and_assumptions(cli, monkeypatch, tmp_path):
    claims = [
        time_claim("faces.best.seconds", 1.6, 0.4, "simulated on noise", "Images are shrunk."),
        accuracy_claim("faces.accuracy", 0.93, None, "host, without data"),
    ]
    monkeypatch.setattr("host.workloads.faces.claims.claims", lambda data: claims)
    first, second = json.loads(cli("reproduce", "Faces", "--json", "--html", tmp_path / "r.html")[1])[
        "claims"
    ]
    assert (
        first.items()
        >= {"id": "faces.best.seconds", "paper": 1.6, "ours": 0.4, "unit": "s", "ratio": 0.25}.items()
    )
    assert (second["ours"], second["verdict"]) == (None, "not checkable")
    text = cli("reproduce", "faces")[1]
    assert all(
        part in text for part in ("1 beaten, 1 not checkable", "400 ms", "Images are shrunk.", "--data")
    )


@pytest.mark.parametrize(
    ("arguments", "message"), [(["face"], "Did you mean 'faces'"), (["--data", "nowhere"], "no such folder")]
)
def test_bad_input_is_refused(cli, arguments, message):
    status, _, err = cli("reproduce", *arguments)
    assert (status, message in err) == (2, True)
