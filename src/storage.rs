//! Fitted models as bytes: MessagePack with named fields.

use std::io::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub trait Stored: Serialize + DeserializeOwned {
    /// Checks every index and length, so that no bytes can make a later call panic.
    fn validate(&self) -> Result<()>;
}

/// `out` must take every byte.
pub fn write(model: &impl Stored, mut out: impl Write) {
    rmp_serde::encode::write_named(&mut out, model).expect("plain data always serialises");
}

#[cfg(test)]
pub fn to_bytes(model: &impl Stored) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(model, &mut bytes);
    bytes
}

pub fn from_bytes<T: Stored>(bytes: &[u8]) -> Result<T> {
    let model: T =
        rmp_serde::from_slice(bytes).map_err(|error| Error::Damaged(error.to_string()))?;
    model.validate()?;
    Ok(model)
}

/// For `#[serde(with)]`: numbers as one run of little-endian bytes, which is many times quicker
/// than one at a time. It also reads the plain arrays of format 1.
pub mod packed {
    use std::marker::PhantomData;

    use bytemuck::Pod;
    use serde::de::value::SeqAccessDeserializer;
    use serde::de::{Error, SeqAccess, Visitor};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::runtime::with_huge_pages;

    fn swapped<T: Pod>(mut values: Vec<T>) -> Vec<T> {
        values.iter_mut().for_each(|it| bytemuck::bytes_of_mut(it).reverse());
        values
    }

    pub fn serialize<T: Pod, S: Serializer>(values: &[T], out: S) -> Result<S::Ok, S::Error> {
        if cfg!(target_endian = "big") {
            return out.serialize_bytes(bytemuck::cast_slice(&swapped(values.to_vec())));
        }
        out.serialize_bytes(bytemuck::cast_slice(values))
    }

    struct Reader<T>(PhantomData<T>);

    impl<'de, T: Pod + Deserialize<'de>> Visitor<'de> for Reader<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("an array of numbers")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
            if !bytes.len().is_multiple_of(size_of::<T>()) {
                return Err(E::invalid_length(bytes.len(), &self));
            }
            let mut values = with_huge_pages(Vec::with_capacity(bytes.len() / size_of::<T>()));
            values
                .extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
            Ok(if cfg!(target_endian = "big") { swapped(values) } else { values })
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }
    }

    pub fn deserialize<'de, T: Pod + Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<T>, D::Error> {
        from.deserialize_any(Reader(PhantomData))
    }

    /// The same where an attribute cannot reach, as inside an `Option`.
    #[derive(Clone, Default, Serialize, Deserialize)]
    #[serde(transparent, bound(serialize = "", deserialize = "T: Deserialize<'de>"))]
    pub struct Packed<T: Pod>(#[serde(with = "self")] pub Vec<T>);
}

/// For `#[serde(with)]`: a record for each column, all as one packed run of numbers. It also reads
/// the arrays of named fields of formats 1 and 2.
pub mod records {
    use std::marker::PhantomData;

    use serde::de::value::{BytesDeserializer, SeqAccessDeserializer};
    use serde::de::{Error, SeqAccess, Visitor};
    use serde::{Deserialize, Deserializer, Serializer};

    pub trait Record: Sized {
        fn write(&self, out: &mut Vec<f64>);
        /// Takes one from the front of `numbers`, unless it is malformed.
        fn read(numbers: &mut &[f64]) -> Option<Self>;
    }

    /// The first `N` numbers, which it removes.
    pub fn take<const N: usize>(numbers: &mut &[f64]) -> Option<[f64; N]> {
        numbers.split_off(..N)?.try_into().ok()
    }

    pub fn whole(number: f64) -> Option<u32> {
        (f64::from(number as u32) == number).then_some(number as u32)
    }

    pub fn serialize<T: Record, S: Serializer>(records: &[T], out: S) -> Result<S::Ok, S::Error> {
        let mut numbers = Vec::with_capacity(4 * records.len());
        records.iter().for_each(|it| it.write(&mut numbers));
        super::packed::serialize(&numbers, out)
    }

    struct Reader<T>(PhantomData<T>);

    impl<'de, T: Record + Deserialize<'de>> Visitor<'de> for Reader<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a record for each column")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
            let numbers: Vec<f64> = super::packed::deserialize(BytesDeserializer::<E>::new(bytes))?;
            let (mut rest, mut records) = (&numbers[..], Vec::with_capacity(numbers.len() / 4));
            while !rest.is_empty() {
                records.push(T::read(&mut rest).ok_or_else(|| E::custom("a column is malformed"))?);
            }
            Ok(records)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }
    }

    pub fn deserialize<'de, T: Record + Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<T>, D::Error> {
        from.deserialize_any(Reader(PhantomData))
    }
}

#[cfg(test)]
mod tests {
    use super::packed::Packed;

    #[test]
    fn packed_numbers_are_read_in_either_form_and_only_whole() {
        let values = vec![1.5f64, -0.0, 1e300];
        for bytes in [rmp_serde::to_vec(&values), rmp_serde::to_vec(&Packed(values.clone()))] {
            assert_eq!(rmp_serde::from_slice::<Packed<f64>>(&bytes.unwrap()).unwrap().0, values);
        }
        let ragged = rmp_serde::to_vec(&Packed(vec![0u8; 9])).unwrap();
        assert!(rmp_serde::from_slice::<Packed<f64>>(&ragged).is_err());
    }
}
