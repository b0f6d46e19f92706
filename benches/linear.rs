//! The least-squares solvers and coordinate descent, on one thread.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::data::design::Design;
use ironfit::data::samples::Samples;
use ironfit::data::table::{Table, Values};
use ironfit::linear::lasso::{self, Grid, Problem, Settings};
use ironfit::linear::least_squares::{self, Params, Solver};
use ironfit::optim::Limits;
use ironfit::runtime::{Context, random};
use ndarray::{Array2, s};
use rand::RngExt;

fn with_design(shape: (usize, usize), work: impl FnOnce(&Design)) {
    let random = &mut random::stream(0, &[]);
    let data = Array2::from_shape_simple_fn(shape, || random.random_range(-1.0..1.0f64));
    let target = |row: ndarray::ArrayView1<f64>| row.slice(s![..20]).sum() + random.random::<f64>();
    let targets: Vec<f64> = data.rows().into_iter().map(target).collect();
    let table = Table::Dense(Values::F64(data.view()));
    work(&Design::new(&Samples::new(&table, None, &targets, None).unwrap(), true));
}

fn routines(criterion: &mut Criterion) {
    let (context, limits) = (Context::new(1), Limits::new(1e-6, 1_000));
    let mut group = criterion.benchmark_group("linear");
    group.sample_size(10);
    for (name, shape) in [("tall", (50_000, 100)), ("wide", (300, 5_000))] {
        with_design(shape, |design| {
            for solver in [Solver::Cholesky, Solver::Qr, Solver::Svd, Solver::Descent] {
                let params = Params { alphas: &[0.0], solver, limits };
                group.bench_function(format!("least squares/{name}/{solver:?}"), |bencher| {
                    bencher.iter(|| least_squares::fit(&context, design, &params, None).unwrap());
                });
            }
            let ones = vec![1.0; shape.1];
            let settings =
                Settings { factors: (&ones, &ones), positive: false, limits, whole: None };
            let problem = Problem::new(&context, design).unwrap();
            let grid = Grid::Spaced { count: 100, ratio: 0.01 };
            let alphas = grid.alphas(&context, &problem, &settings, &[1.0]).unwrap();
            let penalties = lasso::penalties(&alphas[0], 1.0);
            group.bench_function(format!("coordinate descent/{name}"), |bencher| {
                bencher.iter(|| problem.path(&context, 0, &penalties, &settings, None).unwrap());
            });
        });
    }
}

criterion_group!(benches, routines);
criterion_main!(benches);
