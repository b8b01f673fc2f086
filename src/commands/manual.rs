//! `pmtop completions` and `pmtop man`, both made from the flags' one definition.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::session::{Failure, Outcome};

const CLOSING_SECTIONS: &str = include_str!("manual.roff");

pub(crate) fn completions(shell: Shell, mut program: Command) -> Outcome {
    // Made in memory, since the generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "pmtop", &mut script);
    print(&script)
}

pub(crate) fn man(program: Command) -> Outcome {
    print(page(program).map_err(Failure::writing)?.as_bytes())
}

/// One page, with a section for each command.
fn page(program: Command) -> io::Result<String> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let man = Man::new(program.clone()).manual("User Commands");
    let mut page = text(|out| {
        man.render_title(out)?;
        man.render_name_section(out)
    })?;
    let commands = || program.get_subcommands().filter(|it| !it.is_hide_set());
    page.push_str(".SH SYNOPSIS\n.nf\n");
    for command in [&program].into_iter().chain(commands()) {
        let usage = command.clone().render_usage().to_string();
        let first = usage.lines().next().unwrap_or_default();
        page += &first.trim_start_matches("Usage: ").replace('-', "\\-");
        page.push('\n');
    }
    page.push_str(".fi\n");
    page += &text(|out| man.render_description_section(out))?;
    page.push_str(".SH OPTIONS\n");
    page += &subsections(&text(|out| man.render_options_section(out))?);
    for command in commands() {
        let man = Man::new(command.clone());
        page += &format!(".SH \"PMTOP {}\"\n", command.get_name().to_uppercase());
        page += &subsections(&text(|out| {
            man.render_description_section(out)?;
            man.render_options_section(out)
        })?);
    }
    Ok(page + CLOSING_SECTIONS)
}

fn text(render: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<String> {
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// Puts the headings of a page of its own one level down.
fn subsections(roff: &str) -> String {
    let lines = roff
        .lines()
        .filter(|line| ![".SH DESCRIPTION", ".SH OPTIONS"].contains(line));
    lines
        .map(|line| match line.strip_prefix(".SH ") {
            Some(heading) => format!(".SS {heading}\n"),
            None => format!("{line}\n"),
        })
        .collect()
}

fn print(bytes: &[u8]) -> Outcome {
    let mut out = io::stdout().lock();
    (out.write_all(bytes).and_then(|()| out.flush())).map_err(Failure::writing)?;
    Ok(ExitCode::SUCCESS)
}
