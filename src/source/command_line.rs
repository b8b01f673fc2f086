//! A process's arguments, and the script, module or class that they name.

use std::sync::Arc;

/// Of a longer command line only so much is kept.
const MAX_KEPT_BYTES: usize = 4096;
const MAX_SCRIPT_BYTES: usize = 128;

/// How an interpreter's options are told from its script.
struct Interpreter {
    /// The names of its program, less their versions.
    programs: &'static str,
    extensions: &'static str,
    /// Options whose value could be taken for a script.
    with_path: &'static str,
    /// Options whose value is the module to run.
    with_module: &'static str,
    /// Options that take the code itself, so that there is no script.
    with_code: &'static str,
}

#[rustfmt::skip]
const INTERPRETERS: [Interpreter; 10] = [
    Interpreter { programs: "python pypy", extensions: "py pyc pyz", with_path: "", with_module: "-m", with_code: "-c" },
    Interpreter { programs: "sh bash dash zsh ksh", extensions: "sh bash", with_path: "--rcfile --init-file", with_module: "", with_code: "-c -s" },
    Interpreter { programs: "perl", extensions: "pl", with_path: "-I", with_module: "", with_code: "-e -E" },
    Interpreter { programs: "ruby", extensions: "rb", with_path: "-I -r -C", with_module: "", with_code: "-e" },
    Interpreter { programs: "php", extensions: "php phar", with_path: "-c -d --define -t -z", with_module: "", with_code: "-r -R -B -E --run" },
    Interpreter { programs: "lua luajit", extensions: "lua", with_path: "-l", with_module: "", with_code: "-e" },
    Interpreter { programs: "tclsh", extensions: "tcl", with_path: "", with_module: "", with_code: "" },
    Interpreter { programs: "dotnet", extensions: "dll", with_path: "", with_module: "", with_code: "" },
    Interpreter {
        programs: "node nodejs",
        extensions: "js mjs cjs ts",
        with_path: "-r --require --import --loader --env-file",
        with_module: "",
        with_code: "-e -p --eval --print",
    },
    Interpreter {
        programs: "java",
        extensions: "jar war java",
        with_path: "-cp -classpath --class-path -p --module-path --upgrade-module-path --patch-module --add-opens",
        with_module: "-m --module",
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

    /// An argument after an option may be that option's value, and a secret. So from the first option
    /// on, only what looks like a script is taken for it.
    fn script<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        let mut arguments = arguments.iter().copied();
        let (mut is_first, mut last_option) = (true, None);
        while let Some(argument) = arguments.next() {
            let (option, value) = match argument.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (argument, None),
            };
            if !argument.starts_with(['-', '+', '@']) {
                if is_first || self.looks_like_script(argument, last_option) {
                    return Some(argument);
                }
                // Unless it was an option's value, the script's own arguments follow.
                last_option.take()?;
            } else if has_word(self.with_module, option) {
                return value.or_else(|| arguments.next());
            } else if let ("-m", Some(module)) = (self.with_module, argument.strip_prefix("-m")) {
                return Some(module);
            } else if argument == "-" || self.takes_code(option) {
                return None;
            } else if has_word(self.with_path, argument) {
                arguments.next();
            } else {
                last_option = Some(argument);
            }
            is_first = false;
        }
        None
    }

    fn looks_like_script(&self, argument: &str, last_option: Option<&str>) -> bool {
        let last_part = argument.rsplit('.').next().unwrap_or_default();
        let may_be_value = last_option.is_some_and(|it| it.starts_with("--") && !it.contains('='));
        let is_path = argument.starts_with('/') || argument.starts_with("./");
        let is_class = self.programs == "java" && last_part.starts_with(char::is_uppercase);
        let has_extension = argument.contains('.') && has_word(self.extensions, last_part);
        !argument.contains('=') && (has_extension || (!may_be_value && (is_path || is_class)))
    }

    /// Short options can be joined, as in `bash -ec` and `perl -ne`, but those in the list below are
    /// joined to their values.
    fn takes_code(&self, option: &str) -> bool {
        let letters = option.strip_prefix('-').unwrap_or_default();
        let are_joined = !letters.starts_with(['-', 'W', 'X', 'M', 'I', 'm', 'd']);
        let is_code = |letter| has_word(self.with_code, &format!("-{letter}"));
        has_word(self.with_code, option) || (are_joined && letters.chars().any(is_code))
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
            ("bash -euxo pipefail b.sh", "bash b.sh"),
            ("bash +x run.sh", "bash run.sh"),
            ("python3 -u /usr/bin/gunicorn app", "python3 gunicorn"),
            ("java -jar -Xmx1g app.jar", "java app.jar"),
            (
                "java --module=m/org.Main --password secret",
                "java org.Main",
            ),
            ("node --max-old-space-size 4096 app.js", "node app.js"),
            ("php --define key=secret a.php", "php a.php"),
            ("ruby -E utf-8 a.rb", "ruby a.rb"),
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
            ("node", "node --eval=code() secret"),
            ("java", "java @arguments --password Secret"),
            ("php", "php -R secret"),
            ("php", "php -- --token secret"),
            ("bash", "bash -euo pipefail -c secret"),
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
