import subprocess
import sys

from medroute.cli import main


def test_check_lists_each_problem_in_order(tmp_path, capsys):
    path = tmp_path / "ward.csv"
    path.write_text(
        "id,age,sex,diag_1,time_in_hospital,number_inpatient,num_medications,number_diagnoses,admission_type_id\n"
        "a,70,F,428,4,0,9,5,1\nb,70,F,428,four,0,9,5,1\nc,70\na,70,F,428,4,0,9,5,1\n"
    )
    assert main(["check", str(path)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith('ward.csv line 3 (id "b"): time_in_hospital is "four"')
    assert "line 4" in lines[1]
    assert "earlier record has this id" in lines[2]
    assert lines[-1] == "1 ready (1 readmit_window), 3 with problems."


def test_check_tells_an_empty_file_from_one_that_cannot_be_read(tmp_path, capsys):
    (tmp_path / "empty.csv").touch()
    assert main(["check", "--records", str(tmp_path / "empty.csv")]) == 1
    assert main(["check", "--records", str(tmp_path / "gone.csv")]) == 2
    out, err = capsys.readouterr()
    assert "no records" in out
    assert "Cannot read" in err


def test_the_examples_pass_check_and_no_model_library_loads(capsys):
    assert main(["questions", "--examples"]) == 0
    script = (
        "import sys; from medroute.cli import main; assert main(['check']) == 0;"
        "assert not {'torch', 'xgboost', 'catboost', 'pandas', 'openpyxl', 'lxml'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=capsys.readouterr().out.encode(), capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert b"3 ready" in done.stdout


def test_questions_shows_every_field_and_option(questions, capsys):
    for qid, question in questions.items():
        assert main(["questions", qid]) == 0
        out = capsys.readouterr().out
        assert all(f"    {name} " in out for name in (*question.options, *(f.name for f in question.fields)))
    assert main(["questions", "evidence_efect"]) == 2
    assert 'did you mean "evidence_effect"' in capsys.readouterr().err
