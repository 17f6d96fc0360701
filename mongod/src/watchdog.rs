//! Cleans up after a process that cannot: one that is killed, or that exits with its `Mongod` in a static.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// The shell's input closes when this process ends, however it ends. Its last line is the process to kill.
const SCRIPT: &str = r#"
while read -r line; do pid=$line; done
[ -z "$pid" ] || kill -KILL "$pid"
[ -z "$1" ] || rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"#;

pub struct Watchdog(Child);

impl Watchdog {
    /// `scratch` is removed at the end.
    pub fn start(scratch: Option<&Path>) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "allot-watchdog"])
            .args(scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        shell.map(Self).context("cannot run /bin/sh")
    }

    /// Names the process to kill at the end, in place of any earlier one.
    pub fn watch(&mut self, process: Option<u32>) -> io::Result<()> {
        let line = process.map_or_else(|| "\n".to_owned(), |id| format!("{id}\n"));
        self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}
