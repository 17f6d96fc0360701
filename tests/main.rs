//! Allot as its users meet it: the real binary, on a real MongoDB, over HTTP.

pub mod app;
mod collections;
mod commands;
mod faults;
mod files;
mod format;
mod fuzz;
mod layers;
mod load;
mod metrics;
mod platform;
mod requests;
mod serving;
mod sites;
mod tenancy;
mod traffic;
mod webhooks;
