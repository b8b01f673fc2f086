//! Command lines that are wrong for the parser, but whose meaning is plain.

use std::{ffi::OsString, path::Path};

/// The flags of `perf stat` that pmtop does not take, each with what to do instead.
#[rustfmt::skip]
const PERF_FLAGS: &[(&str, &str)] = &[
    ("-B --big-num --no-big-num", "the table always has separators; -x, --format csv and --format json have none"),
    ("-g --group", "put the events in braces: -e '{cycles,instructions}'"),
    ("-i --no-inherit", "stat always counts children; pmtop --totals --by process -- COMMAND gives each its own row"),
    ("-j --json --json-output", "use --format json"),
    ("-n --null", "use -e duration_time, or pmtop compare to time commands"),
    ("-S --sync --pre --post", "run that in the shell, or mark the code to be counted and use --region"),
    ("-T --transaction", "name the events: -e cycles-t,cycles-ct,tx-start,el-start"),
    ("-v --verbose", "pmtop check NAME prints an encoding, and pmtop doctor why something cannot be counted"),
    ("--all-user", "add :u to each event or to a group: -e '{cycles,instructions}:u'"),
    ("--all-kernel", "add :k to each event or to a group: -e '{cycles,instructions}:k'"),
    ("--append --log-fd", "use -o - and the shell's >> FILE"),
    ("--control", "mark the code to be counted and use --region"),
    ("--cputype", "name the core type in the event: -e cpu_core/cycles/"),
    ("--filter --bpf-prog -b --bpf-counters --bpf-attr-map", "stat has no such flag; pmtop --totals --filter TEXT chooses among tasks"),
    ("--for-each-cgroup", "use -G NAME,..., or pmtop --totals --by cgroup"),
    ("--hybrid-merge --no-merge", "core types and uncore instances are added up; name one as in cpu_atom/cycles/ or uncore_imc_0/cas_count_read/"),
    ("--interval-clear", "plain pmtop redraws its screen at each tick"),
    ("--iostat", "name the uncore's events; pmtop list iio shows them"),
    ("--metric-only --metric-no-group --metric-no-merge --metric-no-threshold", "-e METRIC,... prints only those metrics, and groups their events"),
    ("--per-die --per-cache --per-cluster --percore-show-thread", "use --per-socket, --per-core or -A"),
    ("--quiet", "use -o /dev/null"),
    ("--scale --no-scale", "estimates are scaled and marked; --strict refuses them"),
    ("--smi-cost", "name the events: -e msr/smi/,msr/aperf/,cycles"),
    ("--summary --no-csv-summary", "run stat again without -I, or record and use replay --totals"),
    ("--table", "-r N prints the spread, and pmtop compare sets commands side by side"),
    ("--topdown --td-level", "use --view topdown, or pmtop explain -- COMMAND"),
];

/// pmtop's way of doing what one of perf's flags does.
pub(super) fn instead_of_perf_flag(flag: &str) -> Option<&'static str> {
    let mut known = PERF_FLAGS.iter();
    let (_, way) = known.find(|(flags, _)| flags.split(' ').any(|it| it == flag))?;
    Some(way)
}

/// The arguments with a stray word put in its place, if it is a PID or a file of data.
pub(super) fn with_stray_word_placed(arguments: &[OsString], word: &str) -> Option<Vec<OsString>> {
    let mut placed = arguments.to_vec();
    if is_id(word) {
        // The value of a flag can be the same word.
        let is_stray = |at: &usize| {
            arguments[*at] == word && !arguments[at - 1].to_string_lossy().starts_with('-')
        };
        let mut places = 1..arguments.len();
        let at = places
            .clone()
            .find(is_stray)
            .or_else(|| places.rfind(|at| arguments[*at] == word))?;
        placed.insert(at, "-p".into());
    } else if word.contains(".pmtop")
        || (Path::new(word).is_file()
            && which::which(format!("./{word}")).is_err()
            && which::which(word).is_err())
    {
        placed.insert(1, "replay".into());
    } else {
        return None;
    }
    Some(placed)
}

/// The arguments with the numbers that follow `-p PID` or `-t TID` added to that list. `command` is
/// the number of arguments that the parser took for a command.
pub(super) fn with_ids_joined(arguments: &[OsString], command: usize) -> Option<Vec<OsString>> {
    let start = arguments.len().checked_sub(command).filter(|at| *at >= 2)?;
    let ids = arguments[start..]
        .iter()
        .take_while(|it| it.to_str().is_some_and(is_id))
        .count();
    let follows_flag = ["-p", "--pid", "-t", "--tid"].iter().any(|flag| {
        arguments[start - 2] == *flag || arguments[start - 1].to_string_lossy().starts_with(flag)
    });
    if ids == 0 || !follows_flag || arguments[start - 1] == "--" {
        return None;
    }
    let list = arguments[start - 1..start + ids].join(",".as_ref() as &std::ffi::OsStr);
    Some([&arguments[..start - 1], &[list], &arguments[start + ids..]].concat())
}

fn is_id(word: &str) -> bool {
    let mut ids = word.split([',', ' ', '\n']);
    ids.all(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit()))
}
