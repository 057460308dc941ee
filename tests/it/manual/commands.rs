//! The command reference, from the binary's own help.

use crate::support::{Folder, lineage};

const GLOBAL_OPTIONS: &str = "Options for every command:";

fn help(folder: &Folder, command: &[&str]) -> String {
    let output = lineage(folder.path()).args(command).arg("-h").env_remove("COLUMNS").output().unwrap();
    assert!(output.status.success(), "{command:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The command's section, and then those of its subcommands.
fn sections(folder: &Folder, command: &[&str]) -> String {
    let help = help(folder, command);
    let (about, details) = help.split_once("\n\n").unwrap();
    let parts = details.split("\n\n").filter(|part| command.is_empty() || !part.starts_with(GLOBAL_OPTIONS));
    let lines = parts.flat_map(|part| part.lines().chain([""])).filter(|line| !line.contains("-h, --help"));
    let details: String = lines.map(|line| format!("{}\n", line.trim_end())).collect();
    let mut text = format!(
        "\n{} {}\n\n{}.\n\n```text\n{}\n```\n",
        if command.len() < 2 { "##" } else { "###" },
        [&["lineage"], command].concat().join(" "),
        about.replace('\n', " ").trim_end_matches('.'),
        details.replace("Options:\n\n", "").trim_end(),
    );
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    // A line that is indented further goes on with the description above it.
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        text += &sections(folder, &[command, &[name]].concat());
    }
    text
}

#[test]
fn the_command_reference_is_the_binarys_help() {
    super::assert_generated("docs/reference/commands.md", &sections(&Folder::embedded(), &[]));
}
