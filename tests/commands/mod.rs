//! The command line.

mod clients;
mod dev;
mod record;
