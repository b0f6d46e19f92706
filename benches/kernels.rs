//! Kernel tiles, SMO and both neighbour searches, on one thread.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::data::points::Points;
use ironfit::data::samples::Samples;
use ironfit::data::table::{Rows, Table, Values};
use ironfit::data::tiles::Probes;
use ironfit::kernel::{Kernel, svm};
use ironfit::neighbors::{Metric, Neighbors, Queries, Search, Targets, Wanted};
use ironfit::optim::Limits;
use ironfit::runtime::{Context, random};
use ndarray::Array2;
use rand::RngExt;

const ROWS: usize = 5_000;

fn routines(criterion: &mut Criterion) {
    let (context, random) = (Context::new(1), &mut random::stream(0, &[]));
    let mut group = criterion.benchmark_group("kernels");
    group.sample_size(10);
    for width in [4, 100] {
        let data =
            Array2::from_shape_simple_fn((ROWS, width), || random.random_range(-1.0..1.0f64));
        let classes: Vec<f64> =
            data.rows().into_iter().map(|row| f64::from(row[0] * row[1] > 0.1 * row[2])).collect();
        let (table, all) = (Table::Dense(Values::F64(data.view())), Rows::Range(0..ROWS));
        let samples = Samples::new(&table, None, &classes, None).unwrap();
        let kernel = Kernel::Rbf { gamma: 3.0 / width as f64 };

        let points = Points::gather(&context, &table, &all, false).unwrap();
        let (probes, mut out) = (Probes::new(&points, (0..240).collect()), vec![0.0; ROWS * 240]);
        group.bench_function(format!("tiles/{width} columns"), |bencher| {
            bencher
                .iter(|| kernel.fill(&context, (&points, &all), &probes, 240, &mut out).unwrap());
        });
        for (name, cache_bytes) in [("cached", 4e8), ("streamed", 0.0)] {
            let limits = Limits::new(1e-3, usize::MAX);
            let params = svm::Params { kernel, c: 10.0, shrinks: true, cache_bytes, limits };
            group.bench_function(format!("smo/{name}/{width} columns"), |bencher| {
                bencher.iter(|| svm::classify(&context, &samples, 2, &params, None).unwrap());
            });
        }
        for search in [Search::Tree, Search::Brute] {
            let model =
                Neighbors::new(&context, &samples, Targets::None, Metric::Euclidean, (search, 5))
                    .unwrap();
            group.bench_function(format!("neighbours/{search:?}/{width} columns"), |bencher| {
                bencher.iter(|| {
                    model
                        .find(&context, &Queries::Rows(&table, 0..1_000), Wanted::Count(5))
                        .unwrap()
                });
            });
        }
    }
}

criterion_group!(benches, routines);
criterion_main!(benches);
