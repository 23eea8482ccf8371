"""What the converters of scikit-learn, XGBoost and LightGBM write, against ONNX Runtime."""

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pytest
import skl2onnx
import xgboost
from classical_graphs import MODES, POINTS, ml_model, random_trees
from onnx_graphs import post_infer, post_run, run_all
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx.common import data_types
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from tensors import decode

pytestmark = pytest.mark.filterwarnings("ignore")

random = np.random.default_rng(0)
X = random.standard_normal((150, 5), np.float32) * 2 + 1
AMOUNT = X[:, 0] - X[:, 1] * X[:, 2] / 3 + random.standard_normal(len(X))
WITH_GAPS = np.where(random.random(X.shape) < 0.15, np.nan, X)
WORDS = random.choice(["red", "rosé", "", "white"], (len(X), 2)).astype(object)
LABELS = {
    "two": np.where(AMOUNT > 0.5, 7, -3),
    "four": np.array(["dry", "sharp", "süß", "z"])[np.digitize(AMOUNT, [-1, 0.5, 2])],
}


def assert_agrees(client, model, inputs, strict=True):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    result = post_run(client, model, inputs).ok()["result"]
    for got, want in zip(result.get("fields", [result]), session.run(None, inputs), strict=True):
        if isinstance(want, list):
            assert sorted(got["keys"]) == sorted(want[0])
            want = np.array([[row[key] for key in got["keys"]] for row in want], np.float32)
        assert got["shape"] == list(want.shape)
        if want.dtype.kind == "f":
            assert got["dtype"] == want.dtype.name
            np.testing.assert_allclose(decode(got), want, 2e-4, 2e-4)
        else:
            assert decode(got).tolist() == want.tolist()
    if strict:
        # The converters declare some outputs with the wrong shape.
        post_infer(client, model, strict=True, allow=["stale-annotation"]).ok()


def check_estimator(client, estimator, x, y):
    model = skl2onnx.to_onnx(clone(estimator).fit(x, y), x[:1])
    assert_agrees(client, model, {"X": x})


CLASSIFIERS = [
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(loss="log_loss", random_state=0),
    svm.LinearSVC(),
    *(svm.SVC(kernel=x, probability=True, random_state=0) for x in ("rbf", "poly", "linear")),
    svm.SVC(kernel="sigmoid"),
    svm.NuSVC(nu=0.2),
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(21, random_state=0),
    ensemble.ExtraTreesClassifier(9, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=9, random_state=0),
    ensemble.AdaBoostClassifier(n_estimators=5, random_state=0),
    ensemble.BaggingClassifier(n_estimators=3, random_state=0),
    naive_bayes.GaussianNB(),
    naive_bayes.BernoulliNB(),
    neighbors.KNeighborsClassifier(1),
    multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    calibration.CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
    make_pipeline(preprocessing.StandardScaler(), neural_network.MLPClassifier(8, random_state=0)),
]
OTHERS = [
    linear_model.LinearRegression(),
    linear_model.PoissonRegressor(),
    svm.SVR(),
    svm.NuSVR(kernel="poly"),
    svm.LinearSVR(),
    svm.OneClassSVM(nu=0.01, gamma=0.01, tol=0.5),
    ensemble.RandomForestRegressor(9, random_state=0),
    ensemble.GradientBoostingRegressor(n_estimators=9, random_state=0),
    cluster.KMeans(3, random_state=0),
    decomposition.PCA(2),
    feature_selection.SelectKBest(feature_selection.f_regression, k=2),
    preprocessing.Binarizer(threshold=0.5),
    preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
    preprocessing.MinMaxScaler(),
    preprocessing.RobustScaler(),
    preprocessing.PolynomialFeatures(),
    *(preprocessing.Normalizer(x) for x in ("l1", "l2", "max")),
    compose.make_column_transformer(
        (preprocessing.StandardScaler(), [0, 3]), remainder="passthrough"
    ),
]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=str)
def test_classifier(client, estimator, labels):
    check_estimator(client, estimator, X, LABELS[labels])


@pytest.mark.parametrize("estimator", OTHERS, ids=str)
def test_regressor_or_transformer(client, estimator):
    check_estimator(client, estimator, X, np.abs(AMOUNT))


def test_missing_values(client):
    check_estimator(client, impute.SimpleImputer(), WITH_GAPS, None)


@pytest.mark.parametrize(
    "encoder",
    [
        preprocessing.OneHotEncoder(),
        preprocessing.OneHotEncoder(handle_unknown="ignore", drop="first"),
        preprocessing.OrdinalEncoder(),
        make_pipeline(
            impute.SimpleImputer(missing_values="", strategy="most_frequent"),
            preprocessing.OneHotEncoder(),
        ),
    ],
    ids=str,
)
def test_categories(client, encoder):
    pipeline = make_pipeline(encoder, linear_model.LogisticRegression()).fit(WORDS, LABELS["four"])
    types = [("X", data_types.StringTensorType([None, 2]))]
    assert_agrees(client, skl2onnx.convert_sklearn(pipeline, initial_types=types), {"X": WORDS})


def test_a_dictionary(client):
    vectorizer = feature_extraction.DictVectorizer().fit([{"a": 1, "b": 2}, {"c": 3}])
    entries = data_types.StringTensorType([1]), data_types.FloatTensorType([1])
    model = skl2onnx.convert_sklearn(
        vectorizer, initial_types=[("X", data_types.DictionaryType(*entries))]
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (want,) = session.run(None, {"X": {"c": 5.0, "z": 9.0, "a": 4.0}})
    (got,) = run_all(client, model, {"X": [np.array(["c", "z", "a"]), np.float32([5, 9, 4])]})
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters(client, library, classes):
    y = np.digitize(AMOUNT, [0.5, 1, 2][: classes - 1]) if classes else AMOUNT
    types = [("X", FloatTensorType([None, X.shape[1]]))]
    if library == "xgboost":
        booster = (xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(n_estimators=20)
        model = onnxmltools.convert_xgboost(booster.fit(WITH_GAPS, y), initial_types=types)
    else:
        booster = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(verbose=-1)
        model = onnxmltools.convert_lightgbm(booster.fit(WITH_GAPS, y), initial_types=types)
    assert is_classifier(booster) == bool(classes)
    assert_agrees(client, model, {"X": WITH_GAPS})


def test_categorical_splits(client):
    x = random.integers(0, 12, (600, 2)).astype(np.float32)
    booster = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, min_data_per_group=5)
    booster.fit(x, np.sin(x[:, 0] * 5) + x[:, 1] % 3, categorical_feature=[0, 1])
    types = [("X", FloatTensorType([None, 2]))]
    assert_agrees(client, onnxmltools.convert_lightgbm(booster, initial_types=types), {"X": x})


# ---- Single nodes, with what the converters never write ----

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
ROWS = random.choice(POINTS, (200, 3))
# ONNX Runtime sends a missing value down the true side of BRANCH_NEQ, whatever the node says.
AGREED_MODES = MODES[:-1]


def check_node(client, op_type, *inputs, **attributes):
    named = {f"x{i}": x for i, x in enumerate(inputs)}
    assert_agrees(client, ml_model(op_type, inputs, **attributes), named, strict=False)


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(client, aggregate, targets):
    trees = random_trees(np.random.default_rng(1), "target", range(targets), modes=AGREED_MODES)
    if targets > 1:
        trees["post_transform"] = "SOFTMAX_ZERO"
    settings = {"aggregate_function": aggregate, "base_values": [0.5, 0.0, 2.0][:targets]}
    check_node(client, "TreeEnsembleRegressor", ROWS, n_targets=targets, **settings, **trees)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_classifier(client, transform):
    trees = random_trees(np.random.default_rng(2), "class", range(3), 30, AGREED_MODES, 0)
    settings = {"classlabels_strings": ["a", "b", "c"], "post_transform": transform}
    check_node(client, "TreeEnsembleClassifier", ROWS, **settings, **trees)


@pytest.mark.parametrize("base", [None, [0.1]])
@pytest.mark.parametrize(
    ("transform", "lowest_weight"), [("NONE", 0), ("NONE", -1), ("LOGISTIC", -1)]
)
def test_tree_classifier_with_one_score(client, transform, lowest_weight, base):
    trees = random_trees(np.random.default_rng(3), "class", [0], 9, AGREED_MODES, lowest_weight)
    settings = {"classlabels_int64s": [4, 9], "post_transform": transform, "base_values": base}
    check_node(client, "TreeEnsembleClassifier", ROWS, **settings, **trees)


def reals(count, high=1.0):
    return random.uniform(-high, high, count).tolist()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(client, transform):
    weights = {"coefficients": reals(15, 0.02), "intercepts": [0.75] * 3}
    weights["post_transform"] = transform
    check_node(client, "LinearRegressor", X, targets=3, **weights)
    check_node(client, "LinearClassifier", X[0], classlabels_ints=[3, 2, 1], **weights)


def test_other_nodes(client):
    whole = np.arange(-4, 8).reshape(4, 3)
    one_score = {"coefficients": reals(5), "intercepts": [0.5], "classlabels_ints": [5, 6]}
    check_node(client, "LinearClassifier", X, **one_score)
    no_vectors = {"coefficients": reals(15), "rho": [0.5], "kernel_params": [0.0] * 3}
    check_node(client, "SVMClassifier", X, classlabels_ints=[3, 2, 1], **no_vectors)
    no_vectors["coefficients"] = reals(5)
    check_node(client, "SVMRegressor", X, one_class=1, n_supports=0, **no_vectors)
    check_node(client, "Scaler", whole, offset=[1.0], scale=[0.5])
    check_node(client, "Imputer", whole, imputed_value_int64s=[7, 8, 9], replaced_value_int64=1)
    check_node(client, "Normalizer", whole, norm="MAX")
    check_node(client, "FeatureVectorizer", whole, whole, inputdimensions=[2, 5])
    check_node(client, "ArrayFeatureExtractor", WORDS[:, 0], np.array([[3], [1]]))
    check_node(client, "OneHotEncoder", X, cats_int64s=[0, 2, -1])
    check_node(client, "ZipMap", X[0], classlabels_strings=list("edcba"))
    for x in (whole, WORDS):
        check_node(client, "CategoryMapper", x, cats_int64s=[2, 0], cats_strings=["red", ""])
        check_node(client, "LabelEncoder", x, opset=1, classes_strings=["red", ""])
    check_node(
        client, "LabelEncoder", ROWS, opset=4, keys_floats=[np.nan, 0.0], values_strings=["?", "0"]
    )
