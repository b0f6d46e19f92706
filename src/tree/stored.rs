//! A tree as it is saved: one array for each field, so that field names are written once.

use serde::{Deserialize, Serialize};

use super::fitted::{Node, Split, Test, Tree};

const MISSING_RIGHT: u8 = 0;
const MISSING_LEFT: u8 = 1;
const CATEGORIES: u8 = 2;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredTree {
    features: Vec<u32>,
    kinds: Vec<u8>,
    /// One for each numeric split.
    thresholds: Vec<f64>,
    /// One for each categorical split.
    categories: Vec<Box<[u32]>>,
    /// Two for each split: a split's index, or the bitwise complement of a leaf's.
    children: Vec<i32>,
    gains: Vec<f64>,
    values: Vec<f64>,
    votes: Vec<u32>,
    covers: Vec<f64>,
}

impl From<Tree> for StoredTree {
    fn from(tree: Tree) -> Self {
        let mut stored =
            Self { values: tree.values, votes: tree.votes, covers: tree.covers, ..Self::default() };
        for split in tree.splits {
            stored.features.push(split.feature);
            stored.gains.push(split.gain);
            stored.children.extend(split.children.map(|child| match child {
                Node::Split(index) => index as i32,
                Node::Leaf(index) => !(index as i32),
            }));
            stored.kinds.push(match split.test {
                Test::AtMost { threshold, missing_left } => {
                    stored.thresholds.push(threshold);
                    if missing_left { MISSING_LEFT } else { MISSING_RIGHT }
                }
                Test::Among(levels) => {
                    stored.categories.push(levels);
                    CATEGORIES
                }
            });
        }
        stored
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
        let splits = (0..count).map(|index| {
            let test = match stored.kinds[index] {
                CATEGORIES => Test::Among(categories.next().ok_or(UNEVEN)?),
                kind @ (MISSING_LEFT | MISSING_RIGHT) => Test::AtMost {
                    threshold: thresholds.next().ok_or(UNEVEN)?,
                    missing_left: kind == MISSING_LEFT,
                },
                _ => return Err("a split is of an unknown kind"),
            };
            let children = [0, 1].map(|side| node(stored.children[2 * index + side]));
            Ok(Split { feature: stored.features[index], test, children, gain: stored.gains[index] })
        });
        let splits = splits.collect::<Result<_, _>>()?;
        Ok(Self { splits, values: stored.values, votes: stored.votes, covers: stored.covers })
    }
}
