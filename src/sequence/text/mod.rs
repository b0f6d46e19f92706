//! Sentences, and the tables that give their words and features a value for each tag.

mod lexicon;
mod sentences;
mod strings;
pub mod template;

pub use lexicon::Lexicon;
pub use sentences::{Form, LARGEST_VALUE, Sentences};
pub use strings::{Names, Strings};
