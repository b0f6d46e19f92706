//! The CRF and the HMM tagger.

use numpy::{IntoPyArray, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;

use super::Codes;
use super::sentences::Sentences;
use crate::bindings::call::{Ending, Floats, ending, run};
use crate::bindings::saving::{Bytes, Columns, to_bytes};
use crate::loss::Penalty;
use crate::optim::Limits;
use crate::sequence::crf::{self, Crf, Support};
use crate::sequence::tagger::{self, HmmTagger};
use crate::storage::from_bytes;

/// Each token's tag, and how many different ones there are.
type Tags<'py> = (PyReadonlyArray1<'py, u32>, usize);

/// `ironfit._sequence.crf.CrfSettings`.
#[derive(FromPyObject)]
pub struct CrfSettings {
    c1: f64,
    c2: f64,
    min_freq: f64,
    all_states: bool,
    all_transitions: bool,
}

/// It empties `sentences`, whose memory a fit soon frees. Also returns the objective.
#[pyfunction]
pub fn fit_crf(
    py: Python,
    sentences: &mut Sentences,
    tags: Tags,
    settings: CrfSettings,
    limits: (f64, usize),
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(CrfModel, f64, Ending)> {
    let CrfSettings { c1, c2, min_freq, all_states, all_transitions } = settings;
    let (tolerance, max_iterations) = limits;
    let params = crf::Params {
        penalty: Penalty { l1: c1, l2: 2.0 * c2 },
        support: Support { min_frequency: min_freq, all_states, all_transitions },
        limits: Limits { tolerance, max_iterations, reports: progress.is_some() },
    };
    let (sentences, tags) = (std::mem::take(&mut sentences.0), (tags.0.as_slice()?, tags.1));
    let (model, objective, outcome) =
        run(py, n_jobs, progress.as_ref(), |context| crf::fit(context, sentences, tags, params))?;
    Ok((CrfModel(model), objective, ending(outcome)))
}

#[pyfunction]
pub fn fit_hmm_tagger(
    py: Python,
    sentences: &Sentences,
    tags: Tags,
    alpha: f64,
    max_suffix: usize,
) -> PyResult<HmmTaggerModel> {
    let (tags, params) = ((tags.0.as_slice()?, tags.1), tagger::Params { alpha, max_suffix });
    Ok(HmmTaggerModel(run(py, None, None, |it| tagger::fit(it, &sentences.0, tags, params))?))
}

/// Declares a tagger's class, with the methods that all share and then its own.
macro_rules! tagger_class {
    ($class:ident($model:ident . $stored:ident) { $($own:tt)* }) => {
        #[pyclass(frozen, module = "ironfit._core")]
        pub struct $class($model);

        #[pymethods]
        impl $class {
            #[staticmethod]
            fn from_bytes(data: &[u8]) -> PyResult<Self> {
                Ok(Self($model::new(from_bytes(data)?)))
            }

            fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
 to_bytes(py, &self.0.$stored)
            }

            #[getter]
            fn columns(&self) -> Columns {
                (0, Vec::new())
            }

            #[getter]
            fn n_responses(&self) -> usize {
                1
            }

            #[getter]
            fn n_tags(&self) -> usize {
                self.0.$stored.transitions.len().isqrt()
            }

            /// From each tag, by row, to each.
            #[getter]
            fn transitions<'py>(&self, py: Python<'py>) -> Floats<'py> {
                self.0.$stored.transitions.to_pyarray(py)
            }

            fn decode<'py>(
                &self,
                py: Python<'py>,
                sentences: &Sentences,
                n_jobs: Option<i64>,
            ) -> PyResult<Codes<'py>> {
                let (_, tags) = run(py, n_jobs, None, |context| {
                    self.0.with_lattice(&sentences.0, |lattice| lattice.decode(context))
                })?;
                Ok(tags.into_pyarray(py))
            }

            fn marginals<'py>(
                &self,
                py: Python<'py>,
                sentences: &Sentences,
                n_jobs: Option<i64>,
            ) -> PyResult<Floats<'py>> {
                let (_, marginals) = run(py, n_jobs, None, |context| {
                    self.0.with_lattice(&sentences.0, |lattice| lattice.marginals(context))
                })?;
                Ok(marginals.into_pyarray(py))
            }

            $($own)*
        }
    };
}

tagger_class!(CrfModel(Crf.weights) {
    /// The attribute, the tag and the value of each weight of a state that is not zero.
    #[getter]
    fn states(&self) -> Vec<(&str, usize, f64)> {
        let states = &self.0.weights.states;
        let row = |it| states.row(it).map(move |(tag, weight)| (states.names().get(it), tag, weight));
        (0..states.count()).flat_map(row).collect()
    }
});

tagger_class!(HmmTaggerModel(HmmTagger.counts) {
    #[getter]
    fn start<'py>(&self, py: Python<'py>) -> Floats<'py> {
        self.0.counts.start.to_pyarray(py)
    }
});
