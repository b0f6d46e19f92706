//! The `ironfit._core` extension module: conversions only, with the GIL released for all work.

mod adaboost;
mod boosting;
mod call;
mod forest;
mod table;

use pyo3::prelude::*;

#[pymodule(name = "_core")]
fn core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Both read the environment once, so this fixes them as they are at import.
    module.add("DEFAULT_THREADS", crate::runtime::default_threads())?;
    module.add("SIMD_LEVEL", crate::math::simd::chosen().0)?;
    module.add("MAX_LEVELS", crate::tree::MAX_LEVELS)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<boosting::BoostedModel>()?;
    module.add_class::<forest::ForestModel>()?;
    module.add_class::<adaboost::AdaBoostModel>()?;
    module.add_function(wrap_pyfunction!(forest::fit_forest, module)?)?;
    module.add_function(wrap_pyfunction!(adaboost::boost_trees, module)?)?;
    module.add_function(wrap_pyfunction!(adaboost::boost_learner, module)?)?;
    module.add_function(wrap_pyfunction!(boosting::fit_boosting, module)?)
}
