//! Allot as its users meet it: the real binary, on a real MongoDB, over HTTP.

pub mod app;
mod commands;
mod faults;
mod files;
mod fuzz;
mod metrics;
mod serving;
