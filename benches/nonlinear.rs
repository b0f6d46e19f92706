//! Levenberg-Marquardt on a compiled model, on one thread.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::loss::Loss;
use ironfit::nonlinear::Operation::{Add, Exp, Multiply};
use ironfit::nonlinear::{Curves, Node, Program};
use ironfit::optim::least_squares::{Rule, Settings};
use ironfit::runtime::{Context, random};
use ndarray::{Array2, array};
use rand::RngExt;

fn routines(criterion: &mut Criterion) {
    let (context, random) = (Context::new(1), &mut random::stream(0, &[]));
    let mut group = criterion.benchmark_group("nonlinear");
    // a exp(k x) + c
    let mut nodes =
        vec![Node::Parameter(0), Node::Parameter(1), Node::Parameter(2), Node::Column(0)];
    nodes.extend(
        [(Multiply, 1, 3), (Exp, 4, 4), (Multiply, 0, 5), (Add, 6, 2)]
            .map(|(it, a, b)| Node::Apply(it, [a, b, b])),
    );
    group.bench_function("compile", |bencher| bencher.iter(|| Program::new(&nodes, 3, 1).unwrap()));
    let (program, start) = (Program::new(&nodes, 3, 1).unwrap(), array![[1.0, -1.0, 0.0]]);
    for n_points in [100, 100_000] {
        let x = Array2::from_shape_fn((1, n_points), |(_, at)| 5.0 * at as f64 / n_points as f64);
        let y = x.mapv(|x| 3.0 * (-1.3 * x).exp() + 0.5 + random.random_range(-0.1..0.1));
        let curves = Curves::new(&program, vec![x.view()], x.dim()).unwrap();
        for (name, loss) in [("squared", Loss::Squared), ("cauchy", Loss::Cauchy { delta: 0.1 })] {
            let settings = Settings {
                rule: Rule::LevenbergMarquardt,
                loss,
                bounds: vec![(f64::NEG_INFINITY, f64::INFINITY); 3],
                cost_tolerance: 1e-16,
                step_tolerance: 1e-15,
                max_evaluations: 1_000,
            };
            group.bench_function(format!("lm/{name}/{n_points} points"), |bencher| {
                bencher.iter(|| {
                    curves.fit(&context, (y.view(), None), start.view(), &settings).unwrap()
                });
            });
        }
    }
}

criterion_group!(benches, routines);
criterion_main!(benches);
