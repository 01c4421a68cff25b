"""Estimators as bytes, through skops. Loading one calls whatever classes it names, so each must be trusted."""

import importlib
import sys
from collections.abc import Callable

from distrcpi.core.errors import InputError, blame
from distrcpi.usercode.installed import is_library, package_of

Trust = Callable[[str], bool]
"""Whether a dotted name may be loaded."""

_COMPONENTS = {
    "sklearn._loss.loss": ("HalfTweedieLoss", "HalfTweedieLossIdentity"),
    "sklearn.calibration": ("_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling"),
    "sklearn.cluster._bisect_k_means": ("_BisectingTree",),
    "sklearn.ensemble._hist_gradient_boosting.predictor": ("TreePredictor",),
    "sklearn.gaussian_process._gpc": ("_BinaryGaussianProcessClassifierLaplace",),
    "sklearn.metrics._scorer": ("_PassthroughScorer",),
    "sklearn.multiclass": ("_ConstantPredictor",),
    "sklearn.neighbors._ball_tree": ("BallTree",),
    "sklearn.neighbors._kd_tree": ("KDTree",),
    "sklearn.neural_network._stochastic_optimizers": ("AdamOptimizer", "SGDOptimizer"),
    "sklearn.tree._tree": ("Tree",),
    "sklearn.utils._bunch": ("Bunch",),
    "sklearn.utils._metadata_requests": ("MetadataRequest", "MethodMetadataRequest"),
}
"""What fitted estimators hold, beyond the estimators and arrays that skops itself trusts."""
_MODULES_OF_COMPONENTS = (
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._dist_metrics",
    "sklearn.model_selection._split",
)
"""Modules whose own classes are all such components: kernels, distances and splitters."""


def dump(estimator: object) -> bytes:
    import skops.io

    with blame("Storing the estimator without pickle"):
        return skops.io.dumps(estimator)


def load(data: bytes, trusts: Trust) -> object:
    import skops.io

    names = skops.io.get_untrusted_types(data=data)
    untrusted = [name for name in names if not (_is_sklearn_component(name) or trusts(name))]
    if untrusted:
        raise InputError(
            f"Loading this policy would run {', '.join(untrusted)}. If you trust that, pass trusted={untrusted}."
        )
    with blame("Loading the stored estimator"):
        return skops.io.loads(data, trusted=names)


def trust_nothing(name: str) -> bool:
    return False


def trust_in(estimator: object) -> Trust:
    """Trusts what the caller's own unfitted estimator is made of, and the other classes that those packages define."""
    import skops.io

    own = set(skops.io.get_untrusted_types(data=dump(estimator)))
    unnamed = [name for name in own if "<" in name]  # as in <lambda>
    if unnamed:
        raise InputError(f"The learner holds {unnamed[0]}, which cannot be stored. Use a named function of a module.")
    packages = {package_of(name) for name in own if not is_library(name)}

    def trusts(name: str) -> bool:
        return name in own or (package_of(name) in packages and _is_defined_there(name))

    return trusts


def _is_sklearn_component(name: str) -> bool:
    module, _, kind = name.rpartition(".")
    if module in _MODULES_OF_COMPONENTS:
        importlib.import_module(module)
        return _is_defined_there(name)
    return kind in _COMPONENTS.get(module, ())


def _is_defined_there(name: str) -> bool:
    """Whether a module that is already imported defines this class, and does not merely import it."""
    module, _, kind = name.rpartition(".")
    found = getattr(sys.modules.get(module), kind, None)
    return isinstance(found, type) and found.__module__ == module
