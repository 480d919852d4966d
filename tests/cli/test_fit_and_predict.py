import numpy as np
import pandas as pd
import pytest

from sdopt import PairLikelihoodClassifier, load, read_bags, read_pairs, save
from sdopt.bags import minimax
from tests.cli.file_commands import MOLECULES, NEW_MOLECULES, PAIRS, sdopt

QUICK = ("--kernel", "linear", "--lam", "1e-4")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "model.sdopt"


@pytest.fixture(scope="module")
def linear_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "linear.sdopt"
    assert fit(path, *QUICK, "--known", "m001=active").status == 0
    return path


def fit(out, *options, pairs=PAIRS):
    return sdopt("fit", MOLECULES, "--pairs", pairs, "--out", out, *options)


def predict(model, bags=NEW_MOLECULES, *options):
    return sdopt("predict", model, bags, *options)


def test_the_default_is_the_likelihood_model_fitted_in_python(out):
    outcome = fit(out, "--json")
    data = read_bags(MOLECULES)
    answers = read_pairs(PAIRS, data.ids)
    X = [(data.bags[a], data.bags[b]) for a, b in answers.pairs]
    model = PairLikelihoodClassifier().fit(X, answers.similar)
    reported = [outcome.json[key] for key in ("prior", "lam", "held_out_agreement")]
    assert reported == pytest.approx([model.prior_, model.lam_, model.agreement_], rel=1e-3)
    assert "+1 is the larger class" in outcome.err and "--known" in outcome.err
    assert "pairs chosen at random" in outcome.err

    prediction = predict(out)
    assert list(prediction.rows[0]) == ["bag", "label", "score", "probability"]
    new = read_bags(NEW_MOLECULES)
    printed = np.array([list(row.values())[1:] for row in prediction.rows], dtype=float).T
    np.testing.assert_array_equal(printed[0], model.predict(new.bags))
    np.testing.assert_allclose(printed[1], model.decision_function(new.bags), rtol=1e-5)
    np.testing.assert_allclose(printed[2], model.predict_proba(new.bags)[:, 1], rtol=1e-5)
    assert "named the other way round" in prediction.err  # the active ones are the fewer


@pytest.mark.parametrize("method", ["squared", "double-hinge", "logistic"])
def test_the_convex_methods_learn_the_example(out, method):
    outcome = fit(out, "--method", method, "--prior", 0.3, "--json")
    assert outcome.json["prior"] == 0.3 and "at random" not in outcome.err
    found = predict(out, NEW_MOLECULES, "--json").json
    assert found["accuracy"] >= 0.85
    assert list(found["predictions"][0]) == ["bag", "label", "score"]


@pytest.mark.parametrize(
    ("known", "active", "other"),
    [
        (["m001=active"], "active", "inactive"),
        (["m002=inactive"], "active", "inactive"),
        (["m002=0,m001=1"], "1", "0"),
        (["m001=binder", "m003=decoy"], "binder", "decoy"),
        (["m004=binder"], "binder", "not binder"),
    ],
)
def test_known_bags_name_the_classes(out, known, active, other):
    outcome = fit(out, *QUICK, *(part for item in known for part in ("--known", item)))
    assert f"+1 is {active!r}" in outcome.err
    rows = predict(out).rows
    expected = [active if row["bag"][-1] in "147" else other for row in rows]
    assert np.mean([row["label"] for row in rows] == np.array(expected)) > 0.9
    assert all((row["label"] == active) == (float(row["score"]) > 0) for row in rows)


def test_accuracy_is_counted_by_the_classes_names(linear_model):
    found = predict(linear_model, NEW_MOLECULES, "--json", "--positive", "inactive").json
    truth = pd.read_csv(NEW_MOLECULES).groupby("molecule")["label"].first()
    right = [row["label"] == truth[row["bag"]] for row in found["predictions"]]
    assert found["accuracy"] == pytest.approx(np.mean(right))
    assert "accuracy" not in predict(linear_model, MOLECULES, "--json").json


def test_contradictions_and_skipped_answers_are_reported(out, tmp_path):
    pairs = tmp_path / "pairs.csv"
    pairs.write_text(
        "a,b,alike\nm001,m004,yes\nm002,m003,yes\nm001,m002,no\nm005,m006,\nm003,m002,no\n"
    )
    outcome = fit(out, *QUICK, "--json", pairs=pairs)
    assert (outcome.json["contradicting_lines"], outcome.json["skipped"]) == ([[3, 6]], 1)
    assert "line 3: m002 = m003; line 6: m003 != m002" in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--known", "m999=active"], "has no bag 'm999'"),
        (["--known", "m001"], "takes ID=CLASS"),
        (["--known", "m001=a,m002=b,m003=c"], "only two"),
        (["--known", "m001=a,m001=b"], "two classes"),
        (["--prior", "30"], "--prior"),
        (["--method", "squared", "--prior", "0.5"], "use --method likelihood"),
        (["--solver", "scs"], "leave out --solver"),
    ],
)
def test_a_refusal_leaves_the_earlier_model(out, options, message):
    out.write_text("earlier")
    assert message in fit(out, *options).refusal
    assert out.read_text() == "earlier"


def test_too_few_similar_pairs_point_to_the_options(out, tmp_path):
    (tmp_path / "pairs.csv").write_text("m001,m002,no\nm001,m003,no\nm002,m003,yes\n")
    message = fit(out, "--method", "squared", pairs=tmp_path / "pairs.csv").refusal
    assert "--prior" in message and "--method likelihood" in message


def test_features_are_matched_by_name(linear_model, tmp_path):
    table = pd.read_csv(NEW_MOLECULES).iloc[:, ::-1].rename(columns=str.upper).assign(batch=7)
    table = table.rename(columns={"H_BOND": "H bond"})
    table.to_excel(tmp_path / "new.xlsx", index=False)
    assert predict(linear_model, tmp_path / "new.xlsx").rows == predict(linear_model).rows
    table.drop(columns="TWIST").to_csv(tmp_path / "new.csv", index=False)
    assert "needs: 'twist'" in predict(linear_model, tmp_path / "new.csv").refusal


def test_predictions_as_xlsx(linear_model, tmp_path):
    predict(linear_model, NEW_MOLECULES, "--out", tmp_path / "out.xlsx")
    written = pd.read_excel(tmp_path / "out.xlsx").to_dict("records")
    assert written == predict(linear_model, NEW_MOLECULES, "--json").json["predictions"]


def test_explanations_point_to_the_cells_behind_the_score(linear_model):
    table, model = pd.read_csv(NEW_MOLECULES), load(linear_model)
    typical = minimax(read_bags(MOLECULES).bags).mean(axis=0)
    names = [f"{end} {name}" for end in ("min", "max") for name in table.columns[2:]]
    table["h_bond"] = table["h_bond"] == "yes"
    for row in predict(linear_model, NEW_MOLECULES, "--explain", "--json").json["predictions"]:
        own = table[table["molecule"] == row["bag"]]
        statistic = np.concatenate([own.iloc[:, 2:].min(), own.iloc[:, 2:].max()]).astype(float)
        effects = model.coef_ * (statistic - typical)
        best = np.argmax(np.sign(row["score"]) * effects)
        assert (row["feature_1"], row["effect_1"]) == (
            names[best],
            pytest.approx(effects[best], 1e-5),
        )
        assert table.loc[row["line_1"] - 2, names[best][4:]] == statistic[best]
        assert own.index[row["instance_1"] - 1] == row["line_1"] - 2


def test_the_baseline_is_explained_by_its_best_instance(out):
    fit(out, "--method", "instance", "--prior", 0.3, "--lam", 0.001)
    model, data = load(out), read_bags(NEW_MOLECULES)
    rows = predict(out, NEW_MOLECULES, "--explain").rows
    best = [np.argmax(model.instance_scores(bag)) + 1 for bag in data.bags]
    assert [int(row["instance_1"]) for row in rows] == best


def test_a_kernel_model_cannot_be_explained(out):
    fit(out, "--lam", 1e-4)
    assert "--kernel linear" in predict(out, NEW_MOLECULES, "--explain").refusal


def test_a_model_saved_without_its_data_is_matched_in_order(linear_model, out):
    save(load(linear_model), out)
    outcome = predict(out)
    assert "matched in order" in outcome.err
    assert [row["score"] for row in outcome.rows] == [
        r["score"] for r in predict(linear_model).rows
    ]


def test_files_in_the_wrong_order(linear_model):
    assert "not an sdopt model file" in predict(NEW_MOLECULES, linear_model).refusal
    assert "is a model file, not data" in predict(linear_model, linear_model).refusal
