//! The definitions behind some columns, as a metrics file that needs no other.

use toml::{Table, Value};

use super::{
    Better, Kind, Quantity, Registry,
    definitions::{Body, Definition},
    lookup::{Meaning, Scope},
};
use crate::formula;

impl Registry {
    /// Leaves out what the machine's own description or a vendor's table gives.
    pub fn export(&self, columns: &[Quantity]) -> String {
        let (mut events, mut metrics) = (Table::new(), Table::new());
        let mut pending: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
        let mut seen = std::collections::HashSet::new();
        while let Some(text) = pending.pop() {
            if !seen.insert(text.clone()) {
                continue;
            }
            match self.meaning(text.trim(), &Scope::default(), None) {
                Ok((Meaning::Defined(definition), _)) => {
                    if let Body::Formula(formula) = &definition.body {
                        let section = match definition.kind {
                            Kind::Event => &mut events,
                            Kind::Metric => &mut metrics,
                        };
                        section.insert(definition.name.clone(), entry(definition, formula));
                        pending.push(formula.clone());
                    }
                }
                Ok(_) => {}
                Err(_) => {
                    let expr = formula::parse(&text, self).ok();
                    let names = expr.iter().flat_map(|expr| expr.names());
                    pending.extend(names.map(|(name, _)| name.to_owned()));
                }
            }
        }
        let sections = [("events", events), ("metrics", metrics)];
        let sections = sections.into_iter().filter(|(_, table)| !table.is_empty());
        let file = sections.map(|(name, table)| (name.to_owned(), table.into()));
        file.collect::<Table>().to_string()
    }
}

fn entry(definition: &Definition, formula: &str) -> Value {
    let better = |better| match better {
        Better::Higher => "higher",
        Better::Lower => "lower",
    };
    let description = Some(&*definition.description).filter(|text| !text.is_empty());
    let keys: [(_, Option<Value>); 8] = [
        ("formula", Some(formula.into())),
        ("label", definition.label.clone().map(Into::into)),
        ("description", description.map(Into::into)),
        ("topic", definition.topic.clone().map(Into::into)),
        (
            "unit",
            definition.unit.as_ref().map(|it| it.as_str().into()),
        ),
        ("better", definition.better.map(|it| better(it).into())),
        ("warn", definition.warn.map(Into::into)),
        (
            "needs-kernel-mode",
            definition.needs_kernel_mode.then_some(true.into()),
        ),
    ];
    let keys = keys.into_iter();
    Value::Table((keys.filter_map(|(key, value)| Some((key.to_owned(), value?)))).collect())
}
