//! The one error type of the core.

/// Why a call ended without a result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Data or parameters that the call cannot use. The text names the cause and the remedy.
    #[error("{0}")]
    Invalid(String),
    /// A data value of plus or minus infinity. The caller knows the column's name.
    #[error("column {column} contains infinity")]
    Infinite { column: usize },
    /// A column that a model of plain numbers cannot use. The text follows the column's name.
    #[error("column {column} {reason}")]
    Column { column: usize, reason: &'static str },
    /// Stored bytes that are not a usable model.
    #[error("the saved model is damaged: {0}")]
    Damaged(String),
    #[error("the call was cancelled")]
    Cancelled,
    /// The failure of a user's callback, passed through unchanged.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns `Error::$kind` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
