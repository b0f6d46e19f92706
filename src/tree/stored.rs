//! A tree as it is saved: one array for each field, so that field names are written once.

use serde::{Deserialize, Serialize, Serializer};

use super::fitted::{Node, Split, Test, Tree};

const MISSING_RIGHT: u8 = 0;
const MISSING_LEFT: u8 = 1;
const CATEGORIES: u8 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredTree {
    #[serde(with = "crate::storage::packed")]
    features: Vec<u32>,
    #[serde(with = "crate::storage::packed")]
    kinds: Vec<u8>,
    /// One for each numeric split.
    #[serde(with = "crate::storage::packed")]
    thresholds: Vec<f64>,
    /// One for each categorical split.
    categories: Vec<Box<[u32]>>,
    /// Two for each split: a split's index, or the bitwise complement of a leaf's.
    #[serde(with = "crate::storage::packed")]
    children: Vec<i32>,
    #[serde(with = "crate::storage::packed")]
    gains: Vec<f64>,
    #[serde(with = "crate::storage::packed")]
    values: Vec<f64>,
    #[serde(with = "crate::storage::packed")]
    votes: Vec<u32>,
    #[serde(with = "crate::storage::packed")]
    covers: Vec<f64>,
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let splits = || self.splits.iter();
        let id = |child| match child {
            Node::Split(index) => index as i32,
            Node::Leaf(index) => !(index as i32),
        };
        let (mut thresholds, mut categories) = (Vec::with_capacity(self.splits.len()), Vec::new());
        let kinds = splits().map(|split| match &split.test {
            &Test::AtMost { threshold, missing_left } => {
                thresholds.push(threshold);
                if missing_left { MISSING_LEFT } else { MISSING_RIGHT }
            }
            Test::Among(levels) => {
                categories.push(levels.clone());
                CATEGORIES
            }
        });
        StoredTree {
            features: splits().map(|it| it.feature).collect(),
            kinds: kinds.collect(),
            thresholds,
            categories,
            children: splits().map(|it| it.children.map(id)).collect::<Vec<_>>().into_flattened(),
            gains: splits().map(|it| it.gain).collect(),
            values: self.values.clone(),
            votes: self.votes.clone(),
            covers: self.covers.clone(),
        }
        .serialize(out)
    }
}

impl TryFrom<StoredTree> for Tree {
    type Error = &'static str;

    fn try_from(stored: StoredTree) -> Result<Self, Self::Error> {
        const UNEVEN: &str = "a tree's arrays differ in length";
        let count = stored.features.len();
        let tests = stored.thresholds.len() + stored.categories.len();
        if [stored.kinds.len(), stored.gains.len(), tests] != [count; 3]
            || stored.children.len() != 2 * count
        {
            return Err(UNEVEN);
        }
        let mut thresholds = stored.thresholds.into_iter();
        let mut categories = stored.categories.into_iter();
        let node = |id: i32| if id < 0 { Node::Leaf(!id as u32) } else { Node::Split(id as u32) };
        let mut splits = Vec::with_capacity(count);
        for index in 0..count {
            let test = match stored.kinds[index] {
                CATEGORIES => Test::Among(categories.next().ok_or(UNEVEN)?),
                kind @ (MISSING_LEFT | MISSING_RIGHT) => Test::AtMost {
                    threshold: thresholds.next().ok_or(UNEVEN)?,
                    missing_left: kind == MISSING_LEFT,
                },
                _ => return Err("a split is of an unknown kind"),
            };
            let children = [0, 1].map(|side| node(stored.children[2 * index + side]));
            splits.push(Split {
                feature: stored.features[index],
                test,
                children,
                gain: stored.gains[index],
            });
        }
        Ok(Self { splits, values: stored.values, votes: stored.votes, covers: stored.covers })
    }
}
