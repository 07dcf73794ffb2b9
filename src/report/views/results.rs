//! A series as JSON and CSV.

use serde_json::{Map, Value, json};

use super::json_key;
use crate::audit::Throttled;
use crate::backend::Backend;
use crate::figures::{Figure, RuleFigure, UpstreamFigure};
use crate::model::Clock;
use crate::model::parse::Words;
use crate::report::sheet::Sheet;
use crate::rules::{Rule, Terms, WrittenRule};
use crate::run::Series;
use crate::upstream::UpstreamFigures;

const KEYS_IN_JSON: usize = 10;

pub type Object = Map<String, Value>;

pub fn object(value: Value) -> Object {
    if let Value::Object(object) = value {
        object
    } else {
        Object::new()
    }
}

pub fn rule_fields(Rule { algorithm, policy }: Rule) -> Object {
    let mut fields = object(json!({ "algorithm": algorithm }));
    fields.extend(object(json!(policy)));
    fields
}

/// The same for a rule of a policy. One on requests in flight has only its number of places.
pub fn terms_fields(terms: &Terms) -> Object {
    let mut fields = rule_fields(terms.rule());
    if terms.is_concurrent() {
        fields.values_mut().for_each(|value| *value = Value::Null);
        fields.insert("concurrent".into(), terms.capacity().into());
    }
    fields
}

/// Returns the fields that identify a result, and its figures. A figure that was not measured is
/// left out, except for the memory and those that need one limit, which are then null.
pub fn figures(series: &Series, backend: Backend) -> Object {
    let mut fields = rule_fields(series.rule());
    fields.extend(object(json!({ "algorithm": series.algorithm, "backend": backend, "variant": series.variant.name, "scope": series.variant.scope() })));
    if !series.has_one_limit() {
        for name in ["limit", "window_us", "burst", "sub_windows", "scope"] {
            fields.insert(name.into(), Value::Null);
        }
    }
    for figure in Figure::all() {
        let value = series.figure_on(backend, figure);
        fields.extend(
            (value.is_some() || figure == Figure::MemoryBytes || figure.needs_one_limit())
                .then(|| (figure.to_string(), json!(value))),
        );
    }
    let store = series
        .on_store
        .as_ref()
        .filter(|_| backend != Backend::MEMORY);
    fields.insert(
        "memory_source".into(),
        json!(if store.is_some() { "measured" } else { "model" }),
    );
    fields.extend(store.map(|store| ("mismatches".into(), json!(store.mismatches.count))));
    fields.insert("policy".into(), json!(series.set.book.label()));
    // A CSV file has no room for an object, so the upstream's figures stand on their own too.
    for (name, value) in series.upstream.iter().flat_map(upstream_fields) {
        fields.insert(format!("upstream_{name}"), value);
    }
    fields
}

pub fn upstream_fields(figures: &UpstreamFigures) -> Object {
    let field = |figure: UpstreamFigure| (figure.to_string(), figure.of(figures).into());
    UpstreamFigure::all().map(field).collect()
}

/// Returns the figures together with the details that only JSON holds, such as lists.
pub fn in_full(series: &Series, backend: Backend) -> Object {
    let mut fields = figures(series, backend);
    let audit = series.audit_on(backend);
    let judged = series.has_one_limit().then_some(audit);
    fields.extend(object(json!({
        "worst_key": judged.map(|audit| json_key(&audit.worst.key)),
        "worst_window_start_us": judged.map(|audit| audit.worst.start),
        "burst_profile": judged.map(|audit| &audit.burst_profile),
        "most_throttled": most_throttled(audit.throttled.top(), series.window_of_peaks().is_some()),
        "rules": each_rule(series, backend),
    })));
    let upstream = series.upstream.as_ref().map(upstream_fields);
    fields.extend(upstream.map(|upstream| ("upstream".into(), upstream.into())));
    let shards = match backend {
        Backend::MEMORY => series.fleet.as_ref().map(|fleet| &fleet.shards),
        _ => series.on_store.as_ref().map(|store| &store.shards),
    };
    fields.extend(shards.map(|shards| ("shards".into(), json!(shards))));
    fields
}

/// Returns each rule's name, figures and terms, and whom it refused most.
pub fn each_rule(series: &Series, backend: Backend) -> Vec<Object> {
    let of_rule = |(index, (rule, terms)): (usize, (&WrittenRule, &Terms))| {
        let mut fields = object(json!({ "name": rule.name }));
        for figure in RuleFigure::all() {
            fields.insert(
                figure.to_string(),
                json!(series.rule_figure(backend, index, figure)),
            );
        }
        fields.extend(terms_fields(terms));
        if let Some(audit) = series.rules_on(backend).get(index) {
            fields.insert(
                "most_throttled".into(),
                json!(most_throttled(audit.refused.top(), !terms.is_concurrent())),
            );
        }
        fields
    };
    series
        .set
        .book
        .rules()
        .iter()
        .zip(&series.set.terms)
        .enumerate()
        .map(of_rule)
        .collect()
}

pub fn most_throttled(ranked: &[Throttled], has_a_window: bool) -> Vec<Value> {
    let entry = |Throttled {
                     key,
                     offered,
                     rejected,
                     peak,
                     first_refusal,
                 }: &Throttled| json!({ "key": json_key(key), "offered": offered, "rejected": rejected, "peak": has_a_window.then_some(peak), "first_refusal_us": first_refusal });
    ranked.iter().take(KEYS_IN_JSON).map(entry).collect()
}

pub fn throttled_sheet<'a>(all: Vec<&'a Series>, clock: Clock) -> Sheet<'a> {
    Sheet::new("throttled.csv", move |rows| {
        rows.header(&[
            "algorithm",
            "variant",
            "limit",
            "window_us",
            "burst",
            "key",
            "offered",
            "rejected",
            "peak",
            "first_refusal_us",
            "first_refusal",
            "policy",
        ])?;
        for series in &all {
            let policy = series.policy();
            let only = series.has_one_limit().then_some(policy);
            let window = series.window_of_peaks();
            let label = series.set.book.label();
            let variant = series.variant.name.as_deref().unwrap_or_default();
            for key in series.audit.throttled.iter() {
                let key = key?;
                rows.text(series.algorithm.name())
                    .text(variant)
                    .optional(only.map(|policy| policy.limit))
                    .optional(window.map(|window| window.0))
                    .optional(only.map(|policy| policy.burst));
                rows.text(&key.key)
                    .number(key.offered)
                    .number(key.rejected)
                    .optional(window.map(|_| key.peak))
                    .number(key.first_refusal.0)
                    .text(clock.show(key.first_refusal))
                    .text(&label)
                    .end()?;
            }
        }
        Ok(())
    })
}
