//! `clearMetric`: enqueues the job that takes some days out of a metric, and waits for it.

use allot_model::DayRange;
use jiff::civil::Date;

use super::runner::as_job;
use crate::Result;
use crate::catalog::{Clearing, Task, WaitFor};
use crate::metrics::clear_days;
use crate::site::SiteHandle;

/// Returns whether there is such a metric. It releases the handle.
pub async fn clear_metric(handle: &SiteHandle, name: &str, from: Date, to: Date) -> Result<bool> {
    handle.require_admin("clear metrics")?;
    let days = DayRange::new(Some(from), Some(to), None, to)?;
    let Some(metric) = handle.view().definitions.metrics.get(name) else { return Ok(false) };
    let clearing = Clearing { database: handle.caller().database, metric: metric.key, days };
    handle.upgrade("clearMetric").await?;
    as_job(handle, async move |lock| {
        let job = lock.update(|record| record.enqueue(Task::ClearMetric(clearing.clone()))).await?;
        lock.finish(job, || clear_days(&clearing, &lock)).await?;
        lock.publish(WaitFor::Everything).await.map(|_| true)
    })
    .await
}
