//! Rows that Python hands over a batch at a time, and sums that it relays between processes.

use numpy::{PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::run;
use super::table::SamplesArgument;
use crate::data::peers::Relay;
use crate::data::stream::{self, Stream, Visitor};
use crate::error::{Error, Result, ensure};

/// A function that starts a pass: an iterator of samples, each with whether it is held out.
#[derive(FromPyObject)]
pub struct PythonStream(Py<PyAny>);

impl Stream for PythonStream {
    fn visit(&self, visitor: &mut Visitor) -> Result<()> {
        Python::attach(|py| {
            for item in self.0.bind(py).call0()?.try_iter()? {
                let (batch, is_held): (SamplesArgument, bool) = item?.extract()?;
                let table = batch.0.view()?;
                let samples = batch.view_as_given(&table)?;
                py.detach(|| visitor(&samples, is_held)).map_err(|it| batch.0.explain(it))?;
            }
            Ok(())
        })
    }
}

impl PythonStream {
    pub fn borrowed(stream: &Option<Self>) -> Option<&dyn Stream> {
        stream.as_ref().map(|it| it as &dyn Stream)
    }
}

/// A function from an array of integers to its sum over all peers.
#[derive(FromPyObject)]
pub struct PythonRelay(Py<PyAny>);

impl Relay for PythonRelay {
    fn add(&self, values: &mut [u64]) -> Result<()> {
        Python::attach(|py| {
            let returned = self.0.bind(py).call1((values.to_pyarray(py),))?;
            let sums: PyReadonlyArray1<u64> = returned.extract()?;
            let sums = sums.as_slice().map_err(PyErr::from)?;
            ensure!(sums.len() == values.len(), Invalid, "The workers are out of step.");
            values.copy_from_slice(sums);
            Ok(())
        })
    }
}

/// A summary on its way to another process. It is never saved, so it has no version.
pub fn pack(summary: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(summary).expect("plain data always serialises")
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    Ok(rmp_serde::from_slice(bytes).map_err(|error| Error::Invalid(error.to_string()))?)
}

#[pyclass(module = "ironfit._core")]
#[derive(Default)]
pub struct Sketches(pub stream::Sketches);

#[pymethods]
impl Sketches {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(
        &mut self,
        py: Python,
        batch: SamplesArgument,
        levels: Vec<u32>,
        n_jobs: Option<i64>,
    ) -> PyResult<()> {
        let table = batch.0.view()?;
        let samples = batch.view_as_given(&table)?;
        let added = run(py, n_jobs, None, |context| self.0.add(context, &samples, &levels));
        added.map_err(|error| batch.0.explain(error))
    }

    fn absorb(&mut self, py: Python, other: PyRef<Self>, levels: Vec<u32>) -> PyResult<()> {
        let other = other.0.clone();
        Ok(run(py, None, None, |context| self.0.absorb(context, other, &levels))?)
    }

    fn renumber(&mut self, column: usize, places: Vec<u32>) {
        self.0.renumber(column, &places);
    }

    fn __getstate__(&self) -> Vec<u8> {
        pack(&self.0)
    }

    fn __setstate__(&mut self, state: &[u8]) -> PyResult<()> {
        unpack(state).map(|it| self.0 = it)
    }
}
