//! Installs conda-forge's MongoDB into the user's cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rattler::install::{IndicatifReporter, Installer};
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, RepoDataRecord, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackageOverrides, VirtualPackages};

const VERSION: &str = "8.0";

/// The cached `mongod`, installed first if need be.
pub async fn cached() -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("this user has no cache directory")?.join("allot");
    let prefix = cache.join(format!("mongodb-{VERSION}"));
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;

    let lock = File::create(cache.join("install.lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    // Written last, so that an interrupted installation is not mistaken for a whole one.
    let finished = prefix.join("installed");
    if !finished.exists() {
        eprintln!(
            "Installing MongoDB {VERSION} from conda-forge into {}. This happens once.",
            prefix.display()
        );
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        let packages = solve(&cache).await?;
        let progress = IndicatifReporter::builder().clear_when_done(true).finish();
        Installer::new().with_reporter(progress).install(&prefix, packages).await?;
        File::create(finished)?;
    }
    Ok(prefix.join("bin/mongod"))
}

/// MongoDB's package and those that it needs on this machine.
async fn solve(cache: &Path) -> Result<Vec<RepoDataRecord>> {
    let spinner = ProgressBar::new_spinner().with_message("Reading conda-forge's index");
    spinner.enable_steady_tick(Duration::from_millis(100));

    let platform = Subdir::current().context("conda-forge has no packages for this platform")?;
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(cache.to_owned()));
    let wanted = MatchSpec::from_str(&format!("mongodb {VERSION}.*"), ParseStrictness::Strict)?;
    let index =
        Gateway::new().query([channel], [platform, Subdir::NoArch], [wanted.clone()]).recursive(true).await?;
    let machine = VirtualPackages::detect(&VirtualPackageOverrides::from_env(), None)?;
    let task = SolverTask {
        specs: vec![wanted],
        virtual_packages: machine.into_generic_virtual_packages().collect(),
        ..index.repodata.iter().collect()
    };
    Ok(resolvo::Solver.solve(task)?.records)
}
