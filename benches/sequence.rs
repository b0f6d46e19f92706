//! The passes over a lattice, a round of Baum-Welch and a CRF's iterations, on one thread.

use criterion::{Criterion, criterion_group, criterion_main};
use ironfit::data::table::{Table, Values};
use ironfit::loss::Penalty;
use ironfit::optim::Limits;
use ironfit::runtime::{Context, random};
use ironfit::sequence::hmm::{self, Family, Observations, Part, Shape};
use ironfit::sequence::text::Sentences;
use ironfit::sequence::{Sequences, crf};
use ndarray::Array2;
use rand::RngExt;

const STEPS: usize = 50_000;
const STATES: usize = 16;

fn markov(criterion: &mut Criterion) {
    let (context, random) = (Context::new(1), &mut random::stream(0, &[]));
    let mut group = criterion.benchmark_group("sequence");
    group.sample_size(10);
    let free = Part::default;
    let symbols = Family::Categorical { n_symbols: 1000, probabilities: free() };
    let normal =
        |shape| Family::Gaussian { shape, floor: 1e-8, means: free(), covariances: free() };
    for (name, family, n_columns, length) in [
        ("short", symbols.clone(), 1, 20),
        ("long", symbols, 1, STEPS),
        ("diagonal", normal(Shape::Diagonal), 10, 200),
        ("full", normal(Shape::Full), 10, 200),
    ] {
        let draw = || f64::from(random.random_range(0..1000));
        let values = Array2::from_shape_simple_fn((STEPS, n_columns), draw);
        let table = Table::Dense(Values::F64(values.view()));
        let sequences = Sequences::from_iter(vec![length; STEPS / length]);
        let data = Observations::new(&context, &table, sequences).unwrap();
        let (start, transitions, limits) = (free(), free(), Limits::new(0.0, 2));
        let params = hmm::Params {
            n_states: STATES,
            start,
            transitions,
            family,
            n_starts: 1,
            seed: 0,
            limits,
        };
        group.bench_function(format!("baum-welch/{name}"), |bencher| {
            bencher.iter(|| hmm::fit(&context, &data, &params).unwrap());
        });
        let model = hmm::fit(&context, &data, &params).unwrap().model;
        group.bench_function(format!("forward/{name}"), |bencher| {
            bencher.iter(|| model.with_lattice(&data, |it| it.log_partition(&context)).unwrap());
        });
        group.bench_function(format!("viterbi/{name}"), |bencher| {
            bencher.iter(|| model.with_lattice(&data, |it| it.decode(&context)).unwrap());
        });
    }
}

fn field(criterion: &mut Criterion) {
    let (context, random) = (Context::new(1), &mut random::stream(0, &[]));
    let mut group = criterion.benchmark_group("sequence");
    group.sample_size(10);
    // Ranks with Zipf's frequencies.
    let ranks: Vec<u32> = (0..STEPS).map(|_| 5000f64.powf(random.random()) as u32).collect();
    let words: Vec<String> = ranks.iter().map(|rank| format!("{rank:x}")).collect();
    let mut tag = |rank: &u32| (rank + u32::from(random.random_bool(0.1))) % STATES as u32;
    let tags: Vec<u32> = ranks.iter().map(&mut tag).collect();
    let sentences =
        || Sentences::from_iter(words.chunks(20).map(|it| it.iter().map(String::as_str)));
    let (penalty, support) = (Penalty { l1: 0.0, l2: 2.0 }, crf::Support::default());
    let params = crf::Params { penalty, support, limits: Limits::new(0.0, 10) };
    let fit = || crf::fit(&context, sentences(), (&tags, STATES), params).unwrap().0;
    group.bench_function("crf/ten iterations", |bencher| bencher.iter(fit));
    let (model, sentences) = (fit(), sentences());
    group.bench_function("crf/tag", |bencher| {
        bencher.iter(|| model.with_lattice(&sentences, |it| it.decode(&context)).unwrap());
    });
}

criterion_group!(benches, markov, field);
criterion_main!(benches);
