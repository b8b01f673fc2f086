//! Paths of cgroups, and names for them that people can read.

/// Prefixes of the scopes that container runtimes make, and what people call those runtimes.
const RUNTIMES: [(&str, &str); 7] = [
    ("docker-", "docker"),
    ("cri-containerd-", "containerd"),
    ("crio-conmon-", "conmon"),
    ("crio-", "cri-o"),
    ("libpod-conmon-", "conmon"),
    ("libpod-", "podman"),
    ("nerdctl-", "nerdctl"),
];

/// A path as the kernel reports it, from one typed with or without the usual mount point. It only
/// edits the text, since the path may be of a recorded machine.
pub(crate) fn normalise(typed: &str) -> String {
    const MOUNT: &str = "/sys/fs/cgroup";
    const HIERARCHIES: [&str; 5] = ["unified", "cpu", "cpu,cpuacct", "cpuacct,cpu", "systemd"];
    let is_mounted = contains(MOUNT, typed);
    let mut parts = parts(&typed[if is_mounted { MOUNT.len() } else { 0 }..]).peekable();
    parts.next_if(|first| is_mounted && HIERARCHIES.contains(first));
    format!("/{}", parts.collect::<Vec<_>>().join("/"))
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !["", "."].contains(part))
}

/// How far below the root a path is.
pub(super) fn levels(path: &str) -> usize {
    parts(path).filter(|part| *part != "..").count()
}

/// Whether `path` is `top` or lies beneath it.
pub(crate) fn contains(top: &str, path: &str) -> bool {
    path.strip_prefix(top.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The ancestor of `path` that is at most `levels` below the root. A path from outside a cgroup
/// namespace starts with steps up, which are no levels.
pub(super) fn truncate(path: &str, levels: usize) -> &str {
    let steps_up = parts(path).take_while(|part| *part == "..").count();
    match path.match_indices('/').nth(levels.saturating_add(steps_up)) {
        Some((0, _)) => "/",
        Some((end, _)) => &path[..end],
        None => path,
    }
}

/// A cgroup's short name, such as `nginx.service`, `docker 3f4e5a6b7c8d` or
/// `pod 1a2b3c4d/containerd 3f4e5a6b7c8d`.
pub(crate) fn readable(path: &str) -> String {
    let mut shown: Vec<String> = Vec::new();
    let mut parent = "";
    let path = with_scopes(path);
    for part in parts(&path) {
        // A pod, a container or a unit has a name of its own, which makes what is above it noise.
        if let Some(pod) = pod(part) {
            shown = vec![pod];
        } else if let Some(container) = container(part, parent) {
            shown.retain(|above| above.starts_with("pod "));
            shown.push(container);
        } else if part == "container" && shown.last().is_some_and(|it| it.contains(' ')) {
            // crun keeps a container's processes one level below its scope.
        } else if [".service", ".scope", ".slice"]
            .iter()
            .any(|suffix| part.ends_with(suffix))
        {
            // A container's own systemd has the same units as the host's.
            shown.retain(|above| above.contains(' '));
            shown.push(unescape(part));
        } else {
            shown.push(part.to_owned());
        }
        parent = part;
    }
    if shown.is_empty() {
        "/".to_owned()
    } else {
        shown.join("/")
    }
}

/// The path with each part of the form `SLICE:RUNTIME:ID` written as systemd would lay it out.
/// runc takes that form literally where it manages cgroups itself.
fn with_scopes(path: &str) -> String {
    let parts = parts(path).map(|part| match part.split(':').collect::<Vec<_>>()[..] {
        [slice, runtime, id] if slice.ends_with(".slice") => {
            format!("{slice}/{runtime}-{id}.scope")
        }
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("/")
}

/// The name of a Kubernetes pod, from `podUID` or systemd's `kubepods-burstable-podUID.slice`.
fn pod(part: &str) -> Option<String> {
    let (before, uid) = part.trim_end_matches(".slice").rsplit_once("pod")?;
    let is_uid = uid.len() >= 32
        && uid
            .chars()
            .all(|c| c.is_ascii_hexdigit() || matches!(c, '-' | '_'));
    if !is_uid || !(before.is_empty() || before.contains("kubepods")) {
        return None;
    }
    Some(format!("pod {}", &uid[..8]))
}

/// The name of a container or virtual machine, from one part of a path and the part above it.
fn container(part: &str, parent: &str) -> Option<String> {
    if let Some(name) = part.strip_prefix("lxc.payload.") {
        return Some(format!("lxc {name}"));
    }
    if ["lxc", "lxc.payload"].contains(&parent) {
        return Some(format!("lxc {part}"));
    }
    if let Some(name) = part.strip_prefix("systemd-nspawn@") {
        return Some(format!(
            "machine {}",
            unescape(name.trim_end_matches(".service"))
        ));
    }
    let part = part.trim_end_matches(".scope");
    if let (Some(name), "machine.slice") = (part.strip_prefix("machine-"), parent) {
        return Some(format!("machine {}", unescape(name)));
    }
    let bare = match parent {
        "docker" | "moby" => "docker",
        _ => "container",
    };
    let (runtime, id) = RUNTIMES
        .into_iter()
        .find_map(|(prefix, runtime)| Some((runtime, part.strip_prefix(prefix)?)))
        .unwrap_or((bare, part));
    if id.len() != 64 || !id.chars().all(|c| c.is_ascii_hexdigit()) {
        return None;
    }
    Some(format!("{runtime} {}", &id[..12]))
}

/// systemd writes a hyphen that is part of a name as `\x2d`.
fn unescape(unit: &str) -> String {
    unit.replace("\\x2d", "-")
}

/// A CPU limit in words: `0.1 CPU`.
pub(crate) fn cpu_limit(cpus: f64) -> String {
    format!("{} CPU", (cpus * 1000.0).round() / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_pods_and_units_get_short_names() {
        let id = "3f4e5a6b7c8d".to_owned() + &"0".repeat(52);
        let pod = "kubepods.slice/kubepods-burstable.slice/\
                   kubepods-burstable-pod1a2b3c4d_0000_1111_2222_333344445555.slice";
        for (path, name) in [
            ("/".to_owned(), "/"),
            ("/jobs/42".to_owned(), "jobs/42"),
            ("/system.slice/nginx.service".to_owned(), "nginx.service"),
            (
                "/system.slice/a\\x2db.service/x".to_owned(),
                "a-b.service/x",
            ),
            (format!("/docker/{id}"), "docker 3f4e5a6b7c8d"),
            (
                format!("/system.slice/docker-{id}.scope"),
                "docker 3f4e5a6b7c8d",
            ),
            (
                format!("/machine.slice/libpod-{id}.scope"),
                "podman 3f4e5a6b7c8d",
            ),
            ("/lxc.payload.web".to_owned(), "lxc web"),
            ("/lxc/101/ns".to_owned(), "lxc 101/ns"),
            (
                "/lxc.payload.web/system.slice/cron.service".to_owned(),
                "lxc web/cron.service",
            ),
            (
                "/machine.slice/systemd-nspawn@db.service/payload".to_owned(),
                "machine db/payload",
            ),
            (
                format!("/machine.slice/libpod-{id}.scope/container"),
                "podman 3f4e5a6b7c8d",
            ),
            (format!("/libpod_parent/libpod-{id}"), "podman 3f4e5a6b7c8d"),
            (format!("/system.slice:docker:{id}"), "docker 3f4e5a6b7c8d"),
            (format!("/../docker-{id}.scope"), "docker 3f4e5a6b7c8d"),
            (format!("/k8s.io/{id}"), "container 3f4e5a6b7c8d"),
            (
                format!(
                    "/system.slice/containerd.service/{}:cri-containerd:{id}",
                    pod.rsplit('/').next().unwrap()
                ),
                "pod 1a2b3c4d/containerd 3f4e5a6b7c8d",
            ),
            (
                format!("/{pod}/crio-{id}.scope/container"),
                "pod 1a2b3c4d/cri-o 3f4e5a6b7c8d",
            ),
            (format!("/{pod}"), "pod 1a2b3c4d"),
            (
                format!("/{pod}/cri-containerd-{id}.scope"),
                "pod 1a2b3c4d/containerd 3f4e5a6b7c8d",
            ),
            (
                format!("/kubepods/pod1a2b3c4d-0000-1111-2222-333344445555/{id}"),
                "pod 1a2b3c4d/container 3f4e5a6b7c8d",
            ),
        ] {
            assert_eq!(readable(&path), name);
        }
    }

    #[test]
    fn a_typed_path_loses_its_mount_point() {
        assert_eq!(normalise("/sys/fs/cgroup/a//b/"), "/a/b");
        assert_eq!(normalise("/sys/fs/cgroup/cpu,cpuacct/docker"), "/docker");
        assert_eq!(normalise("a"), "/a");
        assert_eq!(normalise("/sys/fs/cgroup"), "/");
    }

    #[test]
    fn paths_are_compared_by_whole_parts() {
        assert!(contains("/", "/a") && contains("/a", "/a/b") && !contains("/a", "/ab"));
    }

    #[test]
    fn a_path_is_cut_at_a_slash() {
        let cuts = [0, 1, 2, 3].map(|levels| truncate("/a/b", levels));
        assert_eq!(cuts, ["/", "/a", "/a/b", "/a/b"]);
        assert_eq!(truncate("/../../a/b", 1), "/../../a");
    }
}
