//! `perf list --details`, from a listing written here in the layout of perf 6.1.

use super::{
    tables::{tree, with_tables},
    *,
};

const DETAILS: &str = include_str!("../../../tests/fixtures/perf-list-details.txt");

fn imported(text: &str) -> NameRegistry {
    let listing = read_listing(text, ListingFormat::Details, &described(ALDER_LAKE).machine);
    let folder = tree(&[("imported.json", &listing.unwrap().json)]);
    let registry = with_tables(ALDER_LAKE, folder.path());
    registry.vendor();
    assert_eq!(registry.table_warnings(), [""; 0]);
    registry
}

#[test]
fn events_keep_their_pmu_topic_and_whole_description() {
    for text in [DETAILS.to_owned(), DETAILS.replace('\n', "\r\n")] {
        let registry = imported(&text);
        for (name, config) in [
            ("cpu_core/lines.filled/", 0x0151),
            ("cpu_atom/lines.filled/", 0x0251),
            ("idle.cycles", 0x0180_02c2),
            ("unc_pages.opened", 0x24),
            // Linux knows this fixed counter by its general event.
            ("topdown_bad_speculation.all", 0x0073),
        ] {
            assert_eq!(encoding(&registry, name).config, config, "{name}");
        }
        let event = registry.vendor().events.find("idle.cycles")[0];
        assert_eq!(
            (&*event.topic, event.description.as_str()),
            (
                "pipeline",
                "Cycles in which nothing retired, whatever the cause [made up] [for this test]."
            )
        );
    }
}

#[test]
fn metrics_are_kept_once_for_each_core_type() {
    let machine = described(ALDER_LAKE).machine;
    let listing = read_listing(DETAILS, ListingFormat::Details, &machine).unwrap();
    assert_eq!(
        (listing.events, listing.metrics, listing.truncated),
        (5, 3, 1)
    );
    assert_eq!(listing.json.matches("MetricName").count(), 3);
    let registry = imported(DETAILS);
    let small = registry.quantity("cpu_atom/tma_filling/").unwrap();
    let counts = [("cpu_atom/lines.filled/", 10.0), ("cpu_atom/cycles/", 8.0)];
    assert_eq!(value(&small, &counts), Value::exact(0.25));
    assert_eq!(small.unit, Unit::Ratio);
    assert_eq!(registry.quantity("pages").unwrap().unit, Unit::None);
}

#[test]
fn an_entry_that_is_cut_short_is_left_out_and_never_misread() {
    let machine = described(ALDER_LAKE).machine;
    let records = |text: &str| -> Vec<serde_json::Value> {
        let listing = read_listing(text, ListingFormat::Details, &machine).unwrap();
        serde_json::from_str(&listing.json).unwrap()
    };
    let whole = records(DETAILS);
    for end in 0..DETAILS.len() {
        let part = records(&DETAILS[..end]);
        assert_eq!(part, whole[..part.len()], "cut after {end} bytes");
    }
}

/// perf 6.1 lists Zen 3's table on a Zen 4.
#[test]
fn a_listing_for_an_earlier_cpu_is_recognised() {
    let listing_with = |event| format!("core:\n  {event}\n       [Any]\n        cpu/event=0xaa/\n");
    for (event, is_earlier) in [("ls_misal_loads.ma64", true), ("de_src_op_disp.all", false)] {
        let machine = described(ZEN_4).machine;
        let listing = read_listing(&listing_with(event), ListingFormat::Details, &machine);
        assert_eq!(listing.unwrap().is_for_earlier_cpu, is_earlier, "{event}");
    }
}
