//! Copies Python's nested lists of tokens and tags, and builds such lists from results.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyIterator, PyList, PyMapping, PySet, PyString,
    PyTuple,
};

use super::Codes;
use crate::sequence::text::{self, Form, LARGEST_VALUE};

/// Dicts nested deeper than this probably contain themselves.
const DEEPEST: usize = 32;
/// Tokens between two looks for Ctrl-C.
const PATIENCE: usize = 1024;

fn type_name(object: &Bound<PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string())
}

/// The items of an ordered collection. Text, dicts, sets and frames are iterable only by mistake.
fn items<'py>(
    object: &Bound<'py, PyAny>,
    describe: impl FnOnce() -> (String, &'static str),
) -> PyResult<Bound<'py, PyIterator>> {
    let is_mistake = !object.is_exact_instance_of::<PyList>()
        && (object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.is_instance_of::<PyDict>()
            || is_set(object)
            || object.hasattr(intern!(object.py(), "columns"))?);
    object.try_iter().ok().filter(|_| !is_mistake).ok_or_else(|| {
        let ((what, content), found) = (describe(), type_name(object));
        PyTypeError::new_err(format!("{what} must be a list of {content}, but it is a {found}."))
    })
}

fn is_set(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PySet>() || object.is_instance_of::<PyFrozenSet>()
}

/// Says where a wrong type or value is. Other exceptions pass.
fn located(py: Python, error: PyErr, place: String) -> PyErr {
    let message = format!("{place}: {}", error.value(py));
    match () {
        () if error.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
        () if error.is_instance_of::<PyValueError>(py) => PyValueError::new_err(message),
        () => error,
    }
}

#[derive(Default)]
struct Reader {
    sentences: text::Sentences,
    /// The keys that lead to the present value, each followed by a colon.
    path: String,
}

impl Reader {
    fn token(&mut self, token: &Bound<PyAny>) -> PyResult<()> {
        let is_word = |it: &Bound<PyAny>| it.is_instance_of::<PyString>();
        let (form, word) = if let Ok(features) = token.cast_exact::<PyDict>() {
            self.dict(features, 0)?;
            (Form::Features, None)
        } else if is_word(token) {
            (Form::Word, Some(token.clone()))
        } else if let Ok(pair) = token.cast::<PyTuple>()
            && let Ok((word, features)) = pair.extract::<(Bound<PyAny>, Bound<PyAny>)>()
            && (is_word(&word) && !is_word(&features))
        {
            self.features(&features, 0)?;
            (Form::Both, Some(word))
        } else {
            self.features(token, 0)?;
            (Form::Features, None)
        };
        let first = *self.sentences.form.get_or_insert(form);
        if first != form {
            let (found, first) = (form.description(), first.description());
            return Err(PyTypeError::new_err(format!(
                "it is {found}, but the first token is {first}."
            )));
        }
        if let Some(word) = word {
            self.sentences.words.push(word.cast::<PyString>()?.to_str()?);
        }
        self.sentences.end_token();
        Ok(())
    }

    /// A mapping of features, or a collection of the names of features.
    fn features(&mut self, features: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        let is_list = features.is_instance_of::<PyList>() || features.is_instance_of::<PyTuple>();
        if is_list || is_set(features) {
            let names =
                PyList::new(features.py(), features.try_iter()?.collect::<PyResult<Vec<_>>>()?)?;
            if !is_list {
                // A set's order differs between processes, and with it the rounding of sums.
                names.sort()?;
            }
            for name in names {
                self.sentences.add_feature(&self.path, text_of(&name)?, 1.0);
            }
            return Ok(());
        }
        let Ok(mapping) = features.cast::<PyMapping>() else {
            let wanted = match depth {
                0 => {
                    "a token must be a word, a dict or list of features, or a (word, features) pair"
                        .into()
                }
                _ => format!("feature {:?} must be text, a number, a list or a dict", self.key()),
            };
            return Err(PyTypeError::new_err(format!(
                "{wanted}, but it is a {}.",
                type_name(features)
            )));
        };
        if depth > DEEPEST {
            return Err(PyValueError::new_err(format!("features are nested over {DEEPEST} deep.")));
        }
        self.dict(&PyDict::from_sequence(mapping.items()?.as_any())?, depth)
    }

    fn key(&self) -> &str {
        self.path.strip_suffix(':').unwrap_or_default()
    }

    fn dict(&mut self, features: &Bound<PyDict>, depth: usize) -> PyResult<()> {
        let outer = self.path.len();
        for (key, value) in features {
            self.path.extend([text_of(&key)?, ":"]);
            if let Ok(text) = value.cast_exact::<PyString>() {
                self.sentences.add_feature(&self.path, text.to_str()?, 1.0);
            } else if let Ok(flag) = value.cast_exact::<PyBool>() {
                self.number(f64::from(flag.is_true()))?;
            } else if let Ok(number) = value.cast_exact::<PyFloat>() {
                self.number(number.value())?;
            } else if value.is_instance_of::<PyString>() {
                self.sentences.add_feature(&self.path, text_of(&value)?, 1.0);
            } else if let Ok(number) = value.extract() {
                self.number(number)?;
            } else {
                self.features(&value, depth + 1)?;
            }
            self.path.truncate(outer);
        }
        Ok(())
    }

    fn number(&mut self, value: f64) -> PyResult<()> {
        if value.abs() <= LARGEST_VALUE {
            self.sentences.add_feature(&self.path[..self.path.len() - 1], "", value);
            return Ok(());
        }
        Err(PyValueError::new_err(format!(
            "feature {:?} is {value:e}. Leave it out, or give a number within ±{LARGEST_VALUE:e}.",
            self.key()
        )))
    }
}

fn text_of<'a>(name: &'a Bound<PyAny>) -> PyResult<&'a str> {
    match name.cast_exact::<PyString>().or_else(|_| name.cast()) {
        Ok(name) => name.to_str(),
        Err(_) => Err(PyTypeError::new_err(format!(
            "the name of a feature must be text, but one is a {}.",
            type_name(name)
        ))),
    }
}

#[pyclass(module = "ironfit._core")]
pub struct Sentences(pub text::Sentences);

impl Sentences {
    /// A list for each sentence, of an item for each token.
    fn nest<'py, T: IntoPyObject<'py>>(
        &self,
        py: Python<'py>,
        n_items: usize,
        mut item: impl FnMut(usize) -> PyResult<T>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        if n_items != self.0.sequences.n_steps() {
            return Err(PyValueError::new_err("the results do not match the tokens"));
        }
        let mut checked = |token: usize| {
            if token.is_multiple_of(PATIENCE) {
                py.check_signals()?;
            }
            item(token)
        };
        let lists =
            self.0.sequences.iter().map(|tokens| {
                PyList::new(py, tokens.map(&mut checked).collect::<PyResult<Vec<_>>>()?)
            });
        lists.collect()
    }
}

#[pymethods]
impl Sentences {
    #[new]
    fn new(sentences: &Bound<PyAny>) -> PyResult<Self> {
        let (py, mut reader) = (sentences.py(), Reader::default());
        for (number, sentence) in items(sentences, || ("X".into(), "sentences"))?.enumerate() {
            let tokens = items(&sentence?, || (format!("Sentence {number} of X"), "tokens"))?;
            for (at, token) in tokens.enumerate() {
                if at % PATIENCE == 0 {
                    py.check_signals()?;
                }
                let place = || format!("Token {at} of sentence {number} of X");
                reader.token(&token?).map_err(|error| located(py, error, place()))?;
            }
            reader.sentences.end_sentence();
        }
        Ok(Self(reader.sentences))
    }

    #[getter]
    fn lengths(&self) -> Vec<usize> {
        self.0.sequences.iter().map(|tokens| tokens.len()).collect()
    }

    /// Each token's features, as a dict.
    fn features<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyList>>> {
        self.nest(py, self.0.sequences.n_steps(), |token| {
            let mut features = std::collections::BTreeMap::<String, f64>::new();
            self.0.visit_features(token..token + 1, |_, name, value| {
                *features.entry(name.into()).or_default() += value;
            });
            Ok(features)
        })
    }

    /// The tags that `codes` stand for.
    fn tagged<'py>(
        &self,
        py: Python<'py>,
        codes: PyReadonlyArray1<u32>,
        tags: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let codes = codes.as_slice()?;
        self.nest(py, codes.len(), |token| {
            tags.get(codes[token] as usize).ok_or_else(|| PyValueError::new_err("no such tag"))
        })
    }

    /// A dict from the tags to each row of `values`.
    fn keyed<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray2<f64>,
        tags: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let (values, blank) = (values.as_array(), PyDict::new(py));
        tags.iter().try_for_each(|tag| blank.set_item(tag, py.None()))?;
        self.nest(py, values.nrows(), |token| {
            // A copy is made at its full size, and never grows.
            let dict = blank.copy()?;
            tags.iter().zip(values.row(token)).try_for_each(|(tag, it)| dict.set_item(tag, it))?;
            Ok(dict)
        })
    }
}

/// The distinct tags in order of appearance, each token's number among them, and the lengths.
#[pyfunction]
pub fn read_tags<'py>(
    sentences: &Bound<'py, PyAny>,
    argument: &str,
) -> PyResult<(Bound<'py, PyList>, Codes<'py>, Vec<usize>)> {
    let py = sentences.py();
    let (numbers, mut codes, mut lengths) = (PyDict::new(py), Vec::new(), Vec::new());
    let number_of = |tag: Bound<'py, PyAny>| match numbers.get_item(&tag)? {
        Some(number) => number.extract(),
        None => numbers.set_item(tag, numbers.len()).map(|()| numbers.len() as u32 - 1),
    };
    for (number, tags) in items(sentences, || (argument.into(), "lists of tags"))?.enumerate() {
        let (start, place) = (codes.len(), || format!("Sentence {number} of {argument}"));
        for tag in items(&tags?, || (place(), "tags"))? {
            if codes.len() % PATIENCE == 0 {
                py.check_signals()?;
            }
            codes.push(number_of(tag?).map_err(|error| located(py, error, place()))?);
        }
        lengths.push(codes.len() - start);
    }
    Ok((numbers.keys(), codes.into_pyarray(py), lengths))
}
