//! The ways to search, and the choice among them by a trial on the rows themselves.

use serde::{Deserialize, Serialize};

#[cfg(target_arch = "x86_64")]
use super::bytes::{Bytes, pair_cost};
use super::metric::{Metric, Norm};
use super::products::{self, is_near_origin};
use super::query::{Query, Shortlist, Wanted};
use super::tree::Tree;
use crate::data::points::Points;
use crate::data::table::Rows;
use crate::data::tiles::product_cost;
use crate::error::{Error, Result};
use crate::runtime::Context;

/// How many training rows are tried as queries.
const TRIALS: usize = 12;
/// The size of the sample on which a tree must show promise.
const PILOT: usize = 2_048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    Auto,
    Tree,
    Brute,
}

enum Method {
    Tree(Tree),
    /// Every leaf of a tree.
    Leaves(Tree),
    #[cfg(target_arch = "x86_64")]
    Bytes(Bytes),
    /// Products of rows about a centre, and those rows; or neither, about the origin.
    Products(Vec<f64>, Option<Points>),
    /// Sparse rows, one pair at a time.
    Pairs,
}

pub struct Index {
    method: Method,
    /// A better one for a single query, if there is one.
    lone: Option<Method>,
    /// Nanoseconds for a query.
    pub cost: f64,
}

impl Method {
    /// Answers the queries, which are the rows of `block`. Returns the nanoseconds that it reckons.
    fn run(
        &self,
        context: &Context,
        points: &Points,
        (block, wanted): (&Points, Wanted),
        queries: &mut [Query],
    ) -> Result<f64> {
        let (pairs, size) = ((points.count() * queries.len()) as f64, points.row_size() as f64);
        let mut filtered = |filter: &dyn Fn(&mut [Shortlist]) -> Result<f64>| {
            let mut lists: Vec<Shortlist> =
                queries.iter_mut().map(|query| Shortlist::new(query, wanted)).collect();
            let cost = filter(&mut lists)?;
            lists.iter_mut().for_each(Shortlist::settle);
            Ok::<_, Error>(cost)
        };
        let cost = match self {
            Self::Tree(tree) => {
                let effort = tree.search(context, queries)?;
                effort.rows as f64 * (1.0 + 0.1 * size) + effort.boxes as f64 * (15.0 + size)
            }
            Self::Leaves(tree) => {
                tree.sweep(context, queries).map(|()| pairs * (0.3 + 0.05 * size))?
            }
            #[cfg(target_arch = "x86_64")]
            Self::Bytes(bytes) => filtered(&|lists| {
                Ok(pairs * pair_cost(points.n_columns())
                    + 20.0 * bytes.filter(context, block, lists)? as f64)
            })?,
            Self::Products(centre, centred) => filtered(&|lists| {
                match centred {
                    Some(centred) => {
                        products::filter(context, centred, &block.clone().shifted(centre), lists)
                    }
                    None => products::filter(context, points, block, lists),
                }?;
                Ok(pairs * product_cost(points))
            })?,
            Self::Pairs => {
                for start in (0..points.count() as u32).step_by(64) {
                    context.check()?;
                    let rows = start..(start + 64).min(points.count() as u32);
                    queries
                        .iter_mut()
                        .for_each(|query| rows.clone().for_each(|row| query.measure(row)));
                }
                0.0
            }
        };
        Ok(cost + queries.iter().map(|it| it.measured as f64).sum::<f64>() * (20.0 + size))
    }

    fn tried(self, context: &Context, data: (&Points, Metric), count: usize) -> Result<Index> {
        Ok(Index { cost: self.trial(context, data, count, TRIALS)?, method: self, lone: None })
    }

    /// Tries some of the rows as queries. The cost is counted, not timed, so it is repeatable.
    fn trial(
        &self,
        context: &Context,
        (points, metric): (&Points, Metric),
        count: usize,
        n_trials: usize,
    ) -> Result<f64> {
        let (rows, wanted) = (points.spaced(n_trials), Wanted::Count(count));
        let block = points.take(&Rows::Listed(&rows));
        let query = |(at, &row)| Query::new((points, metric), block.get(at), Some(row), wanted);
        let cost = self.run(
            context,
            points,
            (&block, wanted),
            &mut rows.iter().enumerate().map(query).collect::<Vec<_>>(),
        )?;
        Ok(cost / rows.len() as f64)
    }
}

impl Index {
    /// `count` is how many neighbours will usually be wanted.
    pub fn new(
        context: &Context,
        data: (&Points, Metric),
        search: Search,
        count: usize,
    ) -> Result<Self> {
        let (points, has_squares) = (data.0, data.1.norm() == Norm::Squares);
        let (n, width) = (points.count(), points.n_columns());
        let by_products = n as f64 * product_cost(points);
        if points.is_sparse() {
            let method =
                if has_squares { Method::Products(Vec::new(), None) } else { Method::Pairs };
            return Ok(Self {
                method,
                lone: None,
                cost: by_products * if has_squares { 1.0 } else { 20.0 },
            });
        }
        let promises = |sample: Points| {
            let (tree, sample) = (Tree::new(context, &sample)?, (&sample, data.1));
            let all = PILOT as f64 * (1.0 + 0.1 * width as f64);
            Method::Tree(tree).tried(context, sample, 1).map(|it| it.cost < 0.6 * all)
        };
        let is_worth_a_tree = match search {
            // A filter passes over so few rows sooner than a tree of many columns is searched.
            Search::Auto if has_squares && n <= PILOT / 2 && width > 6 => false,
            Search::Auto => {
                n <= 4 * PILOT && width <= 32
                    || width <= 6
                    || (n > 2 * PILOT
                        && promises(points.take(&Rows::Listed(&points.spaced(PILOT))))?)
            }
            _ => search == Search::Tree,
        };
        let tree = is_worth_a_tree
            .then(|| Method::Tree(Tree::new(context, points)?).tried(context, data, count))
            .transpose()?;
        let best = tree.as_ref().map_or(f64::INFINITY, |it| it.cost);
        #[cfg(target_arch = "x86_64")]
        if has_squares
            && search != Search::Tree
            && best > 1_500.0 + n as f64 * pair_cost(width)
            // On long rows the index costs a hundred queries, so it must be able to save something.
            && (width <= 256 || by_products - n as f64 * pair_cost(width) > (2 * count * width) as f64)
            && let Some(bytes) = Bytes::new(context, points)?.map(Method::Bytes)
            && let bar = best.min(by_products + 3_000.0 + count as f64 * (200.0 + width as f64))
            // A failing trial costs more still, so one query goes first.
            && (width <= 256 || bytes.trial(context, data, count, 1)? < 4.0 * bar)
            && let index = bytes.tried(context, data, count)?
            && index.cost < bar
        {
            // A lone query has no others to share the filter's reading with.
            let lone = tree.filter(|it| it.cost < 3.0 * index.cost).map(|it| it.method);
            return Ok(Self { lone, ..index });
        }
        let by_leaves = n as f64 * (0.3 + 0.05 * width as f64);
        match tree {
            Some(tree)
                if search == Search::Tree
                    || best < if has_squares { 1_000.0 + by_products } else { by_leaves } =>
            {
                Ok(tree)
            }
            _ if has_squares => {
                // About an origin that is near enough, the filter is as sharp without a copy.
                let method = if is_near_origin(points) {
                    Method::Products(Vec::new(), None)
                } else {
                    let centre = points.centre();
                    let centred = points.clone().shifted(&centre);
                    Method::Products(centre, Some(centred))
                };
                Ok(Self { method, lone: None, cost: by_products })
            }
            Some(Self { method: Method::Tree(tree), .. }) => {
                Ok(Self { method: Method::Leaves(tree), lone: None, cost: by_leaves })
            }
            _ => Ok(Self {
                method: Method::Leaves(Tree::new(context, points)?),
                lone: None,
                cost: by_leaves,
            }),
        }
    }

    /// How many queries are best answered together. Only a large tree gains from sorting many.
    pub fn block_size(&self, points: &Points) -> usize {
        let is_large = matches!(self.method, Method::Tree(_)) && points.values().len() > 200_000;
        if is_large { 250_000 / (12 + points.n_columns()) } else { 240 }
    }

    pub fn name(&self) -> &'static str {
        if matches!(self.method, Method::Tree(_)) { "kd_tree" } else { "brute" }
    }

    pub fn run(
        &self,
        context: &Context,
        points: &Points,
        block: (&Points, Wanted),
        queries: &mut [Query],
    ) -> Result<()> {
        let lone = self.lone.as_ref().filter(|_| queries.len() == 1);
        lone.unwrap_or(&self.method).run(context, points, block, queries).map(drop)
    }
}
