//! Hidden Markov models.

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Codes;
use crate::bindings::call::{Floats, run};
use crate::bindings::saving::{Bytes, Columns, to_bytes};
use crate::bindings::table::TableArgument;
use crate::error::Result;
use crate::optim::{Limits, Stop};
use crate::runtime::Context;
use crate::sequence::hmm::{
    self, Categorical, Emissions, Family, Gaussian, Hmm, Observations, Parameters, Part, Shape,
};
use crate::sequence::lattice::Lattice;
use crate::storage::{Stored, from_bytes};

type Numbers<'py> = PyReadonlyArray1<'py, f64>;

/// `ironfit._sequence.observations.Observations`: a table, and the lengths of its sequences.
#[derive(FromPyObject)]
pub struct ObservationsArgument<'py>(TableArgument<'py>, PyReadonlyArray1<'py, usize>);

impl ObservationsArgument<'_> {
    fn run<T: Send>(
        &self,
        py: Python,
        (n_jobs, progress): (Option<i64>, Option<&Py<PyAny>>),
        states: &[i32],
        work: impl FnOnce(&Context, &Observations) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (table, lengths) = (self.0.view()?, self.1.as_slice()?);
        let result = run(py, n_jobs, progress, |context| {
            let mut data = Observations::new(context, &table, lengths.iter().copied().collect())?;
            data.states = states;
            work(context, &data)
        });
        result.map_err(|error| self.0.explain(error))
    }
}

/// `ironfit._sequence.markov.Part`: starting values, whether they stay, and a prior's counts.
#[derive(FromPyObject)]
pub struct PartArgument<'py>(Option<Numbers<'py>>, bool, Numbers<'py>);

impl PartArgument<'_> {
    fn part(&self) -> PyResult<Part> {
        let given = self.0.as_ref().map(|it| it.to_vec()).transpose()?;
        Ok(Part { given, is_fixed: self.1, added: self.2.to_vec()? })
    }
}

/// `ironfit._sequence.markov.Training`.
#[derive(FromPyObject)]
pub struct Training<'py> {
    n_states: usize,
    /// The start and the transitions, then the symbols' probabilities or the means and covariances.
    parts: Vec<PartArgument<'py>>,
    /// The number of symbols, or the covariances' type and floor.
    emissions: EmissionsArgument,
    n_init: usize,
    seed: u64,
    tol: f64,
    n_iter: usize,
    n_jobs: Option<i64>,
}

#[derive(FromPyObject)]
enum EmissionsArgument {
    Gaussian(String, f64),
    Categorical(usize),
}

fn shape(name: &str) -> PyResult<Shape> {
    Ok(match name {
        "spherical" => Shape::Spherical,
        "diag" => Shape::Diagonal,
        "full" => Shape::Full,
        "tied" => Shape::Tied,
        other => return Err(PyValueError::new_err(format!("unknown covariances {other:?}"))),
    })
}

#[pyfunction]
pub fn count_symbols(
    py: Python,
    data: ObservationsArgument,
    n_states: usize,
    wanted: Option<usize>,
) -> PyResult<usize> {
    data.run(py, (None, None), &[], |_, data| Categorical::size(data, n_states, wanted))
}

/// Also returns the log likelihood before each round, and whether they converged.
#[pyfunction]
pub fn fit_hmm<'py>(
    py: Python<'py>,
    data: ObservationsArgument,
    states: PyReadonlyArray1<i32>,
    training: Training,
    progress: Option<Py<PyAny>>,
) -> PyResult<(HmmModel, Floats<'py>, bool)> {
    let Training { n_states, parts, emissions, n_init, seed, tol, n_iter, n_jobs } = training;
    let part = |at: usize| parts.get(at).map_or(Ok(Part::default()), PartArgument::part);
    let family = match emissions {
        EmissionsArgument::Categorical(n_symbols) => {
            Family::Categorical { n_symbols, probabilities: part(2)? }
        }
        EmissionsArgument::Gaussian(name, floor) => {
            Family::Gaussian { shape: shape(&name)?, floor, means: part(2)?, covariances: part(3)? }
        }
    };
    let limits = Limits { tolerance: tol, max_iterations: n_iter, reports: progress.is_some() };
    let (start, transitions) = (part(0)?, part(1)?);
    let params =
        hmm::Params { n_states, start, transitions, family, n_starts: n_init, seed, limits };
    let fit = data.run(py, (n_jobs, progress.as_ref()), states.as_slice()?, |context, data| {
        hmm::fit(context, data, &params)
    })?;
    Ok((HmmModel(fit.model), fit.history.into_pyarray(py), fit.stop == Stop::Converged))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct HmmModel(Hmm);

impl HmmModel {
    fn prepare(py: Python, parameters: Parameters) -> PyResult<Self> {
        Ok(Self(run(py, None, None, |context| Hmm::new(context, parameters))?))
    }

    /// Flat, in the order of `from_parameters`.
    fn parameters(&self) -> Vec<&[f64]> {
        let Parameters { start, transitions, emissions } = &self.0.parameters;
        match emissions {
            Emissions::Categorical(it) => vec![start, transitions, &it.probabilities],
            Emissions::Gaussian(it) => vec![start, transitions, &it.means, &it.covariances],
        }
    }

    fn infer<T: Send>(
        &self,
        py: Python,
        data: &ObservationsArgument,
        n_jobs: Option<i64>,
        work: impl FnOnce(&Context, Lattice) -> Result<T> + Send,
    ) -> PyResult<T> {
        data.run(py, (n_jobs, None), &[], |context, data| {
            self.0.with_lattice(data, |lattice| work(context, lattice))
        })
    }
}

#[pymethods]
impl HmmModel {
    /// `emissions` are the symbols' probabilities, or with `covariances` the means.
    #[staticmethod]
    fn from_parameters(
        py: Python,
        start: Numbers,
        transitions: Numbers,
        emissions: Numbers,
        covariances: Option<(Numbers, String)>,
    ) -> PyResult<Self> {
        let (start, transitions, values) =
            (start.to_vec()?, transitions.to_vec()?, emissions.to_vec()?);
        let size = values.len() / start.len().max(1);
        let emissions = match covariances {
            None => Emissions::Categorical(Categorical { n_symbols: size, probabilities: values }),
            Some((covariances, name)) => Emissions::Gaussian(Gaussian {
                n_columns: size,
                means: values,
                is_full: shape(&name)?.is_full(),
                covariances: covariances.to_vec()?,
            }),
        };
        let parameters = Parameters { start, transitions, emissions };
        parameters.validate()?;
        Self::prepare(py, parameters)
    }

    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> PyResult<Self> {
        Self::prepare(py, from_bytes(data)?)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0.parameters)
    }

    #[getter]
    fn columns(&self) -> Columns {
        (self.0.n_columns(), Vec::new())
    }

    #[getter]
    fn n_responses(&self) -> usize {
        1
    }

    #[getter]
    fn n_states(&self) -> usize {
        self.0.parameters.start.len()
    }

    #[getter]
    fn n_parameters(&self) -> usize {
        self.parameters().len()
    }

    fn parameter<'py>(&self, py: Python<'py>, position: usize) -> PyResult<Floats<'py>> {
        let found = self.parameters().get(position).map(|it| it.to_pyarray(py));
        found.ok_or_else(|| PyValueError::new_err("no such parameter"))
    }

    fn score(&self, py: Python, data: ObservationsArgument, n_jobs: Option<i64>) -> PyResult<f64> {
        self.infer(py, &data, n_jobs, |context, lattice| lattice.log_partition(context))
    }

    fn marginals<'py>(
        &self,
        py: Python<'py>,
        data: ObservationsArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<(f64, Floats<'py>)> {
        let (score, marginals) =
            self.infer(py, &data, n_jobs, |context, it| it.marginals(context))?;
        Ok((score, marginals.into_pyarray(py)))
    }

    fn decode<'py>(
        &self,
        py: Python<'py>,
        data: ObservationsArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<(f64, Codes<'py>)> {
        let (score, states) = self.infer(py, &data, n_jobs, |context, it| it.decode(context))?;
        Ok((score, states.into_pyarray(py)))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        n_steps: usize,
        first: Option<usize>,
        seed: u64,
    ) -> PyResult<(Floats<'py>, Codes<'py>)> {
        let drawn = run(py, None, None, |context| self.0.sample(context, n_steps, first, seed))?;
        Ok((drawn.0.into_pyarray(py), drawn.1.into_pyarray(py)))
    }
}
