import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import put_in_hub_cache, run

import medroute
from medroute import MedrouteError
from medroute.release import manifest
from medroute.release.copying import copy_release
from medroute.release.locate import locate

RECORD = {"id": 1, "qid": "risk", "state": {"pressure": 170, "ward": "South", "weight": 80}}


def test_the_manifest_is_sha256sum_output(release):
    tool = ["sha256sum"] if shutil.which("sha256sum") else ["shasum", "-a", "256"]
    assert subprocess.run([*tool, "-c", "SHA256SUMS.txt"], cwd=release, capture_output=True).returncode == 0
    assert run("verify", release) == 0


def test_verify_names_every_changed_missing_and_extra_file(release, capsys):
    for name in ("NOTICE", "risk/pool.json", "notes.txt", "risk/.hidden"):
        (release / name).write_text("x")
    (release / "risk/recipe.toml").unlink()
    assert run("verify", release) == 1
    assert capsys.readouterr().out.splitlines()[:-1] == [
        *("changed: NOTICE", "changed: risk/pool.json", "missing: risk/recipe.toml"),
        *("extra: notes.txt", "extra: risk/.hidden"),
    ]


def test_a_release_without_a_manifest_does_not_verify(release, capsys):
    (release / "SHA256SUMS.txt").unlink()
    assert run("verify", release) == 1
    assert "missing: SHA256SUMS.txt" in capsys.readouterr().out


def test_in_a_checkout_only_the_release_is_listed_and_copied(release, tmp_path):
    (release / "src/medroute").mkdir(parents=True)
    for name in ("src/medroute/__init__.py", "README.md", "risk/stray.bin"):
        (release / name).write_text("")
    assert manifest.verify(release).extra == ["risk/stray.bin"]
    (release / "risk/stray.bin").unlink()
    copy_release(release, tmp_path / "copy")
    assert not manifest.verify(tmp_path / "copy")
    with pytest.raises(MedrouteError, match="exists already"):
        copy_release(release, tmp_path / "copy")


def test_the_published_format_verifies_also_with_windows_line_ends(miniature, tmp_path):
    copy_release(miniature / "release", tmp_path / "copy")
    sums = tmp_path / "copy/SHA256SUMS.txt"
    sums.write_bytes(sums.read_bytes().replace(b"  ", b" *./").replace(b"\n", b"\r\n"))
    (tmp_path / "copy/.gitattributes").write_text("* -text")
    assert not manifest.verify(tmp_path / "copy")
    assert manifest.digest(tmp_path / "copy") == manifest.digest(miniature / "release")


@pytest.mark.parametrize("name", ["risk/calibration.json", "risk/added.json"])
def test_predict_refuses_a_changed_or_added_model_file(release, name):
    with (release / name).open("a") as file:
        file.write(" ")
    with pytest.raises(MedrouteError, match=f"not the release that was frozen.*{name}"):
        medroute.load(release).predict([RECORD])


def test_answers_name_the_digest_and_say_when_it_is_unfrozen(release):
    frozen = medroute.load(release).predict([RECORD])[0]["release"]
    assert f"`{frozen}`" in (release / "MODEL_CARD.md").read_text()
    manifest.thaw(release, "risk")
    assert medroute.load(release).predict([RECORD])[0]["release"] == f"unfrozen-{frozen}"
    (release / "risk/recipe.toml").write_text("")
    assert frozen not in manifest.digest(release)


def test_a_manifest_cannot_name_a_file_outside(release, capsys):
    with (release / "SHA256SUMS.txt").open("a") as file:
        file.write(f"{'0' * 64}  ../beside.txt\n")
    assert run("verify", release) == 2
    assert "outside the release" in capsys.readouterr().err


def test_a_link_cannot_lead_outside(release, tmp_path):
    (release / "risk/pool.json").rename(tmp_path / "pool.json")
    (release / "risk/pool.json").symlink_to(tmp_path / "pool.json")
    with pytest.raises(MedrouteError, match="outside the release"):
        medroute.load(release).predict([RECORD])


@given(
    st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "risk", "C:", "\0", "~"]), max_size=7).map("".join)
)
def test_any_name_is_inside_or_refused(study, name):
    folder = (study / "release").resolve()
    try:
        path = manifest.inside(folder, name)
    except MedrouteError:
        assert not name.isalpha()
    else:
        assert os.path.commonpath([folder, os.path.normpath(str(path).replace("\\", "/"))]) == str(folder)


def test_a_hub_snapshot_is_found_verified_answered_from_and_never_changed(release, tmp_path, monkeypatch):
    snapshot = put_in_hub_cache(monkeypatch, tmp_path / "cache", "someone/risk", release)
    assert locate("someone/risk") == locate(f"someone/risk@{snapshot.name}") == snapshot
    assert run("verify", "someone/risk") == run("verify", snapshot) == 0
    assert medroute.load("someone/risk").predict([RECORD]) == medroute.load(release).predict([RECORD])
    assert run("freeze", snapshot) == 2
    with pytest.raises(MedrouteError, match=r"no folder someone/other.*Hub"):
        locate("someone/other")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("relaese", "Did you mean release"),
        ("release/rsik", "Did you mean release/risk"),
        ("./nowhere/at/all", "There is no folder"),
        ("release/NOTICE", "is a file"),
        ("release/risk", "is not a release"),
    ],
)
def test_a_mistyped_folder_is_named_without_asking_the_hub(release, monkeypatch, typed, message):
    monkeypatch.chdir(release.parent)
    with pytest.raises(MedrouteError, match=message):
        locate(typed)
