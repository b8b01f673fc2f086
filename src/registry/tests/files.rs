//! Users' metrics files: reading, faults and saving.

use std::path::Path;

use super::*;

fn load(text: &str) -> (NameRegistry, Vec<String>) {
    let mut registry = for_cpu(SKYLAKE_SERVER);
    let faults = registry.load_text(Path::new("m.toml"), text);
    (registry, faults.iter().map(ToString::to_string).collect())
}

#[test]
fn every_key_reaches_the_quantity() {
    let (registry, faults) = load(
        r#"
        [views]
        mine = ["instructions-per-cycle", "l2-mpki", "faults / 2"]

        [events]
        l2-fills = "cpu/event=0xf1,umask=0x1f/"

        [metrics.l2-mpki]
        formula = "1000 * 'l2-fills' / instructions"
        label = "L2\u001b MPKI"
        description = """L2 lines filled
            per thousand instructions"""
        unit = "ratio"
        better = "lower"
        warn = 20
        "#,
    );
    assert_eq!(faults, [""; 0]);
    let [_, mpki, half] = &registry.view("mine", &Anything).unwrap()[..] else {
        panic!()
    };
    assert_eq!(mpki.label, "L2\\x1b MPKI");
    assert_eq!(
        mpki.description,
        "L2 lines filled per thousand instructions"
    );
    assert_eq!(
        (&mpki.unit, mpki.better),
        (&Unit::Ratio, Some(Better::Lower))
    );
    assert!(mpki.is_alarming(20.5) && !mpki.is_alarming(20.0));
    assert_eq!(mpki.inputs[0].name, "l2-fills");
    assert_eq!(mpki.inputs[0].event.encodings()[0].config, 0x1ff1);
    assert_eq!(value(half, &[("page-faults", 3.0)]), Value::exact(1.5));
}

#[test]
fn each_fault_has_its_place_and_the_other_entries_load() {
    let (registry, faults) = load(
        r#"[metrics]
good = "faults * 2"
typo = "1 + page-fualts"
user = "typo + 1"
number = 3
broken = "unclosed
seconds = "1"
a = "b"
b = "a"
keyed = { formula = "1", lable = "x" }
[events]
wide = "cpu/event=0x1ff/"
[views]
odd = ["good", "nothing"]
fine = ["good"]
[metric]
x = "1"
"#,
    );
    let expected = [
        "m.toml:3:13: in typo: unknown event or metric page-fualts; did you mean page-faults?",
        "m.toml:4:9: in user: ",
        "m.toml:5:10: in number: expected text in double quotes",
        "m.toml:6:19: ",
        "m.toml:7:1: seconds is a reserved word",
        "m.toml:8:6: in a: a is defined by way of itself: a -> b -> a",
        "m.toml:9:6: in b: b is defined by way of itself: b -> a -> b",
        "m.toml:10:26: in keyed: unknown key `lable`; did you mean label?",
        "m.toml:12:9: in wide: cpu/event=0x1ff/: 0x1ff does not fit",
        "m.toml:14:17: in odd: unknown event or metric nothing",
        "m.toml:16:2: `metric` must be under",
    ];
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, start) in faults.iter().zip(expected) {
        assert!(fault.starts_with(start), "{fault}");
    }
    assert_eq!(registry.view("fine", &Anything).unwrap().len(), 1);
    assert!(registry.quantity("typo").is_err() && registry.quantity("broken").is_err());
}

#[test]
fn the_latest_good_definition_holds() {
    let (mut registry, _) = load("[metrics]\nipc = '1'\nx = '1'\ny = '1'");
    registry.load_text(Path::new("n.toml"), "[metrics]\nx = '2'\ny = 'nonsense'");
    let of = |registry: &NameRegistry, name| value(&registry.quantity(name).unwrap(), &[]);
    assert_eq!(
        ["ipc", "IPC", "x", "y"].map(|name| of(&registry, name)),
        [1.0, 1.0, 2.0, 1.0].map(Value::exact)
    );
    registry.define("x", "3").unwrap();
    assert_eq!(of(&registry, "x"), Value::exact(3.0));
}

#[test]
fn a_preset_of_the_users_own_feeds_the_built_in_metrics() {
    let (registry, faults) = load("[events]\nPAPI_TOT_IIS = 'uops_issued.any - 10'");
    assert_eq!(faults, [""; 0]);
    let counts = [("uops_issued.any", 310.0), ("cycles", 100.0)];
    assert_eq!(
        value(&registry.quantity("issued-ipc").unwrap(), &counts),
        Value::exact(3.0)
    );
    assert_eq!(registry.quantity("PAPI_TOT_IIS").unwrap().kind, Kind::Event);
}

#[test]
fn the_built_in_file_is_a_good_users_file() {
    assert_eq!(load(BUILT_IN_TEXT).1, [""; 0]);
}

#[test]
fn a_no_break_space_is_named() {
    let (_, faults) = load("[metrics]\na =\u{a0}'1'\n");
    assert!(faults[0].contains("no-break space"), "{faults:?}");
}

#[test]
fn too_many_entries_are_refused() {
    let many: String = (0..2001).map(|index| format!("m{index} = '1'\n")).collect();
    assert_eq!(
        load(&format!("[metrics]\n{many}")).1,
        ["m.toml:2002:1: a file may have 2000 entries at most"]
    );
}

#[test]
fn only_the_first_faults_are_reported() {
    assert_eq!(load(&"this is no TOML\n".repeat(5000)).1.len(), 20);
}

#[test]
fn metrics_that_repeat_too_much_are_refused() {
    let many: String = (0..2001).map(|index| format!("m{index} = '1'\n")).collect();
    let long = format!("[metrics]\nlong = '1{}'\n", " ".repeat(60_000));
    let repeats = load(
        &(long
            + many.replace("'1'", "'long'")[..5000]
                .rsplit_once('\n')
                .unwrap()
                .0),
    )
    .1;
    assert!(repeats[0].contains("repeat too much"), "{}", repeats[0]);
}

#[test]
fn endless_nesting_is_refused() {
    let nested = format!("[views]\nv = {}", "[".repeat(100_000));
    assert!(!load(&nested).1.is_empty());
}

#[cfg(feature = "cli")]
mod saving {
    use std::fs;

    use super::*;
    use crate::registry::{Presentation, metrics::save::SaveError};

    /// The file after `change`, which is given a registry that has read it.
    fn saved(
        before: &str,
        change: impl FnOnce(&mut NameRegistry, &Path) -> Result<(), SaveError>,
    ) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("metrics.toml");
        fs::write(&path, before).unwrap();
        let mut registry = bare();
        registry.load(&path).unwrap();
        change(&mut registry, &path).unwrap();
        assert_eq!(bare().load(&path).unwrap(), []);
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn comments_and_order_stay() {
        let before = "# mine\n[metrics]\n# first\nz = '1'  # one\n\n[metrics.long]\nformula = '2' # two\nlabel = 'L'\n";
        let after = saved(before, |registry, path| {
            registry.save_metric(path, "z", "page-faults/2")?;
            registry.save_metric(path, "long", "3")?;
            registry.save_metric(path, "a.b", "cs")
        });
        let expected = "# mine\n[metrics]\n# first\nz = \"'page-faults' / 2\"  # one\n\"a.b\" = \"cs\"\n\n\
                        [metrics.long]\nformula = \"3\" # two\nlabel = 'L'\n\n\
                        [views]\nsaved = [\"z\", \"long\", \"a.b\"]\n";
        assert_eq!(after, expected);
    }

    #[test]
    fn a_file_of_comments_keeps_them_on_top() {
        let after = saved("# my metrics\n", |registry, path| {
            registry.save_metric(path, "a", "1")
        });
        assert_eq!(
            after,
            "# my metrics\n\n[metrics]\na = \"1\"\n\n[views]\nsaved = [\"a\"]\n"
        );
    }

    #[test]
    fn a_label_turns_an_entry_into_its_long_form_and_its_comment_stays() {
        let before = "[metrics]\na = '1'  # one\n[views]\nsaved = ['cs', 'a']\n";
        let after = saved(before, |registry, path| {
            let (_, shown) = Presentation::split("; label = A; better = lower").unwrap();
            registry.define_shown_as("a", "2", shown).unwrap();
            registry.save_metric(path, "a", "2")?;
            registry.unsave_column(path, "cs")
        });
        let expected = "[metrics]\na = { formula = \"2\", label = \"A\", better = \"lower\" }  # one\n\
                        [views]\nsaved = ['a']\n";
        assert_eq!(after, expected);
    }

    #[test]
    fn a_view_takes_the_unsaved_metrics_that_it_needs_along() {
        let after = saved("", |registry, path| {
            registry.define("inner", "faults").unwrap();
            registry.define("outer", "inner * 2").unwrap();
            registry.define("unused", "1").unwrap();
            let columns = ["outer", "msr/tsc/", "page-faults + 1"].map(str::to_owned);
            registry.save_view(path, "mine", &columns)
        });
        let expected = "[metrics]\ninner = \"faults\"\nouter = \"inner * 2\"\n\n\
                        [views]\nmine = [\"outer\", \"msr/tsc/\", \"'page-faults' + 1\"]\n";
        assert_eq!(after, expected);
    }

    #[test]
    fn a_file_that_does_not_parse_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("metrics.toml");
        fs::write(&path, "[metrics]\na = \"1\n").unwrap();
        let refusal = bare().save_metric(&path, "b", "2").unwrap_err().to_string();
        assert!(refusal.contains("metrics.toml:2:7"), "{refusal}");
        assert_eq!(fs::read_to_string(path).unwrap(), "[metrics]\na = \"1\n");
    }
}
