//! Models as Python bytes, and the checksum of a model file.

use std::io::{self, Write};
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::runtime::ask_for_huge_pages;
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

struct Unwritten<'a>(&'a mut [MaybeUninit<u8>]);

impl Write for Unwritten<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let space = self.0.split_off_mut(..bytes.len()).ok_or(io::ErrorKind::WriteZero)?;
        Ok(space.write_copy_of_slice(bytes).len())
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
    // `PyBytes::new_with` would first zero them, a small page at a time.
    // SAFETY: a null pointer asks for new bytes, which are ours alone until they are returned.
    let (bytes, space) = unsafe {
        let made = ffi::PyBytes_FromStringAndSize(std::ptr::null(), draft.length.try_into()?);
        let bytes = Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked::<PyBytes>();
        (bytes, std::slice::from_raw_parts_mut(ffi::PyBytes_AsString(made).cast(), draft.length))
    };
    let mut out = Unwritten(space);
    ask_for_huge_pages(out.0.as_ptr().cast(), draft.length);
    py.detach(|| storage::write(model, &mut out));
    assert!(out.0.is_empty(), "a model is as long as its draft");
    Ok(bytes)
}

/// The CRC-32 of some runs of bytes, one after another.
#[pyfunction]
pub fn crc32(parts: Vec<Bound<PyBytes>>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|it| hasher.update(it.as_bytes()));
    hasher.finalize()
}
