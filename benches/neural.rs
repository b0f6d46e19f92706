//! An epoch of the multilayer perceptron, and the sums of naive Bayes, on one thread.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::bayes::{Reading, tally};
use ironfit::data::samples::Samples;
use ironfit::data::table::{Table, Values};
use ironfit::neural::{Activation, Params, Schedule, Solver, train};
use ironfit::optim::Limits;
use ironfit::optim::momentum::Rule;
use ironfit::runtime::{Context, random};
use ndarray::Array2;
use rand::RngExt;

const COLUMNS: usize = 50;

fn routines(criterion: &mut Criterion) {
    let (context, random) = (Context::new(1), &mut random::stream(0, &[]));
    let data =
        Array2::from_shape_simple_fn((20_000, COLUMNS), || random.random_range(0.0..10.0f64));
    let classes: Vec<f64> = data.column(0).iter().map(|it| it.floor()).collect();
    let table = Table::Dense(Values::F64(data.view()));
    let samples = Samples::new(&table, None, &classes, None).unwrap();
    let params = Params {
        hidden: vec![128],
        activation: Activation::Relu,
        n_classes: 10,
        solver: Solver::Steps(Rule::Adam { decays: (0.9, 0.999), epsilon: 1e-8 }),
        rate: 1e-3,
        schedule: Schedule::Constant,
        alpha: 1e-4,
        dropout: 0.0,
        batch_size: 200,
        shuffles: true,
        pretrains: false,
        patience: 10,
        limits: Limits::new(0.0, 1),
        seed: 0,
    };
    criterion.bench_function("mlp/epoch", |bencher| {
        bencher.iter(|| train(&context, (&samples, None), None, &params, None).unwrap())
    });
    let model = train(&context, (&samples, None), None, &params, None).unwrap().0;
    criterion.bench_function("mlp/predict", |bencher| {
        bencher.iter(|| model.classes(&context, &table).unwrap())
    });
    let reading = Reading {
        origins: &[5.0; COLUMNS],
        scales: &[0.125; COLUMNS],
        thresholds: &[f64::NAN; COLUMNS],
        levels: &[0; COLUMNS],
        skips_zeros: false,
    };
    criterion.bench_function("bayes/tally", |bencher| {
        bencher.iter(|| tally(&context, &samples, 10, &reading).unwrap())
    });
}

criterion_group!(benches, routines);
criterion_main!(benches);
