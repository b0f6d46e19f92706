//! Bayesian networks, and the classifier made of one.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::call::{Classes, Ending, Floats, Matrix, Run, classify, ending, predict, run};
use super::saving::{Bytes, Columns, columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::network::classifier::{Classifier, Params};
use crate::network::estimate::estimate;
use crate::network::graph::{Parents, order};
use crate::network::records::Records;
use crate::network::score::Score;
use crate::network::search::{Rules, hill_climb};
use crate::network::spanning::chow_liu;
use crate::network::{MAX_STATES, Network, State, Variable};
use crate::storage::from_bytes;

fn parents_of(network: &Network) -> Parents {
    network.variables().iter().map(|it| it.parents.clone()).collect()
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct NetworkModel(Network);

#[pymethods]
impl NetworkModel {
    #[new]
    fn new(variables: Vec<(usize, Vec<usize>, PyReadonlyArray1<f64>)>) -> PyResult<Self> {
        let variables = variables.into_iter().map(|(n_states, parents, table)| Variable {
            n_states,
            parents,
            probabilities: table.as_array().to_vec(),
        });
        Ok(Self(Network::new(variables.collect())?))
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        Ok(Self(from_bytes(data)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    #[getter]
    fn columns(&self) -> Columns {
        columns(self.0.sizes().into_iter())
    }

    #[getter]
    fn n_responses(&self) -> usize {
        1
    }

    #[getter]
    fn parents(&self) -> Parents {
        parents_of(&self.0)
    }

    fn tables<'py>(&self, py: Python<'py>) -> Vec<Floats<'py>> {
        self.0.variables().iter().map(|it| PyArray1::from_slice(py, &it.probabilities)).collect()
    }

    fn query<'py>(
        &self,
        py: Python<'py>,
        asked: Vec<usize>,
        evidence: Vec<(usize, State)>,
        n_jobs: Option<i64>,
    ) -> PyResult<Floats<'py>> {
        Ok(run(py, n_jobs, None, |context| self.0.query(context, &asked, &evidence))?
            .into_pyarray(py))
    }

    fn log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<Floats<'py>> {
        predict(py, &table, n_jobs, |context, table| self.0.log_likelihoods(context, table))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        n_rows: usize,
        seed: u64,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, State> {
        Ok(run(py, n_jobs, None, |context| self.0.sample(context, n_rows, seed))?.into_pyarray(py))
    }
}

/// `ironfit._network.structure.Structure`, which Python has validated.
#[derive(FromPyObject)]
struct Structure {
    method: String,
    required: Parents,
    forbidden: Parents,
    max_parents: usize,
    /// BDeu's, or `None` for BIC.
    sample_size: Option<f64>,
}

#[pyfunction]
fn fit_network(
    py: Python,
    samples: SamplesArgument,
    sizes: Vec<usize>,
    structure: Structure,
    alpha: f64,
    run: Run,
) -> PyResult<(NetworkModel, Ending)> {
    let Structure { method, required, forbidden, max_parents, sample_size } = structure;
    let score = sample_size.map_or(Score::Bic, Score::Bdeu);
    let (rules, limits) = (Rules { score, max_parents, required, forbidden }, run.limits());
    let (network, outcome) = run.on_rows(py, &samples, |context, samples| {
        let samples = samples.counted();
        let records = Records::new(context, &samples, &sizes)?;
        let parents = match method.as_str() {
            "hill-climbing" => hill_climb(context, &records, &rules)?,
            "chow-liu" => chow_liu(context, &records, None)?,
            _ => rules.required,
        };
        estimate(context, &records, &parents, alpha, &limits)
    })?;
    Ok((NetworkModel(network), ending(outcome)))
}

/// The variables of a cycle, or none.
#[pyfunction]
fn find_cycle(parents: Parents) -> Vec<usize> {
    order(&parents).err().unwrap_or_default()
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct NetworkClassifierModel(Classifier);

#[pymethods]
impl NetworkClassifierModel {
    #[new]
    fn new(
        py: Python,
        samples: SamplesArgument,
        levels: Vec<u32>,
        params: (usize, usize, f64),
        run: Run,
    ) -> PyResult<Self> {
        let params = Params { n_classes: params.0, max_bins: params.1, alpha: params.2 };
        run.on_rows(py, &samples, |context, samples| {
            Classifier::train(context, &samples.counted(), &levels, &params).map(Self)
        })
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        Ok(Self(from_bytes(data)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    #[getter]
    fn columns(&self) -> Columns {
        columns(self.0.levels().into_iter().map(|it| it as usize))
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.n_classes()
    }

    /// Of the columns and then of the class.
    #[getter]
    fn parents(&self) -> Parents {
        parents_of(self.0.network())
    }

    fn responses<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.probabilities(context, table))
    }

    fn classes<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Classes<'py> {
        classify(py, &table, n_jobs, |context, table| self.0.classes(context, table))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_NETWORK_STATES", MAX_STATES)?;
    module.add_class::<NetworkModel>()?;
    module.add_class::<NetworkClassifierModel>()?;
    module.add_function(wrap_pyfunction!(fit_network, module)?)?;
    module.add_function(wrap_pyfunction!(find_cycle, module)?)
}
