//! Exact trees on one thread: ranking, growing, and predicting with deep ones.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::data::samples::Samples;
use ironfit::data::table::{Table, Values};
use ironfit::ensemble::bootstrap::Bootstrap;
use ironfit::ensemble::forest::{Forest, Params};
use ironfit::runtime::{Context, random};
use ironfit::tree::cart::{self, Ranked};
use ndarray::{Array2, s};
use rand::RngExt;

const ROWS: usize = 50_000;
const COLUMNS: usize = 16;

fn routines(criterion: &mut Criterion) {
    let random = &mut random::stream(0, &[]);
    let data = Array2::from_shape_simple_fn((ROWS, COLUMNS), || random.random_range(-1.0..1.0f64));
    let classes: Vec<f64> =
        data.rows().into_iter().map(|row| (2.0 + 2.0 * row.sum().sin()).floor()).collect();
    let (table, context, levels) =
        (Table::Dense(Values::F64(data.view())), Context::new(1), [0; COLUMNS]);
    let samples = Samples::new(&table, None, &classes, None).unwrap();
    let mut group = criterion.benchmark_group("trees");
    group.sample_size(10);

    let rank = |width| Ranked::new(&context, &samples, &levels, width).unwrap();
    group.bench_function("ranking", |bencher| bencher.iter(|| rank(1)));
    for (rule, width) in [
        (cart::Criterion::Gini, 4),
        (cart::Criterion::Entropy, 4),
        (cart::Criterion::SquaredError, 1),
    ] {
        let (ranked, params) = (rank(width), cart::Params::new(rule));
        group.bench_function(format!("growing/{rule:?}"), |bencher| {
            bencher.iter(|| {
                cart::grow(&context, &ranked, &params, vec![1.0; ROWS], random::stream(0, &[]))
            });
        });
    }

    let tree = cart::Params { max_features: 4, ..cart::Params::new(cart::Criterion::Gini) };
    let bootstrap = Some(Bootstrap { draws: ROWS, balances: false });
    let params = Params { tree, n_trees: 30, bootstrap, seed: 0 };
    let forest = Forest::train(&context, &params, &rank(4), &levels, None).unwrap();
    for n_rows in [1, 10_000] {
        let table = Table::Dense(Values::F64(data.slice(s![..n_rows, ..])));
        group.bench_function(format!("deep prediction/{n_rows} rows"), |bencher| {
            bencher.iter(|| forest.means(&context, &table));
        });
    }
}

criterion_group!(benches, routines);
criterion_main!(benches);
