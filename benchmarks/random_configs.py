"""Random configs for an untidy study. Most are valid, and all are quick to run."""

from typing import Any

from benchmarks.untidy_studies import Dice, UntidyStudy

Section = dict[str, Any]

_KERNELS = ("warped", "spline", "meyer", "itersine", "mexican_hat")
_ON_OWN_GRAPHS = (
    *("direct", "direct", "dissimilarity", "spectral"),
    *("tangent", "logarithm", "topology"),
)
_ON_A_GROUP_GRAPH = ("fourier", "sgwt", "weighted_sgwt", "energy", "spectrum", "decoupling")
_FEATURES_BY_KIND = {
    "correlation": _ON_OWN_GRAPHS,
    "map": ("regions", "regions", "global_mean", "fourier", "sgwt", "weighted_sgwt"),
    "series": (*_ON_OWN_GRAPHS, "multiband", "regions", "energy", "spectrum", "decoupling"),
}
_LEARNT = ("dissimilarity", "spectral", "tangent")
_REFUSED_BY = {"explain": (*_LEARNT, "global_mean"), "features": _LEARNT}


def draw_config(dice: Dice, study: UntidyStudy, command: str) -> Section:
    """A config that suits the study and the command."""
    methods = _FEATURES_BY_KIND[study.kind]
    method = dice.pick(*(name for name in methods if name not in _REFUSED_BY.get(command, ())))
    model = _model(dice, study)
    # Other models, and a selection of features, are fitted anew for each fold and permutation.
    is_quick = model["method"] in ("ridge", "svm", "cpm", "linear") and "select" not in model
    is_quick = is_quick and method not in ("weighted_sgwt", "multiband", "tangent")
    config = {
        "seed": dice.pick(0, 1, 2),
        "dataset": _dataset(dice, study),
        "parcellation": {"names": str(study.folder / "regions.tsv")},
        "features": _features(dice, method),
        "model": model,
        "cv": _cv(dice, study, command, many_folds=is_quick and study.n_people == 12),
        "report": False,
    }
    if method in _ON_A_GROUP_GRAPH:
        config["graph"] = _group_graph(dice, study, method)
    elif method not in ("regions", "global_mean"):
        config["graph"] = _own_graphs(dice, study, method)

    if command == "explain" or dice.chance(0.3):
        config["permutations"] = 19 if is_quick else 2
    if command == "sweep" or (command == "run" and dice.chance(0.25)):
        config["over"] = _axis(dice, study)
        config["selected"] = dice.chance(0.5)
        if dice.chance(0.5) and "training_subjects" not in config["cv"]:
            config["baseline"] = {key: values[0] for key, values in config["over"].items()}
    if dice.chance(0.15):
        config["table"] = {"metrics": _metrics(study)}
    return config


def _dataset(dice: Dice, study: UntidyStudy) -> Section:
    dataset = {
        "source": "table",
        "path": str(study.folder / "samples.tsv"),
        "target": "outcome",
        "kind": study.kind,
        "regions": study.n_regions,
    }
    dataset |= dice.some(0.2, nuisance=("keep", {"keep": ["motion"]}))
    if study.kind == "series":
        dataset |= dice.some(0.15, length=("keep", "shortest"), denoise=({"detrend": True},))
        if study.n_runs * study.n_people <= 28:
            dataset |= dice.some(0.3, window=(60,))
        if study.n_runs > 1 and not study.varies_within:
            dataset |= dice.some(0.2, combine=("subject",))
    return dataset


def _features(dice: Dice, method: str) -> Section:
    laplacian = ("combinatorial", "normalized")
    wavelets = {"kernel": _KERNELS, "filters": (4, 5), "laplacian": laplacian}
    options = {
        "dissimilarity": {"distance": ("edit",), "prototypes": (3, 5), "selection": ("random",)},
        "spectral": {"components": (2, 5), "matrix": ("laplacian",)},
        "tangent": {"shrinkage": (0.1, 0.5)},
        "logarithm": {"shrinkage": (0.1,)},
        "topology": {"measures": ("betweenness", ["participation", "clustering"])},
        "multiband": {"weights": ("equal",)},
        "fourier": {"modes": (1, 4), "laplacian": laplacian},
        "sgwt": wavelets,
        "weighted_sgwt": wavelets,
        "energy": wavelets,
        "spectrum": {"laplacian": laplacian},
        "decoupling": {"cutoff": (3,), "laplacian": laplacian},
    }
    features = {"method": method} | dice.some(0.5, **options.get(method, {}))
    if method in ("multiband", "energy"):
        features["levels"] = dice.pick(1, 2)  # the series are too short for more
    return features


def _own_graphs(dice: Dice, study: UntidyStudy, method: str) -> Section:
    graph: Section = {"method": "dataset"}
    takes_logarithms = method in ("tangent", "logarithm", "multiband")
    if study.kind == "series":
        others = () if takes_logarithms else ("partial_correlation", "kalofolias")
        graph["method"] = dice.pick("correlation", "correlation", "covariance", *others)
        graph |= dice.some(0.2, subband=(1, 2))
        if graph["method"] == "kalofolias":
            graph["degree"] = 3
        else:
            graph |= dice.some(0.2, shrinkage=(0.2, "ledoit_wolf"))
    if not takes_logarithms:
        graph |= dice.some(
            0.12,
            negative=("zero", "absolute"),
            threshold=(0.2, 0.6),
            density=(0.3,),
            knn=(2,),
        )
        if graph.keys() & {"threshold", "density", "knn"}:
            graph |= dice.some(0.4, binary=(True,))
    return graph


def _group_graph(dice: Dice, study: UntidyStudy, method: str) -> Section:
    rest = {"source": "table", "path": str(study.folder / "rest.tsv"), "regions": study.n_regions}
    graphs: list[Section] = [
        {"method": "correlation", "negative": "absolute", "data": rest},
        {"method": "file", "path": str(study.folder / "graph.npy")},
        {"method": "distance"},
    ]
    if method == "energy" and dice.chance(0.3):
        return {"method": "correlation", "negative": "absolute", "data": "training"}
    pruning = dice.pick({}, {}, {"knn": 3}, {"knn": 2, "binary": True}, {"semi_local": True})
    return dice.pick(*graphs) | pruning | dice.some(0.12, shuffles=(2,))


def _model(dice: Dice, study: UntidyStudy) -> Section:
    penalty = dice.pick(1.0, 1.0, {"tune": [0.1, 10]}, "auto")
    # Not nearest neighbours: among identical samples, the last digit decides which is nearest.
    tree = "DecisionTreeClassifier" if study.n_classes else "DecisionTreeRegressor"
    models: list[Section] = [
        {"method": "ridge"},
        {"method": "ridge"},
        {"method": "ridge", "alpha": penalty},
        {"method": "svm", "C": penalty},
        {"method": "cpm", "threshold": dice.pick(0.05, 0.3, "auto")},
        {"method": "mlp", "hidden": 2},
        {"method": tree, "params": {"max_depth": dice.pick(2, {"tune": [1, 2]})}},
    ]
    if study.n_classes:
        models.append({"method": "logistic", "C": penalty})
        models.append({"method": "functional_trees", "trees": 2, "min_leaf": 2})
    else:
        models.append({"method": "lasso", "alpha": penalty})
        models.append({"method": "linear"})

    model = dice.pick(*models)
    model |= dice.some(0.15, select=(1, 5), pca=(1, 3), scale=(True, False))
    both = ["age", "site" if study.has_sites else "sex"]
    model |= dice.some(0.35, covariates=(["age"], ["sex"], both))
    if study.n_classes:
        model |= dice.some(0.25, priors=("training",))
    if study.has_sites:
        model |= dice.some(0.15, harmonize=("combat",))
    model |= dice.some(0.4 if study.varies_within else 0.02, centre=("subject",))
    return model


def _cv(dice: Dice, study: UntidyStudy, command: str, many_folds: bool) -> Section:
    repeats = dice.pick(1, 1, 1, 2)
    methods: list[Section] = [
        {"method": "kfold", "folds": dice.pick(2, 3), "repeats": repeats},
        {"method": "kfold", "folds": 3},
        {"method": "kfold", "folds": 3, "group": "family"},
        {"method": "split", "test_size": dice.pick(0.2, 0.4), "repeats": repeats},
    ]
    if many_folds:
        methods.append({"method": "leave_one_subject_out"})
        methods.append({"method": "leave_one_group_out", "group": "family"})
    if study.has_sites:
        methods.append({"method": "leave_one_group_out", "group": "site"})
    if study.varies_within:
        methods.append({"method": "kfold", "folds": 3, "group": "run", "within_subject": True})

    cv = dice.pick(*methods)
    cv["inner"] = dice.pick(2, 3, 3, "leave_one_subject_out" if many_folds else 2)
    if command == "fit" or dice.chance(0.3):
        is_a_site = study.has_sites and cv.get("group") != "family" and dice.chance(0.25)
        cv["holdout"] = {"site": "s1"} if is_a_site else {"split": "test"}
    if command == "run" and dice.chance(0.15):
        cv["training_subjects"] = [dice.pick(4, 6), "all"]
    return cv


def _axis(dice: Dice, study: UntidyStudy) -> Section:
    """A key to vary, with two values."""
    axes: list[Section] = [
        {"model.scale": [True, False]},
        {"model.pca": [2, 4]},
        {"dataset.nuisance": ["auto", "keep"]},
    ]
    if study.kind == "series" and study.n_runs * study.n_people <= 28:
        axes.append({"dataset.window": [50, 70]})
    return dice.pick(*axes)


def _metrics(study: UntidyStudy) -> list[str]:
    """Those that the table does not show unless it is asked to."""
    if study.n_classes == 2:
        return ["auc", "sensitivity", "specificity", "ppv", "npv"]
    if study.n_classes:
        return ["auc", "balanced_accuracy"]
    return ["pearson_within" if study.varies_within else "pearson", "spearman", "mae", "mse"]
