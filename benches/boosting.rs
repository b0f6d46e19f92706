//! The routines that a boosted fit and its predictions spend their time in, on one thread.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ironfit::data::samples::Samples;

use ironfit::data::table::{Table, Values};
use ironfit::ensemble::boosting::binned::Binner;
use ironfit::ensemble::boosting::cell::{Cell, Scale};
use ironfit::ensemble::boosting::layout::Layout;
use ironfit::ensemble::boosting::search::{Request, Search};
use ironfit::ensemble::boosting::{Params, Task, gain, histogram, train};
use ironfit::loss::Loss;
use ironfit::runtime::{Context, random};
use ndarray::{Array2, s};
use rand::RngExt;

const ROWS: usize = 200_000;
const COLUMNS: usize = 28;

fn routines(criterion: &mut Criterion) {
    let random = &mut random::stream(0, &[]);
    let data = Array2::from_shape_simple_fn((ROWS, COLUMNS), || random.random_range(-1.0..1.0f64));
    let targets: Vec<f64> =
        data.rows().into_iter().map(|row| row[0] * row[1] + row.sum().sin()).collect();
    let table = Table::Dense(Values::F64(data.view()));
    let samples = Samples::new(&table, None, &targets, None).unwrap();
    let (context, params, levels) = (Context::new(1), Params::new(Loss::Squared), [0; COLUMNS]);
    let mut group = criterion.benchmark_group("boosting");
    group.sample_size(10).throughput(Throughput::Elements((ROWS * COLUMNS) as u64));

    let sketch = || Layout::new(&context, &samples, &levels, &params).unwrap();
    group.bench_function("binning/thresholds", |bencher| bencher.iter(sketch));
    let layout = sketch();
    let bin = || Binner::whole(&context, &layout, &samples, 1).unwrap().remove(0);
    group.bench_function("binning/rows", |bencher| bencher.iter(bin));

    let mut shard = bin();
    shard.add_panels(&context, &layout, false).unwrap();
    let (columns, panels) = (shard.columns, shard.panels);
    let scale = Scale::new(ROWS, [4.0 * ROWS as f64; 4]);
    let mass = (scale.hessian as u64) << scale.count_bits | 1;
    let cells: Vec<_> =
        targets.iter().map(|y| Cell { gradient: (y * scale.gradient) as i64, mass }).collect();
    let mut bins = vec![Cell::default(); layout.n_cells];
    for share in [32, 4, 1] {
        let rows: Vec<u32> = (0..ROWS as u32).filter(|_| random.random_ratio(1, share)).collect();
        group.throughput(Throughput::Elements((rows.len() * COLUMNS) as u64));
        group.bench_function(format!("histogram/one row in {share}"), |bencher| {
            bencher.iter(|| histogram::build(&context, &layout, &panels, &cells, &rows, &mut bins));
        });
    }

    let search = Search::new(&layout, &columns.has_missing, 1);
    let (mut sums, mut scratch) = (search.new_sums(), search.new_scratch());
    let total = cells.iter().fold(Cell::default(), |sum, &cell| sum + cell);
    let rule =
        gain::Criterion { scale, l2: 0.0, min_count: 20, min_curvature: 0.0, is_bounded: false };
    group.throughput(Throughput::Elements(layout.n_bins() as u64));
    group.bench_function("split search", |bencher| {
        bencher.iter(|| {
            let requests = [Some(Request { leaf: gain::Leaf::root(total, 0), allowed: &[] }), None];
            search.run(&context, &rule, &[&bins], total, (&mut sums, None), requests, &mut scratch)
        });
    });

    let model = train(&context, &params, &Task::new(&samples, &levels)).unwrap();
    for n_rows in [1, 10_000] {
        let table = Table::Dense(Values::F64(data.slice(s![..n_rows, ..])));
        group.throughput(Throughput::Elements((n_rows * params.rounds) as u64));
        group.bench_function(format!("prediction/{n_rows} rows"), |bencher| {
            bencher.iter(|| model.raw(&context, black_box(&table)));
        });
    }
}

criterion_group!(benches, routines);
criterion_main!(benches);
