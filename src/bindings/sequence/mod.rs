//! Models of sequences.

mod hmm;
mod sentences;
mod taggers;

use numpy::PyArray1;
use pyo3::prelude::*;

/// The numbers of states or of tags.
type Codes<'py> = Bound<'py, PyArray1<u32>>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_STATES", crate::sequence::lattice::MAX_STATES)?;
    module.add_class::<hmm::HmmModel>()?;
    module.add_class::<sentences::Sentences>()?;
    module.add_class::<taggers::CrfModel>()?;
    module.add_class::<taggers::HmmTaggerModel>()?;
    module.add_function(wrap_pyfunction!(hmm::count_symbols, module)?)?;
    module.add_function(wrap_pyfunction!(hmm::fit_hmm, module)?)?;
    module.add_function(wrap_pyfunction!(sentences::read_tags, module)?)?;
    module.add_function(wrap_pyfunction!(taggers::fit_crf, module)?)?;
    module.add_function(wrap_pyfunction!(taggers::fit_hmm_tagger, module)?)
}
