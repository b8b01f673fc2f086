//! Every page at a small size and a large one. `INSTA_UPDATE=always` accepts changes.

use super::{TestScreen, scene, setup};
use crate::{
    model::script,
    model::{Filter, Grouping, Survey, Table},
    source::Tick,
    tui::{
        pages::OutputTail,
        state::{Playback, ScreenSubject},
    },
};

fn check(name: &str, screen: &mut TestScreen) {
    for (width, height) in [(80, 24), (160, 50)] {
        let text = screen.resize(width, height).text();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}-{width}x{height}"), text);
        });
    }
}

#[test]
fn tables() {
    for (name, keys) in [
        ("processes", ""),
        ("names", "g"),
        ("threads", "2"),
        ("cpus", "3"),
        ("sockets", "3gg"),
        ("cgroups", "4"),
        ("cgroup-tasks", "4\n"),
        ("filter", "/cc1"),
        ("totals", "t"),
        ("paused", "[[["),
    ] {
        check(name, scene::server(ScreenSubject::Machine).press(keys));
    }
}

#[test]
fn pages() {
    for (name, keys) in [
        ("details", "\n"),
        ("editor-fault", "=mpki = 1000 * cache-mises / instructions"),
        (
            "editor-value",
            "=mpki = 1000 * cache-misses / instructions ",
        ),
        ("editor-completion", "=cache-r"),
        ("events", "5cache-miss"),
        ("chooser", "c↓ "),
        ("help", "?"),
    ] {
        check(name, scene::server(ScreenSubject::Machine).press(keys));
    }
}

#[test]
fn before_the_first_tick() {
    check("waiting", &mut scene::empty(ScreenSubject::Machine));
}

#[test]
fn a_baseline() {
    let mut screen = scene::server(ScreenSubject::Machine);
    check(
        "baseline",
        screen.press("b").ticks((31..=36).map(scene::tick)),
    );
}

#[test]
fn a_tick_that_falls_short() {
    let mut screen = scene::server(ScreenSubject::Machine);
    check("estimates", screen.ticks([scene::crowded(31)]));
    check("notices", screen.press("!"));
}

#[test]
fn a_command_s_output() {
    let mut screen = scene::server(ScreenSubject::Command("make -j2".to_owned()));
    *screen.press("6").app.shown_output().unwrap() = OutputTail {
        lines: (1..=60)
            .map(|file| format!("CC part{file}.o\x07"))
            .collect(),
        bytes: 771,
    };
    screen.app.state.run.ending = Some("ended with status 2".to_owned());
    check("output", &mut screen);
}

#[test]
fn a_replay() {
    let mut screen = scene::server(ScreenSubject::Recording);
    screen.app.state.run.playback = Some(Playback {
        position: 29,
        ..Playback::at_start(120)
    });
    let state = &mut screen.draw().app.state;
    let mut survey = Survey::new(120, state.columns.all().len());
    for position in 0..120 {
        let tick = scene::tick(position as u64 % 40 + 1);
        let table = Table::roll_up(&tick, &Grouping::default(), &state.run.machine);
        survey.add(position, &table, &Filter::default(), state.columns.all());
        survey.read += 1;
    }
    state.incident.survey = Some(survey);
    check("replay", &mut screen);
}

#[test]
fn five_hundred_and_twelve_cpus() {
    let tick = (0..512).fold(Tick::scripted(1, &[]), |tick, cpu| {
        tick.with_cpu(cpu, f64::from(cpu / 32 % 4) / 3.0, &[])
    });
    let tick = tick.with_task(script::task(1, "solver"), 0, 256.0, &[]);
    let mut screen = TestScreen::new(setup(&["cpu-percent"]));
    check("heat-strip", screen.ticks([tick]));
}
