//! Decides by measurement whether short, repeated steps gain from more threads.
//!
//! Handing data to another core takes from 20 to over 200 ns depending on where the cores lie, so
//! no fixed size is right on every machine. Results never depend on the choice.

use std::time::{Duration, Instant};

use super::Context;

/// Steps between two trials.
const PERIOD: usize = 100;
/// Steps longer than this always gain.
const LONG_STEP: Duration = Duration::from_micros(1500);

#[derive(Default)]
pub struct Pacer {
    steps: usize,
    /// The latest trial's time with all threads, and with one.
    times: [Duration; 2],
}

impl Pacer {
    /// Runs one of many steps of similar cost.
    pub fn step<T>(&mut self, context: &Context, work: impl FnOnce() -> T) -> T {
        // A trial is three steps shared and two alone. The last of each is timed, with warm caches.
        let phase = self.steps % PERIOD;
        self.steps += 1;
        let [shared, single] = self.times;
        let alone = phase > 2 && shared < LONG_STEP && (phase < 5 || single < shared);
        let start = Instant::now();
        let result = if alone { context.alone(work) } else { work() };
        if phase == 2 || phase == 4 {
            self.times[phase / 4] = start.elapsed();
        }
        result
    }
}
