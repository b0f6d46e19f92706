//! Fitted models as bytes: MessagePack with named fields.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub trait Stored: Serialize + DeserializeOwned {
    /// Checks every index and length, so that no bytes can make a later call panic.
    fn validate(&self) -> Result<()>;
}

pub fn to_bytes(model: &impl Stored) -> Vec<u8> {
    rmp_serde::to_vec_named(model).expect("plain data always serialises")
}

pub fn from_bytes<T: Stored>(bytes: &[u8]) -> Result<T> {
    let model: T =
        rmp_serde::from_slice(bytes).map_err(|error| Error::Damaged(error.to_string()))?;
    model.validate()?;
    Ok(model)
}
