//! The `ironfit._core` extension module: conversions, with the GIL released for all long work.

mod adaboost;
mod bayes;
mod boosting;
mod call;
mod crew;
mod encoder;
mod forest;
mod kernel;
mod linear;
mod neighbors;
mod network;
mod neural;
mod nonlinear;
mod prepare;
mod saving;
mod sequence;
mod stream;
mod table;

use pyo3::prelude::*;

#[pymodule(name = "_core")]
fn core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Both read the environment once, so this fixes them as they are at import.
    module.add("DEFAULT_THREADS", crate::runtime::default_threads())?;
    module.add("SIMD_LEVEL", crate::math::simd::chosen().0)?;
    module.add("MAX_LEVELS", crate::tree::MAX_LEVELS)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(saving::crc32, module)?)?;
    network::register(module)?;
    sequence::register(module)?;
    module.add_class::<boosting::BoostedModel>()?;
    module.add_class::<forest::ForestModel>()?;
    module.add_class::<adaboost::AdaBoostModel>()?;
    module.add_class::<linear::LinearModel>()?;
    module.add_class::<linear::least_squares::RowProducts>()?;
    module.add_class::<encoder::EncoderModel>()?;
    module.add_class::<kernel::KernelModel>()?;
    module.add_class::<neighbors::NeighborsModel>()?;
    module.add_class::<bayes::BayesModel>()?;
    module.add_function(wrap_pyfunction!(bayes::find_column_scales, module)?)?;
    module.add_function(wrap_pyfunction!(bayes::tally_classes, module)?)?;
    module.add_class::<neural::MlpModel>()?;
    module.add_function(wrap_pyfunction!(neural::fit_mlp, module)?)?;
    module.add_class::<crew::Crew>()?;
    module.add_class::<stream::Sketches>()?;
    module.add_class::<linear::pooled::Products>()?;
    module.add_function(wrap_pyfunction!(linear::pooled::column_shifts, module)?)?;
    module.add_function(wrap_pyfunction!(linear::pooled::answer_logistic, module)?)?;
    module.add_function(wrap_pyfunction!(boosting::boost_stream, module)?)?;
    module.add_class::<prepare::ImputerModel>()?;
    module.add_class::<prepare::LevelRecoder>()?;
    module.add_function(wrap_pyfunction!(prepare::extend_by_blends, module)?)?;
    module.add_function(wrap_pyfunction!(table::gappy_rows, module)?)?;
    module.add_class::<nonlinear::Expression>()?;
    module.add_function(wrap_pyfunction!(nonlinear::minimise_residuals, module)?)?;
    module.add_function(wrap_pyfunction!(nonlinear::differentiate, module)?)?;
    module.add_function(wrap_pyfunction!(table::dense_rows, module)?)?;
    module.add_function(wrap_pyfunction!(kernel::overall_variance, module)?)?;
    module.add_function(wrap_pyfunction!(kernel::fit_svm, module)?)?;
    module.add_function(wrap_pyfunction!(kernel::fit_kernel_logistic, module)?)?;
    module.add_function(wrap_pyfunction!(neighbors::fit_neighbors, module)?)?;
    module.add_function(wrap_pyfunction!(encoder::survey_columns, module)?)?;
    module.add_function(wrap_pyfunction!(linear::least_squares::fit_least_squares, module)?)?;
    module.add_function(wrap_pyfunction!(linear::least_squares::leave_one_out, module)?)?;
    module.add_function(wrap_pyfunction!(linear::least_squares::fit_quantile, module)?)?;
    module.add_function(wrap_pyfunction!(linear::lasso::lasso_paths, module)?)?;
    module.add_function(wrap_pyfunction!(linear::lasso::tune_lasso, module)?)?;
    module.add_function(wrap_pyfunction!(linear::lasso::select_stable, module)?)?;
    module.add_function(wrap_pyfunction!(linear::classify::fit_logistic, module)?)?;
    module.add_function(wrap_pyfunction!(linear::classify::tune_logistic, module)?)?;
    module.add_function(wrap_pyfunction!(linear::classify::descend_logistic, module)?)?;
    module.add_function(wrap_pyfunction!(linear::classify::fit_linear_svm, module)?)?;
    module.add_function(wrap_pyfunction!(linear::classify::fit_perceptron, module)?)?;
    module.add_function(wrap_pyfunction!(forest::fit_forest, module)?)?;
    module.add_function(wrap_pyfunction!(adaboost::boost_trees, module)?)?;
    module.add_function(wrap_pyfunction!(adaboost::boost_learner, module)?)?;
    module.add_function(wrap_pyfunction!(boosting::fit_boosting, module)?)
}
