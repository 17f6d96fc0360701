//! Allot as its users meet it: the real binary, on a real MongoDB, over HTTP.

pub mod app;
mod metrics;
