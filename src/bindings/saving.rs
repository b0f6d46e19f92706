//! Models as Python bytes, and the checksum of a model file.

use std::io::{self, Write};

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::storage::{self, Stored};

pub type Bytes<'py> = PyResult<Bound<'py, PyBytes>>;

/// How many columns a model has, and the position and number of levels of each categorical one.
pub type Columns = (usize, Vec<(usize, usize)>);

pub fn columns(levels: impl ExactSizeIterator<Item = usize>) -> Columns {
    (levels.len(), levels.enumerate().filter(|it| it.1 > 0).collect())
}

/// A draft only measures a run of this many bytes, which is then written once, in its final place.
const LONG_RUN: usize = 1 << 16;

#[derive(Default)]
struct Draft {
    short_runs: Vec<u8>,
    length: usize,
}

impl Write for Draft {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length += bytes.len();
        if bytes.len() < LONG_RUN {
            self.short_runs.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn to_bytes<'py>(py: Python<'py>, model: &(impl Stored + Sync)) -> Bytes<'py> {
    let mut draft = Draft::default();
    py.detach(|| storage::write(model, &mut draft));
    if draft.short_runs.len() == draft.length {
        return Ok(PyBytes::new(py, &draft.short_runs));
    }
    PyBytes::new_with(py, draft.length, |out| {
        py.detach(|| storage::write(model, out));
        Ok(())
    })
}

/// The CRC-32 of some runs of bytes, one after another.
#[pyfunction]
pub fn crc32(parts: Vec<Bound<PyBytes>>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|it| hasher.update(it.as_bytes()));
    hasher.finalize()
}
