import pandas as pd
import pytest

from sdopt.io.labels import read_label_list

NAMES, NUMBERS = ["m1", "m2", "=3", "m4"], ["1", "2", "3", "4"]


@pytest.fixture
def read(tmp_path):
    def read(text, ids=NAMES, **options):
        (path := tmp_path / "labels.csv").write_text(text)
        found = read_label_list(path, ids, **options)
        return dict(zip(found.rows.tolist(), found.classes, strict=True))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "m1,cat\nm4,dog\nm2,cat\n",
        "Molecule;Verdict\nm1;cat\nm4;dog\nm2;Cat\n'=3;?\n",
        "class\tid\ncat\tm1\ndog\tm4\ncat\tm2\ncat\tm2\nunsure\t=3\n",
        "Checked in May\n\nbag,label,notes\nm1,cat,\nm4,dog,hard\nm2,cat,\nm9,,\n",
        ",bag,verdict\n0,m1,cat\n1,m4,dog\n2,m2,cat\n",
        "| bag | label |\n|---|---|\n| m1 | cat |\n| m4 | dog |\n| m2 | cat |\n",
    ],
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == {0: "cat", 1: "cat", 3: "dog"}


@pytest.mark.parametrize(
    "text", ["1,2\n3,1\n4,2\n", "label,row\n2,1\n1,3\n2,4\n", ",row,y\n1,1,2\n2,3,1\n3,4,2\n"]
)
def test_row_numbers_are_told_from_numbered_classes(read, text):
    assert read(text, NUMBERS) == {0: "2", 2: "1", 3: "2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m1,cat\nm2,dog\nm1,dog\n", "line 3: 'm1' is 'dog' here, but 'cat' in line 1"),
        ("M1,cat\nm2,dog\nm4,cat\n", "line 1.*Is it 'm1'"),
        ("M1,cat\nm2,dog\nm4,dog\n", "line 1.*Is it 'm1'"),
        ("bag,label\nm1,\nm2,\n", "no classes in 'label'"),
        ("cat\ndog\n", "needs two"),
        ("bag,mine,theirs\nm1,cat,dog\n", "--labels-columns"),
        ("a,b,similar\nm1,m2,yes\nm2,m4,no\n", "--labels-columns"),
    ],
)
def test_doubtful_lists_are_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_the_columns_can_be_named(read):
    assert read("bag,mine,theirs\nm1,cat,dog\n", columns="bag,theirs") == {0: "dog"}


def test_a_workbooks_sheet_of_labels_is_found(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        pd.DataFrame({"bag": NAMES, "x": range(4)}).to_excel(book, sheet_name="data", index=False)
        labels = pd.DataFrame({"bag": ["m2", "m4"], "class": [7, 8]})
        labels.to_excel(book, sheet_name="Labels", index=False)
    assert read_label_list(path, NAMES).classes == ["7", "8"]


@pytest.mark.parametrize(
    ("usual", "rare", "warns"),
    [("active", "actve", 1), ("active", "inactive", 0), ("type A", "type B", 0)],
)
def test_a_mistyped_class_draws_a_warning(read, recwarn, usual, rare, warns):
    read(f"m1,{usual}\nm2,{usual}\nm4,{rare}\n")
    assert len(recwarn) == warns


def test_the_commands_own_output_reads_back(read):
    assert read("row,cluster,score\n'=3,'=a,0.9\nm1,b,-1.0\n") == {0: "b", 2: "=a"}


def test_rows_counted_from_zero(read):
    with pytest.raises(ValueError, match="--labels-from 0"):
        read("row,class\n0,a\n2,b\n", NUMBERS)
    assert read("row,class\n0,a\n2,b\n", NUMBERS, count_from=0) == {0: "a", 2: "b"}
