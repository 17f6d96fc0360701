//! The `allot` program: its commands, its HTTP server, and files in and out.

pub mod commands;
pub mod files;
mod http;
pub mod serve;
pub mod settings;
pub mod telemetry;
pub mod tokens;
