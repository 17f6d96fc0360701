//! How long some calls took.

use std::{
    fmt,
    time::{Duration, Instant},
};

use anyhow::Result;

#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Times {
    /// Times some calls, one after another.
    pub async fn of<T>(calls: usize, mut call: impl AsyncFnMut(usize) -> Result<T>) -> Result<Self> {
        let mut times = Self::default();
        for number in 0..calls {
            times.add(call(number)).await?;
        }
        Ok(times)
    }

    pub async fn add<T>(&mut self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let began = Instant::now();
        let outcome = call.await?;
        self.push(began.elapsed());
        Ok(outcome)
    }

    pub fn push(&mut self, took: Duration) {
        self.0.insert(self.0.partition_point(|other| *other < took), took);
    }

    pub fn milliseconds(&self, percentile: usize) -> f64 {
        self.0[(self.0.len() * percentile).div_ceil(100) - 1].as_secs_f64() * 1000.0
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "p50 {:.2} ms, p99 {:.2} ms, max {:.0} ms",
            self.milliseconds(50),
            self.milliseconds(99),
            self.milliseconds(100)
        )
    }
}
