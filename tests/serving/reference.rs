//! docs/reference.md lists what the program has, no more and no less.

use std::collections::BTreeSet;

use clap::CommandFactory;

use crate::app::{TestApp, docs};

const PAGE: &str = "docs/reference.md";

/// The page's table rows whose first cell is code that passes `is_wanted`.
fn rows(is_wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let wanted = |line: &&str| {
        line.strip_prefix("| `").and_then(|rest| rest.split('`').next()).is_some_and(&is_wanted)
    };
    docs::read(PAGE).lines().filter(wanted).map(str::to_owned).collect()
}

fn names(is_wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    rows(is_wanted).iter().map(|row| row.split('`').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn every_setting_is_listed_with_its_default_and_has_its_variable() {
    let cli = allot::commands::Cli::command();
    let settings = cli.find_subcommand("serve").unwrap().get_arguments().map(|setting| {
        let flag = setting.get_long().unwrap();
        assert_eq!(setting.get_env().unwrap(), &*format!("ALLOT_{}", flag.replace('-', "_").to_uppercase()));
        let help = setting.get_help().unwrap().to_string();
        let (help, default) = match (help.split_once(" [default: "), setting.get_default_values()) {
            (Some((help, default)), _) => (help, default.trim_end_matches(']')),
            (None, [default]) => (&*help, default.to_str().unwrap()),
            (None, _) => (&*help, ""),
        };
        format!("| `--{flag}` | {default} | {help} |")
    });
    let (settings, listed) = (BTreeSet::from_iter(settings), rows(|name| name.starts_with("--")));

    let differing = |these: &BTreeSet<_>, those| itertools::join(these.difference(those), "\n");
    assert!(
        settings == listed,
        "{PAGE} lacks\n{}\nand should not have\n{}",
        differing(&settings, &listed),
        differing(&listed, &settings)
    );
}

#[test]
fn every_error_code_is_listed() {
    let is_code =
        |text: &str| text.len() > 2 && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let codes = <allot_model::Code as strum::VariantNames>::VARIANTS.iter().map(ToString::to_string);

    assert_eq!(names(is_code), codes.collect());
}

#[tokio::test]
async fn every_prometheus_metric_is_listed() {
    let app = TestApp::shared().await;
    app.site().await;
    let listed = names(|name| name.starts_with("allot_"));
    let listed: BTreeSet<_> = listed.iter().map(|name| name.trim_end_matches("_total")).collect();

    let text = super::whole_scrape(&app).await;

    assert_eq!(
        listed,
        text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect()
    );
}
