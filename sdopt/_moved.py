"""Where released modules are now. A pickle names the module of each class and function in it."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "sdopt.bags._basis": "sdopt.bags.basis",
    "sdopt.bags._bound": "sdopt.bags.bound",
    "sdopt.bags._kernel": "sdopt.bags.kernel",
    "sdopt.bags._losses": "sdopt.bags.losses",
    "sdopt.bags._pairs": "sdopt.bags.pairs",
    "sdopt.bags._statistics": "sdopt.bags.statistics",
    "sdopt.bench._catalogue": "sdopt.bench.catalogue",
    "sdopt.bench._page": "sdopt.bench.page",
    "sdopt.bench._results": "sdopt.bench.results",
    "sdopt.bench._runner": "sdopt.bench.runner",
    "sdopt.bench._suites": "sdopt.bench.suites",
    "sdopt.checks._catalogue": "sdopt.checks.catalogue",
    "sdopt.checks._check": "sdopt.checks.check",
    "sdopt.checks._own_loss": "sdopt.checks.sd.user_loss",
    "sdopt.checks._simulation": "sdopt.checks.sd.simulation",
    "sdopt.checks._step": "sdopt.checks.step",
    "sdopt.estimators.bag_classifier": "sdopt.estimators.bags.classifier",
    "sdopt.estimators.bag_folds": "sdopt.estimators.bags.folds",
    "sdopt.estimators.cluster_model": "sdopt.estimators.clustering.model",
    "sdopt.estimators.cluster_splitting": "sdopt.estimators.clustering.splitting",
    "sdopt.estimators.clusterers": "sdopt.estimators.clustering.clusterers",
    "sdopt.estimators.instance_baseline": "sdopt.estimators.bags.instance_baseline",
    "sdopt.estimators.pair_likelihood": "sdopt.estimators.bags.pair_likelihood",
    "sdopt.formulations.double_hinge": "sdopt.formulations.sd.double_hinge",
    "sdopt.formulations.generalized": "sdopt.formulations.gmmc.dual",
    "sdopt.formulations.generalized_primal": "sdopt.formulations.gmmc.primal",
    "sdopt.formulations.learned_kernel": "sdopt.formulations.gmmc.kernel_learning",
    "sdopt.formulations.logistic": "sdopt.formulations.sd.logistic",
    "sdopt.formulations.max_margin": "sdopt.formulations.mmc.factory",
    "sdopt.formulations.result": "sdopt.solving.result",
    "sdopt.formulations.risk": "sdopt.formulations.sd.risk",
    "sdopt.formulations.squared": "sdopt.formulations.sd.squared",
    "sdopt.io.bag_files": "sdopt.io.readers",
    "sdopt.io.pair_files": "sdopt.io.pairs",
    "sdopt.io.table_files": "sdopt.io.readers",
    "sdopt.kernels._graphs": "sdopt.kernels.graphs",
    "sdopt.kernels._laplacians": "sdopt.kernels.laplacians",
    "sdopt.kernels._matrices": "sdopt.kernels.matrices",
    "sdopt.solving.lmi_solver": "sdopt.solving.backends.lmi",
    "sdopt.solving.registry": "sdopt.solving.backends.table",
}


class _Forwarder:
    """Imports a moved module's old name as an empty module that looks names up in the new one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = importlib.import_module(
            MOVED[module.__name__]
        ).__getattribute__


def forward_old_names() -> None:
    sys.meta_path.append(_Forwarder())
