//! Bayesian networks on one thread: learning, queries, sampling and classifying.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::data::samples::Samples;
use ironfit::data::table::{Table, Values};
use ironfit::network::classifier::{Classifier, Params};
use ironfit::network::records::Records;
use ironfit::network::score::Score;
use ironfit::network::search::{Rules, hill_climb};
use ironfit::network::spanning::chow_liu;
use ironfit::network::{Network, Variable};
use ironfit::runtime::{Context, random};
use rand::RngExt;

const ROWS: usize = 20_000;
const SIDE: usize = 8;
const COUNT: usize = SIDE * SIDE;

/// Binary variables, each a child of those above it and to its left.
fn grid() -> Network {
    let random = &mut random::stream(0, &[]);
    let variable = |at: usize| {
        let left = (!at.is_multiple_of(SIDE)).then(|| at - 1);
        let parents: Vec<_> = at.checked_sub(SIDE).into_iter().chain(left).collect();
        let chances = (0..1 << parents.len()).map(|_| random.random_range(0.05..0.95));
        let probabilities = chances.flat_map(|it| [it, 1.0 - it]).collect();
        Variable { n_states: 2, parents, probabilities }
    };
    Network::new((0..COUNT).map(variable).collect()).unwrap()
}

fn routines(criterion: &mut Criterion) {
    let (network, context) = (grid(), Context::new(1));
    let data = network.sample(&context, ROWS, 0).unwrap().mapv(f64::from);
    let (table, classes) = (Table::Dense(Values::F64(data.t())), data.row(COUNT / 2).to_vec());
    let samples = Samples::new(&table, None, &classes, None).unwrap();
    let records = Records::new(&context, &samples, &network.sizes()).unwrap();
    let mut group = criterion.benchmark_group("network");
    group.sample_size(10);

    group.bench_function("chow-liu", |it| it.iter(|| chow_liu(&context, &records, None)));
    for score in [Score::Bic, Score::Bdeu(10.0)] {
        let (required, forbidden) = (vec![vec![]; COUNT], vec![vec![]; COUNT]);
        let rules = Rules { score, max_parents: COUNT, required, forbidden };
        group.bench_function(format!("hill climbing/{score:?}"), |it| {
            it.iter(|| hill_climb(&context, &records, &rules));
        });
    }
    group
        .bench_function("query", |it| it.iter(|| network.query(&context, &[0], &[(COUNT - 1, 0)])));
    group.bench_function("sampling", |it| it.iter(|| network.sample(&context, ROWS, 0)));
    group.bench_function("likelihood", |it| it.iter(|| network.log_likelihoods(&context, &table)));

    let params = Params { n_classes: 2, max_bins: 10, alpha: 1.0 };
    let model = Classifier::train(&context, &samples, &[0; COUNT], &params).unwrap();
    group.bench_function("classifying", |it| it.iter(|| model.probabilities(&context, &table)));
}

criterion_group!(benches, routines);
criterion_main!(benches);
