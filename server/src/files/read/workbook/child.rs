//! Unpacks a workbook in a process whose memory and time are limited.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use allot_model::Code;
use allot_store::{Error, Result, admission::Account};
use clap::Args;
use indicatif::HumanBytes;
use rustix::process::{Resource, Rlimit, setrlimit};

use super::sheets;
use crate::files::refusal;

/// Most workbooks need little, so the larger amount is only waited for when the smaller was too little.
const MEMORY_BYTES: [usize; 2] = [96 << 20, 512 << 20];
const CPU_SECONDS: u64 = 300;
const EXIT_BAD_INPUT: i32 = 65;
const EXIT_LIMIT_EXCEEDED: i32 = 66;
const EXIT_PANIC: i32 = 101;

/// Unpack the workbook on standard input, for the server that runs this
#[derive(Args)]
pub struct Unpack {
    memory_bytes: u64,
    max_bytes: u64,
    sheet: Option<String>,
}

impl Unpack {
    /// Ends the process if it refuses the workbook.
    pub fn run(self) -> anyhow::Result<()> {
        // macOS takes no limit on memory.
        for (resource, most) in
            [(Resource::Data, self.memory_bytes), (Resource::Cpu, CPU_SECONDS), (Resource::Core, 0)]
        {
            _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
        let workbook = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let Err(error) =
            sheets::unpack(&workbook, self.sheet.as_deref(), self.max_bytes, io::stdout().lock())
        else {
            return Ok(());
        };
        let status = match error.code {
            Code::BadInput => EXIT_BAD_INPUT,
            Code::LimitExceeded => EXIT_LIMIT_EXCEEDED,
            _ => anyhow::bail!("{error:?}"),
        };
        write!(io::stderr(), "{}", error.message)?;
        std::process::exit(status)
    }
}

/// It blocks, and charges the process's memory to the account's client.
pub fn unpack(workbook: &File, sheet: Option<&str>, max_bytes: u64, account: &Account) -> Result<File> {
    if sheet.is_some_and(|sheet| sheet.len() > 1000 || sheet.contains('\0')) {
        return Err(refusal("--sheet names no sheet that a workbook could have."));
    }
    for memory in MEMORY_BYTES {
        let charged = account.another();
        tokio::runtime::Handle::current().block_on(charged.take(memory))?;
        let unpacked = tempfile::tempfile().map_err(Error::internal)?;
        let run = || {
            Command::new(std::env::current_exe()?)
                .args(["unpack", "--", &memory.to_string(), &max_bytes.to_string()])
                .args(sheet)
                // It needs none of the server's secrets. Memory that is only reserved would count towards the limit.
                .env_clear()
                .envs([("TOKIO_WORKER_THREADS", "1"), ("MIMALLOC_ARENA_RESERVE", "0")])
                .stdin(workbook.try_clone()?)
                .stdout(unpacked.try_clone()?)
                .stderr(Stdio::piped())
                .output()
        };
        let ended = run().map_err(Error::internal)?;
        let message = String::from_utf8_lossy(&ended.stderr);
        match ended.status.code() {
            Some(0) => return Ok(unpacked),
            Some(EXIT_BAD_INPUT) => return Err(refusal(message)),
            Some(EXIT_LIMIT_EXCEEDED) => return Err(Error::new(Code::LimitExceeded, message)),
            Some(EXIT_PANIC) => {
                return Err(refusal("The workbook is damaged. Save it again, or the sheet as CSV."));
            }
            Some(_) => return Err(Error::internal(format!("a workbook could not be unpacked: {message}"))),
            None if message.contains("memory allocation") => {}
            None => break,
        }
    }
    let most = HumanBytes(MEMORY_BYTES[1] as u64);
    let excess = format!(
        "The workbook takes more than {most} of memory or {CPU_SECONDS} seconds to open. Save the sheet as CSV."
    );
    Err(Error::new(Code::LimitExceeded, excess))
}
