"""`sdopt fit` on labels, one-sided pairs, many classes, and the pairs that a model chose."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from sdopt import load, read_bags
from tests.cli.file_commands import MOLECULES, NEW_MOLECULES, PAIRS, sdopt

QUICK = ("--kernel", "linear", "--lam", "1e-3")
KINDS = np.array(["oak"] * 24 + ["ash"] * 14 + ["elm"] * 10)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "model.sdopt"


def table(path, rows, columns):
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return path


def write_bags(path, kinds):
    rng, centres = np.random.default_rng(0), {"oak": (0, 0), "ash": (6, 0), "elm": (0, 6)}
    rows = [
        (f"b{bag}", kind, *rng.normal(centres[kind]))
        for bag, kind in enumerate(kinds)
        for _ in range(3)
    ]
    return table(path, rows, ["bag", "label", "x", "y"])


@pytest.fixture
def three(tmp_path):
    bags = write_bags(tmp_path / "three.csv", KINDS)
    sdopt("pairs", bags, "-n", 250, "--out", tmp_path / "pairs.csv")
    return bags, "--pairs", tmp_path / "pairs.csv"


@pytest.fixture
def two(tmp_path):
    return write_bags(tmp_path / "two.csv", ["oak"] * 45 + ["ash"] * 15)


def labels(model, bags):
    return [row["label"] for row in sdopt("predict", model, bags, "--json").json["predictions"]]


@pytest.mark.parametrize("method", ["likelihood", "squared", "double-hinge", "logistic"])
def test_labels_alone(two, out, tmp_path, method):
    rows = [(f"b{bag}", "oak" if bag < 45 else "ash") for bag in range(0, 60, 3)]
    given = ("--labels", table(tmp_path / "labels.csv", rows, ["bag", "class"]))
    found = sdopt("fit", two, *given, "--method", method, "--positive", "ash", "-o", out, "--json")
    assert (found.json["labels"], found.json["classes"]) == (20, ["oak", "ash"])
    assert labels(out, two) == ["oak"] * 45 + ["ash"] * 15
    assert load(out).predict(read_bags(two).bags).tolist() == labels(out, two)
    assert float(sdopt("predict", out, two).rows[-1]["score"]) > 0


@pytest.mark.parametrize("method", ["likelihood", "squared"])
@pytest.mark.parametrize("option", ["--pairs", "--labels"])
def test_similar_pairs_or_positive_labels_alone_need_a_prior(two, out, tmp_path, method, option):
    alike = [
        (f"b{a}", f"b{b}", "yes") for a, b in combinations(range(60), 2) if (a < 45) == (b < 45)
    ]
    given = table(tmp_path / "alike.csv", alike[::3], ["a", "b", "similar"])
    if option == "--labels":
        given = table(given, [(f"b{bag}", "ash") for bag in range(45, 53)], ["bag", "class"])
    command = ("fit", two, option, given, "--method", method, "-o", out)
    assert "--prior" in sdopt(*command).refusal
    assert sdopt(*command, "--prior", 0.25).status == 0
    scores = np.array([float(row["score"]) for row in sdopt("predict", out, two).rows])
    assert np.mean((scores > 0) == (np.arange(60) >= 45)) >= 0.95


def test_right_answers_about_three_classes_are_not_called_wrong(three, out):
    said = sdopt("fit", *three, *QUICK, "-o", out).err
    assert "try --classes 3" in said and "must be wrong" not in said
    outcome = sdopt("fit", *three, *QUICK, "--classes", 3, "-o", out, "--json")
    assert outcome.json["contradictions"] == 0
    assert labels(out, three[0]) == [0] * 24 + [1] * 14 + [2] * 10
    assert "Accuracy: 100.0%" in sdopt("predict", out, three[0]).err


def test_known_bags_name_some_of_three_classes(three, out):
    sdopt("fit", *three, *QUICK, "--classes", 3, "--known", "b47=elm,b0=oak", "-o", out)
    assert labels(out, three[0]) == np.where(KINDS == "ash", "class 0", KINDS).tolist()


def test_three_labelled_classes_have_probabilities_and_explanations(three, out):
    bags = three[0]
    assert sdopt("fit", bags, "--labels", bags, *QUICK, "-o", out).status == 0
    found = pd.DataFrame(sdopt("predict", out, bags, "--explain", "--json").json["predictions"])
    assert (
        found["label"].tolist() == load(out).predict(read_bags(bags).bags).tolist() == list(KINDS)
    )
    each = found[["probability_ash", "probability_elm", "probability_oak"]]
    np.testing.assert_allclose(each.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(each.max(axis=1), found["probability"])
    reasons = found.groupby("label")["feature_1"].agg(lambda names: set(names.str[-1]))
    assert (reasons["ash"], reasons["elm"]) == ({"x"}, {"y"})


def test_several_files_are_one_list_of_answers(out, tmp_path):
    header, *rows = PAIRS.read_text().splitlines(keepends=True)
    (first := tmp_path / "first.csv").write_text("".join([header, *rows[:90]]))
    (second := tmp_path / "second.csv").write_text("".join(rows[90:]))
    command = ("fit", MOLECULES, *QUICK, "-o", out, "--json")
    whole = sdopt(*command, "--pairs", PAIRS).json
    parts = sdopt(*command, "--pairs", first, "--pairs", second).json
    assert parts.pop("contradicting_lines")[0][0].startswith(f"{first}, line ")
    assert parts == {key: value for key, value in whole.items() if key != "contradicting_lines"}
    assert "given twice" in sdopt(*command, "--pairs", first, "--pairs", first).refusal


def test_chosen_pairs_are_new_and_kept_from_the_unbiased_risks(out, tmp_path):
    first, chosen = tmp_path / "first.csv", tmp_path / "chosen.xlsx"
    sdopt("pairs", NEW_MOLECULES, "-n", 80, "--out", first)
    command = ("fit", NEW_MOLECULES, *QUICK, "-o", out, "--json")
    sdopt(*command, "--pairs", first)
    for _ in range(2):  # the mark is no typed answer, which would be kept from replacement
        asked = sdopt(
            "pairs", NEW_MOLECULES, "--model", out, "--pairs", first, "-n", 9, "-o", chosen
        )
        assert asked.status == 0
    both = pd.concat([pd.read_csv(first), pd.read_excel(chosen)])
    assert len(set(map(frozenset, both[["bag_a", "bag_b"]].to_numpy()))) == 89

    found = sdopt(*command, "--pairs", first, "--pairs", chosen).json
    assert (found["pairs"], found["model_chosen"]) == (89, 9)
    probability = load(out).predict_proba(read_bags(NEW_MOLECULES).bags)[:, 1]
    assert 0.5 < found["prior"] == pytest.approx(probability.mean(), abs=1e-3)
    convex = (*command, "--method", "squared", "--prior", 0.3)
    outcome = sdopt(*convex, "--pairs", first, "--pairs", chosen)
    assert "a model chose 9 pairs: left out" in outcome.err
    assert outcome.json == sdopt(*convex, "--pairs", first).json
    assert "use --method likelihood" in sdopt(*convex, "--pairs", chosen).refusal


def test_answers_that_contradict_labels_are_told(two, out, tmp_path):
    pairs = table(tmp_path / "pairs.csv", [("b0", "b59", "yes")], ["a", "b", "similar"])
    said = sdopt("fit", two, "--labels", two, "--pairs", pairs, *QUICK, "-o", out).err
    assert "contradict 1 answer, first line 2: b0 is 'oak' and b59 is 'ash'" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--classes", 2], "give --classes 3"),
        (["--method", "squared"], "leave out --method"),
        (["--prior", 0.3], "leave it out"),
        (["--known", "b0=oak"], "names the classes already"),
    ],
)
def test_options_that_do_not_suit_the_labels(three, out, options, message):
    assert message in sdopt("fit", three[0], "--labels", three[0], "-o", out, *options).refusal


def test_nothing_to_learn_from(two, out):
    assert "--pairs FILE, --labels FILE" in sdopt("fit", two, "-o", out).refusal


def test_one_class_against_the_rest(three, out):
    sdopt("fit", three[0], "--labels", three[0], "--positive", "elm", *QUICK, "-o", out)
    assert labels(out, three[0]) == ["not elm"] * 38 + ["elm"] * 10


@pytest.mark.parametrize("command", [("fit", *QUICK, "--out"), ("cluster", "--save")])
def test_both_commands_make_the_same_class_positive(two, out, tmp_path, command):
    rows = [(f"b{bag}", "inactive" if bag < 45 else "active") for bag in range(0, 60, 6)]
    given = table(tmp_path / "labels.csv", rows, ["bag", "class"])
    assert sdopt(command[0], two, "--labels", given, *command[1:], out).status == 0
    predicted = [(row["label"], float(row["score"]) > 0) for row in sdopt("predict", out, two).rows]
    assert predicted == [("inactive", False)] * 45 + [("active", True)] * 15


def test_unknown_in_the_datas_own_label_column_is_no_class(two):
    frame = pd.read_csv(two)
    frame.loc[~frame["bag"].isin(["b0", "b1", "b58", "b59"]), "label"] = "Unknown"
    frame.to_csv(two, index=False)
    outcome = sdopt("cluster", two, "--labels", two, "--json")
    assert dict(zip(outcome.json["classes"], outcome.json["sizes"], strict=True)) == {
        "oak": 45,
        "ash": 15,
    }
    assert "56 blank or unsure skipped" in outcome.err and "accuracy" not in outcome.json


def test_columns_of_labels_are_not_ignored_in_the_datas_own_file(two):
    refusal = sdopt("cluster", two, "--labels", two, "--labels-columns", "bag,x").refusal
    assert "with --label," in refusal
