//! `pmtop serve`: counters and metrics for Prometheus.

mod http;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, anyhow};

use crate::{
    machine::CpuSet,
    model::By,
    registry::Quantity,
    report::prometheus::Exporter,
    session::{
        Failure, Feed, Notices, Outcome, PRINTED_VIEW, Session, SessionFlags, Subject,
        flags::{
            CollectorOptions, ColumnOptions, NameOptions, OrderOptions, PaceOptions, RowOptions,
            parse_cpus,
        },
        warn,
    },
    source::Target,
};

const PORT: u16 = 9537;

#[derive(Debug, clap::Args)]
#[command(mut_arg("by", |by| by.hide_possible_values(true)
    .help("What a series is: cpu, core, socket, node or cgroup [default: cpu]")))]
pub(crate) struct Serve {
    /// Where to listen; a port alone is on loopback, and port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9537", value_parser = address)]
    listen: SocketAddr,

    /// Only these CPUs, such as 0,2-5; the others are never touched
    #[arg(short = 'C', long, value_name = "LIST", value_parser = parse_cpus)]
    cpu: Option<CpuSet>,

    /// The most cgroups with series of their own; the rest are summed as "other"
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_cgroups: usize,

    #[command(flatten)]
    collector: CollectorOptions,
    #[command(flatten, next_help_heading = "Columns")]
    columns: ColumnOptions,
    #[command(flatten, next_help_heading = "Columns")]
    names: NameOptions,
    #[command(flatten)]
    rows: RowOptions,
    #[command(flatten)]
    pace: PaceOptions,
}

impl Serve {
    pub fn run(self) -> Outcome {
        let flags = SessionFlags {
            default_view: PRINTED_VIEW,
            names: &self.names,
            columns: &self.columns,
            rows: self.rows,
            order: OrderOptions::default(),
            pace: self.pace,
            collector: self.collector,
        };
        let subject = Subject::Live(Target::Cpus(self.cpu));
        let mut session = Session::new(subject, flags, By::Cpu)?;
        let by = session.grouping.by;
        if !by.is_topology() && by != By::Cgroup {
            return Err(Failure::usage(format!(
                "--by {} would make series without bound; use cpu, core, socket, node or cgroup",
                by.as_str()
            )));
        }
        session.columns.extend(inputs(&session));
        let (machine, shape) = (session.machine.clone(), session.grouping.clone());
        let mut exporter = Exporter::new(machine, shape, session.columns.clone(), self.max_cgroups)
            .map_err(Failure::usage)?;
        let listener = TcpListener::bind(self.listen).map_err(|error| {
            anyhow!(
                "cannot listen on {}: {error}; choose another with --listen",
                self.listen
            )
        })?;

        let mut notices = Notices::start(&session);
        let demand = session.demand();
        let feed = Feed::open(&*session.backend, session.subject, &demand, false)?;
        let address = listener.local_addr().context("cannot listen")?;
        let page = http::start(listener).context("cannot start the server")?;
        warn(format!("serving http://{address}/metrics"));
        feed.run(session.count, &mut |tick| {
            page.send_replace(Some(exporter.page(tick).into()));
            notices.after(tick, &session.columns);
            Ok(())
        })
    }
}

/// What the metrics are made from, so that queries can work them out over any window.
fn inputs(session: &Session) -> Vec<Quantity> {
    let inputs = session.columns.iter().flat_map(|column| &column.inputs);
    let events = inputs.filter_map(|input| {
        let quantity = session.registry.quantity(&input.name).ok()?;
        (quantity.event() == Some(&input.event)).then_some(quantity)
    });
    events
        .chain(session.registry.quantity("busy_seconds"))
        .collect()
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let port = text.strip_prefix(':').unwrap_or(text).parse().map(loopback);
    let host = || text.parse::<IpAddr>().map(|host| (host, PORT).into());
    (port.ok().or_else(|| host().ok()))
        .or_else(|| text.to_socket_addrs().ok()?.next())
        .ok_or("write an address such as 127.0.0.1:9537, [::1]:9537 or 0.0.0.0:9537")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_host_leaves_loopback() {
        for (typed, meant) in [
            ("9000", "127.0.0.1:9000"),
            (":9000", "127.0.0.1:9000"),
            ("0.0.0.0", "0.0.0.0:9537"),
            ("[::1]:9000", "[::1]:9000"),
        ] {
            assert_eq!(address(typed).unwrap().to_string(), meant);
        }
        assert!(address("127.0.0.1:99999").is_err());
    }
}
