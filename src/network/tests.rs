//! Random networks against enumeration, and counts against a plain loop.

use ndarray::Array2;
use proptest::prelude::*;
use rand::RngExt;

use super::classifier::{Classifier, Params};
use super::estimate::shares;
use super::records::Records;
use super::*;
use crate::data::samples::Samples;
use crate::data::table::{Table, Values};
use crate::runtime::Context;
use crate::runtime::random::stream;
use crate::storage::{from_bytes, to_bytes};

fn random_network(seed: u64, n_variables: usize) -> Network {
    let (random, mut variables) = (&mut stream(seed, &[]), Vec::<Variable>::new());
    for child in 0..n_variables {
        let n_states = random.random_range(1..5);
        let parents: Vec<_> = (0..child).rev().filter(|_| random.random_bool(0.5)).collect();
        let cells = parents.iter().map(|&it| variables[it].n_states).product::<usize>() * n_states;
        let weights: Vec<_> = (0..cells).map(|_| random.random_range(0..5).into()).collect();
        let probabilities = shares(&weights, n_states, |_| 0.0);
        variables.push(Variable { n_states, parents, probabilities });
    }
    Network::new(variables).unwrap()
}

fn place(sizes: &[usize], scope: impl Iterator<Item = usize>, states: &[usize]) -> usize {
    scope.fold(0, |cell, it| cell * sizes[it] + states[it])
}

/// Rows of a network with a fifth of the values missing.
fn gappy(network: &Network, n_rows: usize) -> Array2<f64> {
    let (rows, random) =
        (network.sample(&Context::new(1), n_rows, 0).unwrap(), &mut stream(0, &[]));
    rows.t().mapv(|it| if random.random_bool(0.2) { f64::NAN } else { it.into() })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn queries_equal_enumeration(seed: u64, roles in prop::collection::vec(0..4, 1..10)) {
        let network = random_network(seed, roles.len());
        let (sizes, all) = (network.sizes(), 0..roles.len());
        let asked: Vec<_> = all.clone().rev().filter(|&it| roles[it] == 0).collect();
        let evidence: Vec<_> =
            all.clone().filter(|&it| roles[it] == 1).map(|it| (it, sizes[it] as State - 1)).collect();
        let mut expected = vec![0.0; network.cells(&asked) as usize];
        for mut code in 0..sizes.iter().product() {
            let digit = |size: &usize| { let state = code % size; code /= size; state };
            let states: Vec<usize> = sizes.iter().map(digit).collect();
            if evidence.iter().all(|&(at, state)| states[at] == usize::from(state)) {
                let chance = |it: usize| {
                    network.variables[it].probabilities[place(&sizes, network.family(it), &states)]
                };
                expected[place(&sizes, asked.iter().copied(), &states)] +=
                    all.clone().map(chance).product::<f64>();
            }
        }
        let total: f64 = expected.iter().sum();
        let found = network.query(&Context::new(2), &asked, &evidence);
        prop_assert_eq!(found.is_ok(), total > 0.0);
        for (found, expected) in found.unwrap_or_default().iter().zip(expected) {
            prop_assert!((found - expected / total).abs() < 1e-12);
        }
    }

    #[test]
    fn both_ways_of_counting_equal_a_loop(seed: u64, n_rows in 1..2500usize, width in 1..9usize) {
        let network = random_network(seed, width);
        let (data, sizes, targets) = (gappy(&network, n_rows), network.sizes(), vec![0.0; n_rows]);
        let (table, family) = (Table::Dense(Values::F64(data.view())), Vec::from_iter(0..width));
        for weight in [1.0, 2.0] {
            let mut expected = vec![0.0; sizes.iter().product()];
            for row in data.rows().into_iter().filter(|row| !row.sum().is_nan()) {
                let states: Vec<_> = row.iter().map(|&it| it as usize).collect();
                expected[place(&sizes, 0..width, &states)] += weight;
            }
            let weights = vec![weight; n_rows];
            let samples = Samples::new(&table, None, &targets, Some(&weights)).unwrap();
            let records = Records::new(&Context::new(1), &samples, &sizes).unwrap();
            prop_assert_eq!(records.count(&family), expected);
        }
    }

    #[test]
    fn the_classifier_sums_out_gaps_as_a_query_does(seed: u64) {
        let (context, data) = (Context::new(1), gappy(&random_network(seed, 7), 200));
        let table = Table::Dense(Values::F64(data.view()));
        let classes: Vec<_> = data.column(3).iter().map(|it| it.min(2.0)).collect();
        let samples = Samples::new(&table, None, &classes, None).unwrap();
        let params = Params { n_classes: 3, max_bins: 8, alpha: 0.5 };
        let model = Classifier::train(&context, &samples, &[0; 7], &params).unwrap();
        let model: Classifier = from_bytes(&to_bytes(&model)).unwrap();
        let found = model.probabilities(&context, &table).unwrap();
        let state = |column: usize, value: f64| {
            let is_seen = |it: &i32| data.column(column).iter().any(|&seen| seen == f64::from(*it));
            (column, (0..value as i32).filter(is_seen).count() as State)
        };
        for (row, found) in data.rows().into_iter().zip(found.rows()).take(40) {
            let evidence: Vec<_> =
                (0..7).filter(|&it| !row[it].is_nan()).map(|it| state(it, row[it])).collect();
            let expected = model.network().query(&context, &[7], &evidence).unwrap();
            prop_assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12));
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_usable(seed: u64, at: prop::sample::Index, byte: u8) {
        let mut bytes = to_bytes(&random_network(seed, 3));
        *at.get_mut(&mut bytes) = byte;
        if let Ok(network) = from_bytes::<Network>(&bytes) {
            let total: f64 = network.query(&Context::new(1), &[0], &[]).unwrap().iter().sum();
            prop_assert!((total - 1.0).abs() < 1e-12);
        }
    }
}

#[test]
fn a_cycle_is_found_in_the_direction_of_its_edges() {
    assert_eq!(graph::order(&[vec![1], vec![3], vec![1], vec![2]]), Err(vec![1, 2, 3]));
    assert_eq!(graph::order(&[vec![2], vec![], vec![1]]), Ok(vec![1, 2, 0]));
}
