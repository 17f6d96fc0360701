//! The `allot` program: its commands, its HTTP server, and files in and out.
//!
//! Each module uses only those before it: `mode`, `telemetry`, `tokens`, `files`, `settings`, `http`, `serve`, `commands`.

pub mod commands;
pub mod files;
mod http;
pub mod mode;
pub mod serve;
pub mod settings;
pub mod telemetry;
pub mod tokens;
mod traffic;
