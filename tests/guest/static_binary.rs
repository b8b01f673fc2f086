//! The program that `packaging/build-static` makes.

use crate::support::{assert_within, guest_only, json_lines, rows, sh, sum, value};

/// A root folder with the program, a workload and the kernel's file systems, and no library. Its name
/// services are those of a server that asks a directory for its users.
const BARE_ROOT: &str = "
    mkdir -p /tmp/bare && cd /tmp/bare && mkdir -p proc sys dev etc
    cp $(which pmtop-static load) . && cp /etc/passwd etc
    echo 'passwd: sss files systemd' > etc/nsswitch.conf
    for folder in proc sys dev; do mount --rbind /$folder $folder; done";

#[test]
fn it_counts_and_names_users_on_a_machine_with_no_library() {
    guest_only!();
    sh(BARE_ROOT);
    let run = |words: &str| json_lines(&format!("chroot /tmp/bare /pmtop-static {words}"));
    let work = "-e instructions:u -- /load spin 100000000";
    let report = run(&format!("stat --format json -o - {work}"));
    assert_within(value(&report[0], "instructions:u"), 2e8, 1.0);

    run(&format!("record -o /load.pmtop.gz {work}"));
    let loads = rows(&run("replay --format json /load.pmtop.gz"), "name", "load");
    assert_within(sum(&loads, "instructions:u"), 2e8, 1.0);
    assert_eq!(loads[0]["user"], "root");
}
