//! An explanation as one JSON object. Scripts rely on the keys.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Number;

use super::report::{ExplainReport, Explained};
use crate::{
    explain::{ExplainedRow, Explanation, RowFinding, Whereabouts},
    model::FieldValue,
    registry::NodeTree,
    report::{
        figures::{ByName, Figures},
        json::{SCHEMA, write_line},
    },
};

#[derive(Serialize)]
struct ExplanationJson<'a> {
    schema: u64,
    seconds: f64,
    verdict: &'static str,
    summary: &'a str,
    findings: Vec<FindingJson<'a>>,
    /// With a target, those in which it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    functions: Option<Vec<FunctionJson<'a>>>,
    rows: Vec<ExplainedRowJson<'a>>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    name: &'a str,
    share: f64,
    summary: &'a str,
    evidence: ByName<Option<Number>>,
    /// How the share and the evidence fall short of exact.
    notes: ByName<Vec<String>>,
    advice: &'a str,
    functions: Vec<FunctionJson<'a>>,
    /// The event whose samples the functions have.
    #[serde(skip_serializing_if = "str::is_empty")]
    located_by: &'a str,
    #[serde(flatten)]
    row: IdentityJson<'a>,
}

#[derive(Serialize)]
struct ExplainedRowJson<'a> {
    #[serde(flatten)]
    row: IdentityJson<'a>,
    cpu_percent: Option<f64>,
    /// The share of each node that was reached.
    #[serde(flatten)]
    shares: Figures,
    functions: Vec<FunctionJson<'a>>,
}

/// A row's keys as in batch mode, but that its `name` is `row_name`, since a finding has its own.
#[derive(Serialize)]
struct IdentityJson<'a> {
    kind: &'static str,
    #[serde(flatten)]
    fields: ByName<FieldValue<'a>>,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    function: Option<&'a str>,
    object: &'a str,
    share: f64,
}

pub(crate) fn write(out: &mut impl Write, report: &ExplainReport<'_>) -> io::Result<()> {
    let (verdict, summary) = report.explained.verdict();
    let findings = report.explained.findings().into_iter();
    let json = ExplanationJson {
        schema: SCHEMA,
        seconds: report.window.seconds,
        verdict: verdict.as_str(),
        summary,
        findings: findings
            .map(|(row, it)| finding(row, it, report.tree))
            .collect(),
        functions: match &report.explained {
            Explained::Row(row) => Some(functions(&row.hottest)),
            Explained::Machine(_) => None,
        },
        rows: report
            .explained
            .rows()
            .iter()
            .map(|it| row(it, report.tree))
            .collect(),
        warnings: report.window.unseen(report.tree),
    };
    write_line(out, &json)
}

fn finding<'a>(
    row: &'a Explanation,
    finding: &'a RowFinding,
    tree: &'a NodeTree,
) -> FindingJson<'a> {
    let node = &tree.nodes[finding.node];
    let mut figures = Figures::default();
    for (quantity, value) in &finding.evidence {
        figures.add(&tree.quantities[*quantity].name, *value);
    }
    if !finding.share.is_exact() {
        let remarks = finding.share.remarks().into_iter();
        figures
            .notes
            .insert("share", remarks.map(String::from).collect());
    }
    FindingJson {
        name: &node.name,
        share: finding.size(),
        summary: &finding.summary,
        evidence: figures.values,
        notes: figures.notes,
        advice: &node.advice,
        functions: functions(&finding.whereabouts),
        located_by: &finding.whereabouts.event,
        row: identity(&row.row),
    }
}

fn row<'a>(explanation: &'a Explanation, tree: &NodeTree) -> ExplainedRowJson<'a> {
    let mut shares = Figures::default();
    for (node, share) in tree.nodes.iter().zip(&explanation.shares) {
        if node.parent.is_none_or(|it| explanation.passes[it]) {
            shares.add(&node.name, *share);
        }
    }
    ExplainedRowJson {
        row: identity(&explanation.row),
        cpu_percent: explanation
            .on_cpu
            .number()
            .map(|it| 100.0 * it * explanation.threads),
        shares,
        functions: functions(&explanation.hottest),
    }
}

fn identity(row: &ExplainedRow) -> IdentityJson<'_> {
    let mut fields = ByName::default();
    for field in row.by.fields() {
        if let Some(value) = field.get(&row.identity) {
            let key = if field.key() == "name" {
                "row_name"
            } else {
                field.key()
            };
            fields.insert(key, value);
        }
    }
    if let Some(process) = row.identity.process() {
        fields.insert("label", FieldValue::Text((**process.label()).into()));
    }
    IdentityJson {
        kind: row
            .identity
            .special()
            .map_or(row.by.as_str(), |it| it.name()),
        fields,
    }
}

fn functions(whereabouts: &Whereabouts) -> Vec<FunctionJson<'_>> {
    let functions = whereabouts.functions.iter();
    Vec::from_iter(functions.map(|(function, share)| FunctionJson {
        function: function.name.as_deref(),
        object: &function.object,
        share: *share,
    }))
}
