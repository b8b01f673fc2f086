//! However the screen ends or is interrupted, the terminal is left fit for use.

use std::{
    fs,
    process::{Command, Stdio},
    time::Duration,
};

use rustix::process::Signal;

use crate::support::{
    pmtop,
    pty::{ENTER, ESCAPE, Pty},
    ticks::typed,
};

const FOOTER: &str = "q quit";

fn screen(words: &str) -> Pty {
    let mut pty = Pty::spawn(&mut typed(words), 100, 30);
    pty.see(FOOTER).see(" total ");
    assert!(!pty.is_restored());
    pty
}

/// A shell that runs `script`, in which `$PMTOP` is the binary.
fn shell(options: &[&str]) -> Command {
    let (pmtop, mut shell) = (pmtop(), Command::new("sh"));
    shell.args(options).env("PMTOP", pmtop.get_program());
    shell.envs(
        pmtop
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    shell
}

/// The parameters of every sequence that set a colour or an attribute.
fn style_codes(pty: &Pty) -> Vec<u32> {
    let text = String::from_utf8_lossy(&pty.bytes);
    let sequences = text.split("\x1b[").filter_map(|rest| {
        let end = rest.find(|c: char| c.is_ascii_alphabetic())?;
        rest[end..].starts_with('m').then_some(&rest[..end])
    });
    let codes = sequences.flat_map(|parameters| parameters.split(';'));
    codes.map(|code| code.parse().unwrap()).collect()
}

#[test]
fn the_terminal_is_restored_after_a_key_that_quits() {
    for keys in ["q", "=cyc\x03", "=\x1b[200~a paste with no end\x03"] {
        let mut pty = screen("");
        assert!(pty.press(keys).exit().success());
        assert!(pty.is_restored(), "after {keys:?}");
    }
}

#[test]
fn the_terminal_is_restored_after_a_signal() {
    let usual = [Signal::TERM, Signal::INT, Signal::QUIT, Signal::HUP];
    for signal in usual
        .into_iter()
        .chain([Signal::USR1, Signal::ALARM, Signal::XCPU])
    {
        let mut pty = screen("");
        assert!(pty.signal(signal).exit().success());
        assert!(pty.is_restored(), "after {signal:?}");
    }
}

#[test]
fn a_stalled_terminal_is_restored_after_a_second_signal() {
    let mut pty = screen("-d 0.01");
    // Unread, the terminal fills up with these redraws, and then so does the screen's channel.
    for _ in 0..200 {
        pty.signal(Signal::WINCH);
        std::thread::sleep(Duration::from_millis(5));
    }
    while pty.program.0.try_wait().unwrap().is_none() {
        pty.signal(Signal::TERM);
        std::thread::sleep(Duration::from_millis(500));
    }
    pty.read();
    assert!(pty.is_restored());
}

#[test]
fn a_long_formula_can_be_pasted_by_a_terminal_that_marks_no_paste() {
    let mut pty = screen("");
    pty.press(&format!("=long={}7777", "1+".repeat(3000)))
        .see("1+7777");
    assert!(pty.press("\x03").exit().success());
}

#[test]
fn the_terminal_is_restored_before_an_error_is_told() {
    let mut pty = Pty::spawn(&mut typed("-p 2147483646"), 100, 30);
    assert_eq!(pty.exit().code(), Some(1));
    assert!(pty.is_restored());
    pty.see("2147483646");
}

#[test]
fn fg_returns_to_the_screen_after_ctrl_z() {
    let mut pty = Pty::spawn(shell(&["-i"]).env("PS1", "ready> "), 100, 30);
    pty.see("ready>").press("\"$PMTOP\" -d 0.1\n").see(FOOTER);
    pty.press("\x1a").see("Stopped");
    assert!(pty.has_plain_screen());
    pty.press("echo $((6 * 7))x\n").see("42x");
    pty.press("fg\n")
        .see(FOOTER)
        .press("?")
        .see("invert the order");
    pty.press("\x03").see_no("invert the order");
    pty.press("echo status=$?\n").see("status=0");
}

#[test]
fn a_hang_up_ends_pmtop_whether_or_not_its_signal_arrives() {
    // In the second, the shell leads the session and ignores the signal, so pmtop gets none.
    for script in [
        "exec \"$PMTOP\" -d 1h",
        "trap '' HUP; \"$PMTOP\" -d 1h; exit $?",
    ] {
        let mut pty = Pty::spawn(&mut shell(&["-c", script]), 100, 30);
        assert!(pty.see(" total ").hang_up().exit().success(), "{script}");
    }
}

#[test]
fn every_page_recovers_from_a_tiny_terminal() {
    let mut pty = Pty::spawn(&mut typed("-d 0.05"), 0, 0);
    pty.until("the alternate screen", |pty| {
        pty.screen().alternate_screen().then_some(())
    });
    pty.resize(100, 30).see(" total ");
    for (keys, sign) in [
        ("2", "THREAD"),
        ("4", "CGROUP"),
        ("5", "search:"),
        ("1=", "new metric"),
        ("c", "[x]"),
        ("?", "invert the order"),
        ("!", "pmtop doctor"),
        (ENTER, " mean "),
    ] {
        pty.press(keys).see(sign);
        for (columns, lines) in [(0, 0), (1, 1), (7, 2)] {
            pty.resize(columns, lines).read();
        }
        pty.resize(100, 30).see(sign);
        pty.press(ESCAPE).press("\x0c1").see("COMMAND").see(FOOTER);
        pty.see_no("waiting").see_no("Nothing ran");
    }
    assert!(pty.press("q").exit().success());
}

#[test]
fn a_paste_longer_than_one_read_arrives_whole() {
    let mut pty = screen("-d 1h");
    pty.press("=")
        .paste(&format!("n = 0{}", " + 1".repeat(700)));
    pty.see("= 700 for");
}

#[test]
fn nothing_wakes_between_ticks() {
    let mut pty = screen("-d 1h --by cpu -e page-faults");
    let tasks = format!("/proc/{}/task", pty.program.pid());
    let switches = || -> Vec<String> {
        let threads = fs::read_dir(&tasks).unwrap();
        let status = threads.map(|task| fs::read_to_string(task.unwrap().path().join("status")));
        let status: String = status.map(Result::unwrap).collect();
        let lines = status.lines().filter(|line| line.contains("ctxt_switches"));
        lines.map(str::to_owned).collect()
    };
    pty.until("a quiet second", |_| {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_millis(1100));
        (switches() == before).then_some(())
    });
}

/// The style codes of the first frames, with one variable of the environment set.
fn drawn(words: &str, name: &str, value: &str) -> Vec<u32> {
    let mut pty = Pty::spawn_with(&mut typed(words), 100, 30, |command| {
        command.env(name, value);
    });
    style_codes(pty.see(" total "))
}

#[test]
fn no_color_leaves_only_attributes() {
    for plain in [
        drawn("--theme dark", "NO_COLOR", "1"),
        drawn("--no-color", "NO_COLOR", ""),
    ] {
        assert!(plain.contains(&7) && plain.iter().all(|code| *code < 30));
    }
}

#[test]
fn a_terminal_of_sixteen_colours_gets_no_others() {
    let sixteen = drawn("--theme dark", "TERM", "linux");
    assert!(sixteen.contains(&34) && !sixteen.contains(&38) && !sixteen.contains(&48));
}

#[test]
fn a_true_colour_terminal_gets_the_theme_s_own() {
    let exact = drawn("--theme dark", "COLORTERM", "truecolor");
    assert!(exact.windows(5).any(|it| it == [48, 2, 0x14, 0x17, 0x1f]));
}

#[test]
fn ascii_is_all_that_any_page_writes() {
    let mut pty = screen("--ascii -d 0.05");
    for (keys, sign) in [
        ("b", "baseline of"),
        ("5", "search:"),
        ("?", "invert the order"),
    ] {
        pty.press(keys).see(sign);
    }
    assert!(pty.bytes.is_ascii());
}

#[test]
fn a_user_s_theme_is_found_by_name_however_it_was_saved() {
    let config = tempfile::tempdir().unwrap();
    let themes = config.path().join("pmtop/themes");
    fs::create_dir_all(&themes).unwrap();
    let utf16 = "\u{feff}Title = 'Bold 199'\r\n".encode_utf16();
    let bytes: Vec<_> = utf16.flat_map(u16::to_le_bytes).collect();
    fs::write(themes.join("mine.toml"), bytes).unwrap();
    fs::write(themes.join("bad.toml"), "\ntitle = 'pink'").unwrap();
    let themed = |name: &str| {
        let mut command = typed(&format!("--theme {name}"));
        Pty::spawn(command.env("XDG_CONFIG_HOME", config.path()), 200, 30)
    };
    let mut pty = themed("mine");
    let title = pty.see(FOOTER).screen().cell(0, 1).unwrap();
    assert_eq!(title.fgcolor(), vt100::Color::Idx(199));
    for (name, message) in [
        ("bad", "bad.toml:2:1: `pink` is not a colour"),
        ("drak", "the built-in themes are default, dark, light"),
        ("/dev/zero", "/dev/zero"),
    ] {
        assert_eq!(themed(name).see(message).exit().code(), Some(2));
    }
}

#[test]
fn keys_work_when_standard_input_is_not_the_terminal() {
    let mut pty = Pty::spawn_with(&mut pmtop(), 100, 30, |command| {
        command.stdin(Stdio::null());
    });
    assert!(pty.see(FOOTER).press("q").exit().success());
    assert!(pty.is_restored());
}
