//! A process's arguments, and the script, module or class that they name.

use std::sync::Arc;

/// Of a longer command line only so much is kept.
const MAX_KEPT_BYTES: usize = 4096;
const MAX_SCRIPT_BYTES: usize = 128;

/// How an interpreter's options are told from its script.
struct Interpreter {
    /// The names of its program, less their versions.
    programs: &'static str,
    /// Options whose value is the next argument.
    with_value: &'static str,
    /// Options whose value is the module or archive to run.
    with_script: &'static str,
    /// The letters of the options that take the code itself, so that there is no script.
    with_code: &'static str,
}

#[rustfmt::skip]
const INTERPRETERS: [Interpreter; 7] = [
    Interpreter { programs: "python pypy", with_value: "-W -X --check-hash-based-pycs", with_script: "-m", with_code: "c" },
    Interpreter { programs: "sh bash dash zsh ksh", with_value: "-o +o -O +O --rcfile --init-file", with_script: "", with_code: "cs" },
    Interpreter { programs: "perl ruby", with_value: "-I -r -C", with_script: "", with_code: "eE" },
    Interpreter { programs: "php", with_value: "-c -d -S -t -z", with_script: "-f", with_code: "r" },
    Interpreter { programs: "lua luajit tclsh dotnet", with_value: "-l", with_script: "", with_code: "e" },
    Interpreter {
        programs: "node nodejs",
        with_value: "-r --require --import --loader --env-file --title -C --conditions",
        with_script: "",
        with_code: "ep",
    },
    Interpreter {
        programs: "java",
        with_value: "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens \
                     --add-exports --add-reads --patch-module --limit-modules --enable-native-access --source",
        with_script: "-jar -m --module",
        with_code: "",
    },
];

/// A process's arguments, as it has set them, so they may hold anything. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CommandLine(Arc<str>);

impl CommandLine {
    /// None without arguments, as for a kernel thread. An overlong one is cut, and ends in `…`.
    pub fn new(arguments: &[&str]) -> Option<Self> {
        let mut text = arguments.join("\0");
        if text.len() > MAX_KEPT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_KEPT_BYTES));
            text.push('…');
        }
        (!text.is_empty()).then(|| Self(text.into()))
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.0.split('\0')
    }

    /// The arguments with spaces between them.
    pub fn text(&self) -> String {
        self.0.replace('\0', " ")
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

/// `python3 billing.py` for an interpreter with these arguments. None for any other program, and
/// for a script that was run by its own name, which the process then has.
pub(crate) fn label(name: &str, arguments: &[&str]) -> Option<String> {
    let (program, arguments) = arguments.split_first()?;
    let program = file_name(program);
    let path = Interpreter::named(program)?.script(arguments)?;
    let script = file_name(path);
    // `/dev/fd/3` and `/dev/stdin` name nothing.
    if script.is_empty()
        || path.starts_with("/dev/fd/")
        || path == "/dev/stdin"
        || (name != program && script.starts_with(name))
    {
        return None;
    }
    let script = &script[..script.floor_char_boundary(MAX_SCRIPT_BYTES)];
    Some(format!("{program} {script}"))
}

/// Whether a text has the form that `label` gives.
pub(crate) fn is_label(text: &str) -> bool {
    (text.split_once(' ')).is_some_and(|(program, _)| Interpreter::named(program).is_some())
}

fn file_name(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

impl Interpreter {
    fn named(program: &str) -> Option<&'static Self> {
        let stem = program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        INTERPRETERS.iter().find(|it| has_word(it.programs, stem))
    }

    fn script<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        let mut arguments = arguments.iter().copied();
        while let Some(argument) = arguments.next() {
            if argument == "--" || has_word(self.with_script, argument) {
                return arguments.next();
            } else if has_word(self.with_value, argument) {
                arguments.next();
            } else if argument == "-" || self.takes_code(argument) {
                return None;
            } else if let ("-m", Some(module)) = (self.with_script, argument.strip_prefix("-m")) {
                return Some(module);
            } else if !argument.starts_with(['-', '@']) {
                return Some(argument);
            }
        }
        None
    }

    /// Short options can be joined, as in `bash -ec` and `perl -ne`.
    fn takes_code(&self, option: &str) -> bool {
        match option.strip_prefix('-') {
            Some("-eval" | "-print") => true,
            Some(letters) if !letters.starts_with(['-', 'W', 'X', 'M', 'I', 'm', 'd']) => {
                letters.contains(|it| self.with_code.contains(it))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreter_is_called_after_what_it_runs() {
        for (command, expected) in [
            (
                "/usr/bin/python3 -u /srv/billing.py --queue high",
                "python3 billing.py",
            ),
            (
                "python3.11 -X dev -Wonce -m http.server 80",
                "python3.11 http.server",
            ),
            ("python -mvenv x", "python venv"),
            (
                "java -Xmx4g -cp a.jar:b.jar @options org.app.Main x",
                "java org.app.Main",
            ),
            ("java -Dkey=secret -jar /opt/app.jar", "java app.jar"),
            ("node --require ./trace.js dist/server.js", "node server.js"),
            ("bash -eu -o pipefail ./deploy.sh", "bash deploy.sh"),
            ("perl -Mfeature=say -w report.pl", "perl report.pl"),
        ] {
            let arguments: Vec<_> = command.split(' ').collect();
            let found = label(file_name(arguments[0]), &arguments);
            assert_eq!(found.as_deref(), Some(expected));
            assert!(is_label(expected));
        }
    }

    #[test]
    fn code_and_the_arguments_of_other_programs_stay_out_of_labels() {
        for (name, command) in [
            ("python3", "python3 -uc print(secret)"),
            ("python3", "python3 - secret"),
            ("python3", "python3"),
            ("sh", "sh -ec secret"),
            ("bash", "bash -s secret"),
            ("bash", "bash /dev/fd/3"),
            ("perl", "perl -ne secret"),
            ("node", "node --eval secret"),
            ("mysql", "mysql -p secret"),
            ("billing.py", "/usr/bin/python3 ./billing.py"),
        ] {
            let arguments: Vec<_> = command.split(' ').collect();
            assert_eq!(label(name, &arguments), None, "{command}");
        }
    }

    #[test]
    fn an_overlong_command_line_is_cut_between_characters() {
        let command = CommandLine::new(&["ab", &"é".repeat(1 << 20)]).unwrap();
        assert!(command.bytes() <= MAX_KEPT_BYTES + 3);
        assert!(command.text().starts_with("ab é") && command.text().ends_with("é…"));
        assert_eq!(CommandLine::new(&[""]), None);
    }
}
