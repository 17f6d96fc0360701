//! The `allot` program: its commands, its HTTP server, and files in and out.

pub mod commands;
pub mod files;
pub mod tokens;
